// How a thread block finds its tile (common/tiling.h) and the lists in it.
#pragma once

#include "common/cuda/device.cuh"
#include "common/tiling.h"

namespace torch_ops::cuda {

// Whether a pass of its own should find the cuts. Its launch is wasted where all blocks run at
// once, or where there is next to nothing to search.
inline bool cuts_ahead(const Tiling& tiling) {
  return tiling.tiles > 1024 && tiling.lists.count > 1;
}

// Writes cuts[0 .. tiling.tiles].
void find_cuts(const Tiling& tiling, Cut* cuts);

// All lanes of a warp take part and get the tile. `cuts` is null unless they were found ahead.
__device__ __forceinline__ Tile locate_tile(const Tiling& tiling, const Cut* cuts, int64_t index) {
  if (cuts != nullptr) {
    return tiling.between(cuts[index], cuts[index + 1]);
  }
  const Cut mine = tiling.cut(index + threadIdx.x % 2);
  const auto from_lane = [&](int lane) {
    return Cut{__shfl_sync(kAllLanes, mine.list, lane), __shfl_sync(kAllLanes, mine.item, lane)};
  };
  return tiling.between(from_lane(0), from_lane(1));
}

// Calls `body(k, row)` with the row at which segment k begins, for k in [1, tile.ends], once in the
// block. A thread's loads are in flight together.
template <int kThreads, class Body>
__device__ __forceinline__ void for_each_bound(const Tiling& tiling, const Tile& tile,
                                               Body&& body) {
  constexpr int kBatch = 4;
  tiling.lists.offsets.specialize([&](const auto& offsets) {
#pragma unroll 1
    for (int first = threadIdx.x + 1; first <= tile.ends; first += kBatch * kThreads) {
      int64_t loaded[kBatch];
#pragma unroll
      for (int j = 0; j < kBatch; ++j) {
        loaded[j] = offsets[tile.first.list + lesser(first + j * kThreads, tile.ends)];
      }
#pragma unroll
      for (int j = 0; j < kBatch; ++j) {
        if (first + j * kThreads <= tile.ends) {
          body(first + j * kThreads, row_in(tile, loaded[j]));
        }
      }
    }
  });
}

}  // namespace torch_ops::cuda
