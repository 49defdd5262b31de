// The load-balanced partition that per-item and reducing schedules share, on both devices.
//
// Visible items and list ends are merged into one sequence, in which an end weighs `list_weight`
// items, and the sequence is cut into equal tiles (merge path). Tiles are equal work whatever the
// list lengths, their number follows from tensor sizes alone, and they are anchored at offsets[0].
#pragma once

#include "common/views.h"

namespace torch_ops {

// A point of the merged sequence: the list that is open there, and the next item.
struct Cut {
  int64_t list;
  int64_t item;
};

// A tile holds `ends + 1` segments. Segment k belongs to list `first.list + k`; the first may have
// begun in an earlier tile, and the last stays open.
struct Tile {
  Cut first;
  int ends;
  int rows;
};

struct SpanningList {
  int64_t list;
  int64_t tiles_before;  // 0 if the tile has no such list
};

struct Tiling {
  Lists lists;
  int length;  // of a tile, in items
  int list_weight;
  int64_t tiles;
  bool packed;  // `lists.items` counts from offsets[0], not from 0

  static Tiling of(const Lists& lists, int length, int list_weight, bool packed = false) {
    const int64_t total = lists.items + lists.count * list_weight;
    return {lists, length, list_weight, ceil_div<int64_t>(total, length), packed};
  }

  TORCH_OPS_HD Range visible() const {
    const int64_t origin = lists.offsets[0];
    const int64_t size =
        packed ? saturating_add(greater<int64_t>(origin, 0), lists.items) : lists.items;
    return Range::within(origin, lists.offsets[lists.count], size);
  }

  // Where tile `tile` begins.
  TORCH_OPS_HD Cut cut(int64_t tile) const {
    const Range all = visible();
    const int64_t target = tile * length;
    int64_t low = greater<int64_t>(target - all.size(), 0) / list_weight;
    int64_t high = lesser(ceil_div<int64_t>(target, list_weight), lists.count);
    low = lesser(low, high);
    while (low < high) {
      const int64_t middle = low + (high - low) / 2;
      if (middle * list_weight + items_before(middle + 1, all) < target) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    const int64_t items = clamp(target - low * list_weight, items_before(low, all), all.size());
    return {low, all.begin + items};
  }

  // The clamps only act on invalid offsets.
  TORCH_OPS_HD Tile between(Cut first, Cut next) const {
    const auto ends =
        static_cast<int>(clamp<int64_t>(next.list - first.list, 0, ceil_div(length, list_weight)));
    const int room = length - greater(ends - 1, 0) * list_weight;
    return {first, ends, static_cast<int>(clamp<int64_t>(next.item - first.item, 0, room))};
  }

  // How many items of the tile's first list lie in earlier tiles.
  TORCH_OPS_HD int64_t items_carried_into(const Tile& tile) const {
    return tile.first.item - clamp<int64_t>(lists.offsets[tile.first.list], 0, tile.first.item);
  }

  // The list that ends in tile `index` after beginning in an earlier one. Its carried items fill
  // the tiles in between, and a part of the first.
  TORCH_OPS_HD SpanningList spanning_list(const Tile& tile, int64_t index, int64_t carried) const {
    return {tile.first.list, tile.ends > 0 ? lesser(ceil_div<int64_t>(carried, length), index) : 0};
  }

 private:
  TORCH_OPS_HD int64_t items_before(int64_t list, Range all) const {
    return clamp(lists.offsets[list], all.begin, all.end) - all.begin;
  }
};

// An offset as a row of the tile.
TORCH_OPS_HD int row_in(const Tile& tile, int64_t offset) {
  const auto row = static_cast<uint64_t>(offset) - static_cast<uint64_t>(tile.first.item);
  return static_cast<int>(lesser(row, static_cast<uint64_t>(tile.rows)));
}

}  // namespace torch_ops
