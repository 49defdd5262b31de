// How a thread block finds its tile (schedules/tiling.h) and goes through it.
#pragma once

#include "schedules/cuda/device.cuh"
#include "schedules/cuda/low_offsets.cuh"
#include "schedules/tiling.h"

namespace torch_ops::cuda {

inline constexpr int kTileThreads = 256;
inline constexpr int kTileWarps = kTileThreads / kWarp;

// Whether a pass of its own should find the cuts. Its launch is wasted where all blocks run at
// once, or where there is next to nothing to search.
inline bool cuts_ahead(const Tiling& tiling) {
  return tiling.tiles > 1024 && tiling.lists.count > 1;
}

// Writes cuts[0 .. tiling.tiles].
void find_cuts(const Tiling& tiling, Cut* cuts);

// The cuts in scratch of their own, where `cuts_ahead`, and else null.
class CutsAhead {
 public:
  explicit CutsAhead(const Tiling& tiling)
      : cuts_(cuts_ahead(tiling) ? (tiling.tiles + 1) * sizeof(Cut) : 0) {
    if (get() != nullptr) {
      find_cuts(tiling, cuts_.as<Cut>());
    }
  }

  const Cut* get() const { return cuts_.as<Cut>(); }

 private:
  Scratch cuts_;
};

// `cuts` is null unless they were found ahead.
__device__ __forceinline__ bool needs_search(const Tiling& tiling, const Cut* cuts) {
  return cuts == nullptr && tiling.lists.count != 1;
}

__device__ __forceinline__ Tile known_tile(const Tiling& tiling, const Cut* cuts, int64_t index) {
  if (cuts != nullptr) {
    return tiling.between(cuts[index], cuts[index + 1]);
  }
  const Range all = tiling.visible();
  return tiling.between(tiling.cut_of_only_list(index, all),
                        tiling.cut_of_only_list(index + 1, all));
}

// The block's first warp takes part, and its first thread writes the tile.
__device__ __forceinline__ void locate_tile(const Tiling& tiling, const Cut* cuts, int64_t index,
                                            Tile* tile) {
  if (needs_search(tiling, cuts)) {
    const Cut mine = tiling.cut(index + threadIdx.x % 2);
    if (const Cut next = shuffle_down(mine, 1); threadIdx.x == 0) {
      *tile = tiling.between(mine, next);
    }
  } else if (threadIdx.x == 0) {
    *tile = known_tile(tiling, cuts, index);
  }
}

// A kernel's first step, in which the whole block takes part. It ends with a barrier.
__device__ __forceinline__ const Tile& begin_tile(const Tiling& tiling, const Cut* cuts,
                                                  int64_t index, Tile& shared) {
  wait_for_previous_kernel();
  admit_next_kernel();
  if (threadIdx.x < kWarp) {
    locate_tile(tiling, cuts, index, &shared);
  }
  __syncthreads();
  return shared;
}

// Calls `body(k, at_row(begin), at_row(end), load(k))` for each segment k of the tile. The whole
// block takes part, and a thread's loads are in flight together.
template <class Load, class AtRow, class Body>
__device__ __forceinline__ void for_each_segment(const Tiling& tiling, const Tile tile, Load&& load,
                                                 AtRow&& at_row, Body&& body) {
  using Loaded = decltype(load(0));
  constexpr int kBatch = sizeof(Loaded) <= 8 ? 4 : 2;
  // A warp reads 32 bounds, which make 31 segments.
  constexpr int kStep = kTileWarps * (kWarp - 1);
  const int lane = threadIdx.x % kWarp;
  const auto origin = static_cast<uint32_t>(tile.first.item);
  int first = threadIdx.x / kWarp * (kWarp - 1);
  LowOffsets offsets(tiling.lists.offsets, tile.first.list + first + lane, kStep);
#pragma unroll 1
  for (; first <= tile.ends; first += kBatch * kStep) {
    uint32_t bounds[kBatch];
    Loaded loaded[kBatch];
#pragma unroll
    for (int j = 0; j < kBatch; ++j) {
      const int k = first + lane + j * kStep;
      bounds[j] = offsets.next(k <= tile.ends, origin + tile.rows);
      loaded[j] = load(lesser(k, tile.ends));
    }
#pragma unroll
    for (int j = 0; j < kBatch; ++j) {
      if (first + j * kStep > tile.ends) {
        break;
      }
      const int k = first + lane + j * kStep;
      const int begin =
          at_row(j == 0 && k == 0 ? 0 : lesser<uint32_t>(bounds[j] - origin, tile.rows));
      const int end = shuffle_down(begin, 1);
      if (k <= tile.ends && lane < kWarp - 1) {
        body(k, begin, end, loaded[j]);
      }
    }
  }
}

// The whole block takes part, and it has a barrier. `warp_sums` is shared memory.
__device__ __forceinline__ int sum_of_earlier_threads(int count, int (&warp_sums)[kTileWarps]) {
  const int lane = threadIdx.x % kWarp;
  const int sum = sum_back(count, lane);
  if (lane == kWarp - 1) {
    warp_sums[threadIdx.x / kWarp] = sum;
  }
  __syncthreads();
  return sum - count + warp_sum(lane < threadIdx.x / kWarp ? warp_sums[lane] : 0);
}

// About a third of the blocks that an H100 runs at once. From much further ahead, what is
// prefetched leaves the cache again before it is used.
inline constexpr int kPrefetchedBlocks = 256;

// Starts to bring a later tile's offsets into the L2 cache, and its items if `item_bytes` is not 0.
// Memory then stays busy while blocks compute. The whole block calls it, and one thread acts.
__device__ __forceinline__ void prefetch_tile(const Tiling& tiling, const Cut* cuts, int64_t index,
                                              const void* items = nullptr, int item_bytes = 0) {
  if (threadIdx.x != kTileThreads - kWarp || index >= tiling.tiles || needs_search(tiling, cuts)) {
    return;
  }
  const IndexView& offsets = tiling.lists.offsets;
  const Tile tile = known_tile(tiling, cuts, index);
  prefetch_stretch(static_cast<const char*>(items) + tile.first.item * item_bytes,
                   tile.rows * item_bytes);
  if (offsets.kind != IndexView::Kind::kRegular && offsets.step <= 8) {
    prefetch_stretch(static_cast<const char*>(offsets.data) + tile.first.list * offsets.step,
                     tile.ends * offsets.step);
  }
}

// Calls `body(row, column)` for the rows of the buffer that lie outside `held`. The whole block
// takes part, and each tile has a stretch of the rows.
template <class Body>
__device__ __forceinline__ void for_each_cell_outside(const Tiling& tiling, int64_t index,
                                                      Range held, int width, Body&& body) {
  const Range stretch =
      Range::within(index * tiling.length, (index + 1) * tiling.length, tiling.lists.items);
  if (stretch.begin >= held.begin && stretch.end <= held.end) {
    return;
  }
  const auto by_width = SmallDivisor::of(width);
#pragma unroll 1
  for (int cell = threadIdx.x; cell < stretch.size() * width; cell += blockDim.x) {
    const int row = cell / by_width;
    if (!held.contains(stretch.begin + row)) {
      body(stretch.begin + row, cell - row * width);
    }
  }
}

}  // namespace torch_ops::cuda
