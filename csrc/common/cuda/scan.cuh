// The scan schedule. Blocks scan their own stretch and start from the scanned totals of those
// before them, which takes one launch for a small input and never waits on another block.
#pragma once

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "common/cuda/device.cuh"
#include "common/cuda/schedules.h"

namespace torch_ops::cuda {

namespace cub = CUB_NS_QUALIFIER;

inline constexpr int kScanThreads = 256;
inline constexpr int kScanItems = 9;  // odd, so that a thread's run meets no bank conflict
inline constexpr int kScanTile = kScanThreads * kScanItems;
inline constexpr int kScannedByOneBlock = 4 * kScanTile;

struct SaturatingAdd {
  __device__ int64_t operator()(int64_t a, int64_t b) const { return saturating_add(a, b); }
};

struct StoredLengths {
  const int64_t* lengths;
  __device__ int64_t operator()(int64_t i) const { return lengths[i]; }
};

// The lengths at first, first + kScanThreads, ..., all loaded at once.
template <class Rule>
__device__ __forceinline__ void load_lengths(const Rule& rule, int64_t first, int64_t count,
                                             int64_t (&lengths)[kScanItems]) {
#pragma unroll
  for (int k = 0; k < kScanItems; ++k) {
    const int64_t i = first + k * kScanThreads;
    const int64_t length = rule(lesser(i, count - 1));
    lengths[k] = i < count ? length : 0;
  }
}

template <class Rule>
__global__ void __launch_bounds__(kScanThreads)
    tile_totals_kernel(int64_t count, Rule rule, int64_t* totals) {
  using BlockReduce = cub::BlockReduce<int64_t, kScanThreads>;
  __shared__ typename BlockReduce::TempStorage storage;
  int64_t lengths[kScanItems];
  load_lengths(rule, int64_t{blockIdx.x} * kScanTile + threadIdx.x, count, lengths);
  const int64_t total = BlockReduce(storage).Reduce(lengths, SaturatingAdd{});
  if (threadIdx.x == 0) {
    totals[blockIdx.x] = total;
  }
}

// Without `starts`, a single block walks through all the tiles.
template <class Rule>
__global__ void __launch_bounds__(kScanThreads)
    scan_kernel(int64_t count, Rule rule, const int64_t* starts, ScanOutput out) {
  using BlockScan = cub::BlockScan<int64_t, kScanThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename BlockScan::TempStorage storage;
  __shared__ int64_t staged[kScanTile];
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    out.store(0, count, 0);
  }
  int64_t start = starts == nullptr ? 0 : starts[blockIdx.x];
  for (int64_t first = int64_t{blockIdx.x} * kScanTile; first < count;
       first += int64_t{gridDim.x} * kScanTile) {
    int64_t lengths[kScanItems];
    load_lengths(rule, first + threadIdx.x, count, lengths);
#pragma unroll
    for (int k = 0; k < kScanItems; ++k) {
      staged[k * kScanThreads + threadIdx.x] = lengths[k];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kScanItems; ++k) {
      lengths[k] = staged[threadIdx.x * kScanItems + k];
    }
    int64_t total;
    BlockScan(storage).InclusiveScan(lengths, lengths, SaturatingAdd{}, total);
#pragma unroll
    for (int k = 0; k < kScanItems; ++k) {
      staged[threadIdx.x * kScanItems + k] = lengths[k];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kScanItems; ++k) {
      const int at = k * kScanThreads + threadIdx.x;
      if (first + at < count) {
        out.store(first + at + 1, count, saturating_add(start, staged[at]));
      }
    }
    start = saturating_add(start, total);
  }
}

template <class Rule>
void scan(int64_t count, const Rule& rule, const ScanOutput& out) {
  if (count <= kScannedByOneBlock) {
    return launch(scan_kernel<Rule>, 1, kScanThreads, count, rule, nullptr, out);
  }
  const unsigned tiles = blocks_for(count, kScanTile);
  const Scratch scratch((2 * size_t{tiles} + 1) * sizeof(int64_t));
  int64_t* const totals = scratch.as<int64_t>();
  int64_t* const starts = totals + tiles;
  launch(tile_totals_kernel<Rule>, tiles, kScanThreads, count, rule, totals);
  scan(tiles, StoredLengths{totals}, ScanOutput{starts});
  launch(scan_kernel<Rule>, tiles, kScanThreads, count, rule, starts, out);
}

}  // namespace torch_ops::cuda
