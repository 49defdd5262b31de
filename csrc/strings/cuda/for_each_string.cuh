// The per-string schedule. Warps take all but the huge strings, which they leave on a list for a
// second kernel: that gives each a block, or the whole grid.
#pragma once

#include <cooperative_groups.h>

#include "schedules/cuda/low_offsets.cuh"
#include "strings/cuda/find_medium.cuh"
#include "strings/cuda/schedules.h"

namespace torch_ops::cuda {

// Sized for sm_90.
inline constexpr int kStringThreads = 256;
inline constexpr int kStringsPerThread = 4;
inline constexpr int64_t kCachedRows = 1 << 19;  // a table of no more stays in the L2 cache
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

// All lanes take part, and those that are `pending` bring a string of more than one piece.
template <class Rule>
__device__ __forceinline__ void apply_to_long(const Rule& rule, int64_t row, bool pending,
                                              HugeStrings* huge) {
  const Range bytes = pending ? rule.column()[row] : Range{};
  if (bytes.size() > kBytesForWarp) {
    if (const auto slot = atomicAdd(&huge->count, 1); slot < HugeStrings::kCapacity) {
      huge->rows[slot] = row;
      pending = false;
    }
  }
  share_long_strings(rule, row, bytes, pending);
}

// For kernels that rarely need it, and should not pay for its registers. Bit j of `left` stands for
// row `first + j * kStringThreads`.
template <class Rule>
__device__ __noinline__ void apply_to_left_over(const Rule& rule, int64_t first, unsigned left,
                                                HugeStrings* huge) {
#pragma unroll 1
  for (; __any_sync(kAllLanes, left != 0); left >>= 1, first += kStringThreads) {
    apply_to_long(rule, first, (left & 1) != 0, huge);
  }
}

template <class Rule>
__global__ void __launch_bounds__(kStringThreads, resident_blocks(4))
    any_strings_kernel(const __grid_constant__ Rule rule, HugeStrings* huge) {
  const int64_t row = int64_t{blockIdx.x} * kStringThreads + threadIdx.x;
  const bool exists = row < rule.column().count;
  const Range bytes = exists ? rule.column()[row] : Range{};
  const bool pending = exists && apply_if_short(rule, row, bytes);
  if constexpr (std::is_same_v<Rule, FindKeys>) {
    __shared__ MediumTerms terms[kStringThreads / kWarp];
    const bool left = find_medium(rule, row, bytes, pending, terms[threadIdx.x / kWarp]);
    if (__any_sync(kAllLanes, left)) {
      apply_to_left_over(rule, row, left, huge);
    }
  } else if (__any_sync(kAllLanes, pending)) {
    apply_to_long(rule, row, pending, huge);
  }
}

// For a buffer under 4 GiB whose strings are mostly a single piece. Those need few instructions and
// registers, so the rest are left to a function that is out of line.
template <class Rule, class Team>
__global__ void __launch_bounds__(kStringThreads, resident_blocks(5))
    short_strings_kernel(const __grid_constant__ Rule rule, HugeStrings* huge) {
  const StringsView& strings = rule.column();
  const int64_t first = int64_t{blockIdx.x} * kStringThreads * kStringsPerThread + threadIdx.x;
  const int count = lesser<int64_t>(strings.count - first,
                                    kStringThreads * kStringsPerThread);  // from `first` on
  const auto size = static_cast<uint32_t>(strings.size);
  const auto low_word = [&](const IndexView& bounds, int j) {
    return LowOffsets(bounds, first + j * kStringThreads, 0).next(j * kStringThreads < count, size);
  };
  if constexpr (!kReadsOnce<Team>) {
    uint32_t starts[kStringsPerThread];
#pragma unroll
    for (int j = 0; j < kStringsPerThread; ++j) {
      starts[j] = low_word(strings.starts, j);
    }
#pragma unroll
    for (const uint32_t start : starts) {
      if (start < size) {
        prefetch(strings.data + start);
      }
    }
  }
  unsigned left = 0;
#pragma unroll 1
  for (int j = 0; j * kStringThreads < count; ++j) {
    const uint32_t start = lesser(low_word(strings.starts, j), size);
    const Range bytes{start,
                      int64_t{start} + (clamp(low_word(strings.stops, j), start, size) - start)};
    left |= apply_if_short<Team>(rule, first + j * kStringThreads, bytes) ? 1U << j : 0;
  }
  if (__any_sync(kAllLanes, left != 0)) {
    apply_to_left_over(rule, first, left, huge);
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
    any_for_grid |= rule.column()[huge->rows[i]].size() > kBytesForBlock;
  }
  for (int i = blockIdx.x; i < count; i += gridDim.x) {
    if (const Range bytes = rule.column()[huge->rows[i]]; bytes.size() <= kBytesForBlock) {
      apply_rule(BlockTeam{}, rule, huge->rows[i], bytes);
    }
  }
  if (__syncthreads_or(any_for_grid)) {
    const GridTeam grid{huge};
    for (int i = 0; i < count; ++i) {
      if (const Range bytes = rule.column()[huge->rows[i]]; bytes.size() > kBytesForBlock) {
        apply_rule(grid, rule, huge->rows[i], bytes);
      }
    }
  }
}

template <class Rule>
void for_each_string(const Rule& rule) {
  const StringsView& strings = rule.column();
  const bool may_be_huge = strings.size > kBytesForWarp;
  const Scratch scratch(may_be_huge ? sizeof(HugeStrings) : 0);
  HugeStrings* huge = scratch.as<HugeStrings>();
  if (may_be_huge) {
    check(cudaMemsetAsync(&huge->count, 0, sizeof(huge->count), current_stream()));
  }
  if (strings.size <= lesser<int64_t>(strings.count * kPieceBytes, UINT32_MAX)) {
    auto kernel = short_strings_kernel<Rule, OnePiece>;
    if constexpr (std::is_same_v<Rule, FindKeys>) {
      kernel =
          rule.table.keys.count > kCachedRows ? short_strings_kernel<Rule, OnePieceOnce> : kernel;
    }
    launch(kernel, blocks_for(strings.count, kStringThreads * kStringsPerThread), kStringThreads,
           rule, huge);
  } else {
    launch(any_strings_kernel<Rule>, blocks_for(strings.count, kStringThreads), kStringThreads,
           rule, huge);
  }
  if (may_be_huge) {
    launch_cooperatively(huge_strings_kernel<Rule>,
                         lesser(multiprocessors(), HugeStrings::kMaxBlocks), kHugeThreads, rule,
                         huge);
  }
}

}  // namespace torch_ops::cuda
