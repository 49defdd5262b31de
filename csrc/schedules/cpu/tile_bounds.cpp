#include "schedules/cpu/tile_bounds.h"

#include "schedules/cpu/instructions.h"

namespace torch_ops::cpu {
namespace {

// The low 32 bits give any row of a tile, and so twice as many fit in a vector.
template <class Offset>
void convert(const Offset* offsets, const Tile& tile, int count, int* __restrict rows) {
  constexpr int kAhead = 4096 / sizeof(Offset);
  for (int k = 0; k < count; k += 64 / sizeof(Offset)) {
    __builtin_prefetch(offsets + kAhead + k);
  }
  const auto origin = static_cast<uint32_t>(tile.first.item);
  const auto size = static_cast<uint32_t>(tile.rows);
  for (int k = 0; k < count; ++k) {
    rows[k] = static_cast<int>(lesser(static_cast<uint32_t>(offsets[k]) - origin, size));
  }
}

}  // namespace

void load_bounds(const IndexView& offsets, const Tile& tile, int first, int count, int* bounds) {
  with_best_instructions([=] {
    const int stored = lesser(count, tile.ends - first) + 1;
    const int64_t list = tile.first.list + first;
    if (offsets.kind == IndexView::Kind::kInt64 && offsets.step == 8) {
      convert(static_cast<const int64_t*>(offsets.data) + list, tile, stored, bounds);
    } else if (offsets.kind != IndexView::Kind::kRegular && offsets.step == 4) {
      convert(static_cast<const uint32_t*>(offsets.data) + list, tile, stored, bounds);
    } else {
      for (int k = 0; k < stored; ++k) {
        bounds[k] = row_in(tile, offsets[list + k]);
      }
    }
    bounds[0] = first == 0 ? 0 : bounds[0];
    bounds[count] = stored > count ? bounds[count] : tile.rows;
    int decreases = 0;
    for (int k = 0; k < count; ++k) {
      decreases |= bounds[k + 1] - bounds[k];
    }
    for (int k = 0; decreases < 0 && k < count; ++k) {
      bounds[k + 1] = greater(bounds[k], bounds[k + 1]);
    }
  });
}

}  // namespace torch_ops::cpu
