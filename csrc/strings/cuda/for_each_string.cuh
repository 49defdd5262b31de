// The per-string schedule. Warps take all but the huge strings, which they leave on a list for a
// second kernel: that gives each a block, or the whole grid.
#pragma once

#include <cooperative_groups.h>

#include "strings/cuda/schedules.h"
#include "strings/cuda/warp_strings.cuh"

namespace torch_ops::cuda {

// Sized for sm_90.
inline constexpr int kStringThreads = 256;
inline constexpr int kStringsPerThread = 4;
inline constexpr int kHugeThreads = 1024;
inline constexpr int64_t kBytesForWarp = 1 << 15;
inline constexpr int64_t kBytesForBlock = 1 << 21;

// Once the list is full, there are enough huge strings to keep every warp busy with its own.
struct HugeStrings {
  static constexpr int kCapacity = 4096;
  static constexpr int kMaxBlocks = 256;

  unsigned long long count;
  int64_t rows[kCapacity];
  uint64_t block_sums[2][kMaxBlocks];
};

// Lookup is bound by latency, so it wants many threads; but only the path of short strings fits in
// the registers that so many leave. Where those are the rule, the other path is called out of line.
constexpr int string_blocks_per_sm(bool mostly_short) {
#if __CUDA_ARCH__ == 750
  return 4;
#else
  return mostly_short ? 6 : 4;
#endif
}

template <class Rule>
__device__ __noinline__ void share_out_of_line(const Rule& rule, int64_t row, Range bytes,
                                               bool pending) {
  share_long_strings(rule, row, bytes, pending);
}

template <bool kMostlyShort, class Rule>
__global__ void __launch_bounds__(kStringThreads, string_blocks_per_sm(kMostlyShort))
    for_each_string_kernel(const __grid_constant__ Rule rule, int per_thread, HugeStrings* huge) {
  const StringsView& strings = rule.strings();
  int64_t row = int64_t{blockIdx.x} * kStringThreads * per_thread + threadIdx.x;
  Range next = strings[lesser(row, strings.count - 1)];
#pragma unroll 1
  for (int left = per_thread; left > 0; --left, row += kStringThreads) {
    const Range bytes = next;
    if (left > 1) {
      next = strings[lesser(row + kStringThreads, strings.count - 1)];
    }
    bool pending = row < strings.count && apply_if_short(rule, row, bytes);
    if (!__any_sync(kAllLanes, pending)) {
      continue;
    }
    if (pending && bytes.size() > kBytesForWarp) {
      if (const auto slot = atomicAdd(&huge->count, 1); slot < HugeStrings::kCapacity) {
        huge->rows[slot] = row;
        pending = false;
      }
    }
    if constexpr (kMostlyShort) {
      share_out_of_line(rule, row, bytes, pending);
    } else {
      share_long_strings(rule, row, bytes, pending);
    }
  }
}

struct BlockTeam {
  __device__ int rank() const { return threadIdx.x; }
  __device__ int size() const { return kHugeThreads; }

  __device__ uint64_t sum(uint64_t value) const {
    static_assert(kHugeThreads == kWarp * kWarp);
    __shared__ uint64_t warp_sums[kWarp];
    const LaneTeam warp{kWarp};
    value = warp.sum(value);
    __syncthreads();
    if (warp.rank() == 0) {
      warp_sums[threadIdx.x / kWarp] = value;
    }
    __syncthreads();
    return warp.sum(warp_sums[warp.rank()]);
  }
};

struct GridTeam {
  HugeStrings* huge;
  mutable int turn = 0;  // alternates, so that one barrier per sum is enough

  __device__ int rank() const { return blockIdx.x * kHugeThreads + threadIdx.x; }
  __device__ int size() const { return gridDim.x * kHugeThreads; }

  __device__ uint64_t sum(uint64_t value) const {
    uint64_t* const sums = huge->block_sums[turn ^= 1];
    value = BlockTeam{}.sum(value);
    if (threadIdx.x == 0) {
      sums[blockIdx.x] = value;
    }
    cooperative_groups::this_grid().sync();
    return BlockTeam{}.sum(threadIdx.x < gridDim.x ? atomic_load(&sums[threadIdx.x]) : 0);
  }
};

template <class Rule>
__global__ void __launch_bounds__(kHugeThreads, 1)
    huge_strings_kernel(const __grid_constant__ Rule rule, HugeStrings* huge) {
  const int count = lesser<unsigned long long>(huge->count, HugeStrings::kCapacity);
  bool any_for_grid = false;
  for (int i = threadIdx.x; i < count; i += kHugeThreads) {
    any_for_grid |= rule.strings()[huge->rows[i]].size() > kBytesForBlock;
  }
  for (int i = blockIdx.x; i < count; i += gridDim.x) {
    if (const Range bytes = rule.strings()[huge->rows[i]]; bytes.size() <= kBytesForBlock) {
      apply_rule(BlockTeam{}, rule, huge->rows[i], bytes);
    }
  }
  if (__syncthreads_or(any_for_grid)) {
    const GridTeam grid{huge};
    for (int i = 0; i < count; ++i) {
      if (const Range bytes = rule.strings()[huge->rows[i]]; bytes.size() > kBytesForBlock) {
        apply_rule(grid, rule, huge->rows[i], bytes);
      }
    }
  }
}

template <class Rule>
void for_each_string(const Rule& rule) {
  const StringsView& strings = rule.strings();
  const int processors = multiprocessors();
  const bool mostly_short = strings.size <= strings.count * kPieceBytes;
  const int64_t resident =
      int64_t{processors} * string_blocks_per_sm(mostly_short) * kStringThreads;
  const auto per_thread =
      static_cast<int>(clamp<int64_t>(strings.count / (4 * resident), 1, kStringsPerThread));
  const bool may_be_huge = strings.size > kBytesForWarp;
  const Scratch scratch(may_be_huge ? sizeof(HugeStrings) : 0);
  HugeStrings* huge = scratch.as<HugeStrings>();
  if (may_be_huge) {
    check(cudaMemsetAsync(&huge->count, 0, sizeof(huge->count), current_stream()));
  }
  launch(mostly_short ? for_each_string_kernel<true, Rule> : for_each_string_kernel<false, Rule>,
         blocks_for(strings.count, kStringThreads * per_thread), kStringThreads, rule, per_thread,
         huge);
  if (may_be_huge) {
    void* arguments[] = {const_cast<Rule*>(&rule), &huge};
    check(cudaLaunchCooperativeKernel(huge_strings_kernel<Rule>,
                                      lesser(processors, HugeStrings::kMaxBlocks), kHugeThreads,
                                      arguments, 0, current_stream()));
  }
}

}  // namespace torch_ops::cuda
