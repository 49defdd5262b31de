// The scan schedule: one pass, with CUB's decoupled look-back between blocks. A small input takes
// one block and one launch.
#pragma once

#include <cub/agent/single_pass_scan_operators.cuh>
#include <cub/block/block_scan.cuh>

#include "schedules/cuda/device.cuh"
#include "schedules/cuda/schedules.h"

namespace torch_ops::cuda {

namespace cub = CUB_NS_QUALIFIER;

inline constexpr int kScanThreads = 256;
inline constexpr int kScanItems = 15;  // odd, so that a thread's run meets no bank conflict
inline constexpr int kScanBatch = 5;   // lengths that a thread loads at once
inline constexpr int kScanTile = kScanThreads * kScanItems;
inline constexpr int kScannedByOneBlock = 2 * kScanTile;

using ScanStates = cub::ScanTileState<int64_t>;

struct SaturatingAdd {
  __device__ int64_t operator()(int64_t a, int64_t b) const { return saturating_add(a, b); }
};

// The whole block takes part. `start_after(total)` is called by the first warp, and returns the sum
// of the tiles before this one.
template <class Rule, class StartAfter>
__device__ __forceinline__ void scan_tile(int64_t first, int64_t count, const Rule& rule,
                                          StartAfter& start_after, const ScanOutput& out) {
  using BlockScan = cub::BlockScan<int64_t, kScanThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename BlockScan::TempStorage storage;
  __shared__ int64_t staged[kScanTile];
  const int size = lesser<int64_t>(count - first, kScanTile);
#pragma unroll 1
  for (int at = threadIdx.x; at < size; at += kScanBatch * kScanThreads) {
    int64_t lengths[kScanBatch];
#pragma unroll
    for (int k = 0; k < kScanBatch; ++k) {
      lengths[k] = rule(first + lesser<unsigned>(at + k * kScanThreads, size - 1));
    }
#pragma unroll
    for (int k = 0; k < kScanBatch; ++k) {
      staged[at + k * kScanThreads] = lengths[k];
    }
  }
  __syncthreads();
  int64_t* const run = staged + threadIdx.x * kScanItems;
  const int run_size = size - static_cast<int>(threadIdx.x) * kScanItems;
  int64_t sum = 0;
#pragma unroll
  for (int k = 0; k < kScanItems; ++k) {
    if (k < run_size) {
      sum = saturating_add(sum, run[k]);
    }
  }
  BlockScan(storage).ExclusiveScan(sum, sum, SaturatingAdd{}, start_after);
#pragma unroll
  for (int k = 0; k < kScanItems; ++k) {
    if (k < run_size) {
      run[k] = sum = saturating_add(sum, run[k]);
    }
  }
  __syncthreads();
#pragma unroll 5
  for (int at = threadIdx.x; at < size; at += kScanThreads) {
    out.store(first + at + 1, staged[at]);
  }
  if (threadIdx.x == 0 && first + size == count) {
    out.finish(size > 0 ? staged[size - 1] : 0);
  }
}

template <class Rule>
__global__ void __launch_bounds__(kScanThreads)
    scan_alone_kernel(int64_t count, const __grid_constant__ Rule rule,
                      const __grid_constant__ ScanOutput out) {
  auto start_after = [start = int64_t{0}](int64_t total) mutable {
    const int64_t before = start;
    start = saturating_add(start, total);
    return before;
  };
  int64_t first = 0;
  do {
    scan_tile(first, count, rule, start_after, out);
    __syncthreads();
  } while ((first += kScanTile) < count);
}

template <class Rule>
__global__ void __launch_bounds__(kScanThreads, resident_blocks(6))
    scan_kernel(int64_t count, const __grid_constant__ Rule rule, ScanStates states,
                const __grid_constant__ ScanOutput out) {
  using LookBack = cub::TilePrefixCallbackOp<int64_t, SaturatingAdd, ScanStates>;
  __shared__ typename LookBack::TempStorage storage;
  auto start_after = [&](int64_t total) -> int64_t {
    if (blockIdx.x > 0) {
      return LookBack(states, storage, SaturatingAdd{})(total);
    }
    if (threadIdx.x == 0) {
      states.SetInclusive(0, total);
    }
    return 0;
  };
  scan_tile(int64_t{blockIdx.x} * kScanTile, count, rule, start_after, out);
}

template <class States>
__global__ void clear_scan_states_kernel(States states, int tiles) {
  states.InitializeStatus(tiles);
}

template <class Rule>
void scan(int64_t count, const Rule& rule, const ScanOutput& out) {
  if (count <= kScannedByOneBlock) {
    return launch(scan_alone_kernel<Rule>, 1, kScanThreads, count, rule, out);
  }
  const int tiles = blocks_for(count, kScanTile);
  size_t bytes = 0;
  check(ScanStates::AllocationSize(tiles, bytes));
  const Scratch scratch(bytes);
  ScanStates states;
  check(states.Init(tiles, scratch.as<void>(), bytes));
  launch(clear_scan_states_kernel<ScanStates>, blocks_for(tiles, kScanThreads), kScanThreads,
         states, tiles);
  launch(scan_kernel<Rule>, tiles, kScanThreads, count, rule, states, out);
}

}  // namespace torch_ops::cuda
