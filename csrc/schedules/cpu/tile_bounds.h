// The bounds of a tile's segments (schedules/tiling.h), as 32-bit rows.
#pragma once

#include "schedules/tiling.h"

namespace torch_ops::cpu {

// Writes the `count + 1` rows that bound a tile's segments from `first` on. They never decrease.
void load_bounds(const IndexView& offsets, const Tile& tile, int first, int count, int* bounds);

}  // namespace torch_ops::cpu
