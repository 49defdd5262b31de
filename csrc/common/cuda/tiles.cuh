// How a thread block finds its tile (common/tiling.h).
#pragma once

#include "common/cuda/device.cuh"
#include "common/tiling.h"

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

// All lanes of a warp take part, and its first gets the tile. `cuts` is null unless they were found
// ahead.
__device__ __forceinline__ Tile locate_tile(const Tiling& tiling, const Cut* cuts, int64_t index) {
  if (cuts != nullptr) {
    return tiling.between(cuts[index], cuts[index + 1]);
  }
  const Cut mine = tiling.cut(index + threadIdx.x % 2);
  return tiling.between(mine, shuffle_down(mine, 1));
}

// Calls `body(row, column)` for the rows of the buffer that lie outside `held`. The whole block takes
// part, and each tile has a stretch of the rows.
template <class Body>
__device__ __forceinline__ void for_each_cell_outside(const Tiling& tiling, int64_t index, Range held,
                                                      int width, Body&& body) {
  const Range stretch = Range::within(index * tiling.length, (index + 1) * tiling.length, tiling.lists.items);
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
