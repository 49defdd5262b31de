// The load-balanced partition that per-item and reducing schedules share, on both devices.
//
// Visible items and list ends are merged into one sequence, in which an end weighs `list_weight`
// items, and the sequence is cut into equal tiles (merge path). Tiles are equal work whatever the
// list lengths, their number follows from tensor sizes alone, and they are anchored at offsets[0].
#pragma once

#include <cmath>

#include "core/views.h"

namespace torch_ops {

// A point of the merged sequence: the list that is open there, and the next item.
struct Cut {
  int64_t list;
  int64_t item;
  int64_t carried;  // the open list's items before this point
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
    const int64_t list = first_list_ending_from(target, all);
    const int64_t before = items_before(list, all);
    const int64_t items = clamp(target - list * list_weight, before, all.size());
    return {list, all.begin + items, items - before};
  }

  // The same in a few steps, where there is one list.
  TORCH_OPS_HD Cut cut_of_only_list(int64_t tile, Range all) const {
    const int64_t target = tile * length;
    return target <= all.size() ? Cut{0, all.begin + target, target} : Cut{1, all.end, 0};
  }

  // The clamps only act on invalid offsets.
  TORCH_OPS_HD Tile between(Cut first, Cut next) const {
    const auto ends =
        static_cast<int>(clamp<int64_t>(next.list - first.list, 0, ceil_div(length, list_weight)));
    const int room = length - greater(ends - 1, 0) * list_weight;
    return {first, ends, static_cast<int>(clamp<int64_t>(next.item - first.item, 0, room))};
  }

  // Leaves open the list that the end of `all` cuts short, and drops those after it. The ends that
  // remain lie within the tile, so that their low 32 bits are enough.
  TORCH_OPS_HD Tile without_clipped_ends(Tile tile, Range all) const {
    if (tile.rows > 0 && tile.first.item + tile.rows == all.end &&
        lists.offsets[tile.first.list + tile.ends] > all.end) {
      const int64_t last = lists.owner(all.end - 1) - tile.first.list;
      tile.ends = static_cast<int>(clamp<int64_t>(last, 0, tile.ends));
    }
    return tile;
  }

  // The list that ends in tile `index` after beginning in an earlier one. Its carried items fill
  // the tiles in between, and a part of the first.
  TORCH_OPS_HD SpanningList spanning_list(const Tile& tile, int64_t index) const {
    const int64_t span = lesser(ceil_div<int64_t>(tile.first.carried, length), index);
    return {tile.first.list, tile.ends > 0 ? span : 0};
  }

  TORCH_OPS_HD int64_t tile_ending(int64_t list) const {
    return lesser(end_of(list, visible()) / length, tiles - 1);
  }

 private:
  TORCH_OPS_HD int64_t items_before(int64_t list, Range all) const {
    return clamp(lists.offsets[list], all.begin, all.end) - all.begin;
  }

  // The place of a list's end in the merged sequence.
  TORCH_OPS_HD int64_t end_of(int64_t list, Range all) const {
    return list * list_weight + items_before(list + 1, all);
  }

  // A step costs a trip to memory, so it makes three probes at once: one halves the range, and two
  // around an interpolated guess leave about its square root if lengths are alike. If they prove
  // not to be, it starts over with quarters, which neighbouring searches share in the cache.
  TORCH_OPS_HD int64_t first_list_ending_from(int64_t target, Range all) const {
    constexpr int64_t kFewLists = 4096;
    struct Probe {
      int64_t list;
      int64_t end;
    };
    const Probe first{-1, -list_weight};
    const Probe last{lists.count - 1, (lists.count - 1) * list_weight + all.size()};
    if (lists.count == 0 || last.end < target) {
      return lists.count;
    }
    Probe low = first;
    Probe high = last;
    for (bool guessing = true; high.list - low.list > 1;) {
      const int64_t range = high.list - low.list;
      int64_t guess = low.list + range / 2;
      int64_t margin = range / 4;
      if (guessing) {
        const auto size = static_cast<float>(range);
        guess = low.list + static_cast<int64_t>(size * static_cast<float>(target - low.end) /
                                                static_cast<float>(high.end - low.end));
        margin = static_cast<int64_t>(std::sqrt(size) * (range > kFewLists ? 4.0F : 0.6F));
      }
      Probe probes[] = {{guess - margin, 0}, {guess + margin + 1, 0}, {low.list + range / 2, 0}};
      TORCH_OPS_UNROLL
      for (Probe& probe : probes) {
        probe.list = clamp(probe.list, low.list + 1, high.list - 1);
        probe.end = end_of(probe.list, all);
      }
      TORCH_OPS_UNROLL
      for (const Probe& probe : probes) {
        const bool inside = low.list < probe.list && probe.list < high.list;
        low = inside && probe.end < target ? probe : low;
        high = inside && probe.end >= target ? probe : high;
      }
      if (guessing && high.list - low.list > greater(2 * margin + 1, kFewLists)) {
        guessing = false;
        low = first;
        high = last;
      }
    }
    return high.list;
  }
};

// An offset as a row of the tile.
TORCH_OPS_HD int row_in(const Tile& tile, int64_t offset) {
  const auto row = static_cast<uint64_t>(offset) - static_cast<uint64_t>(tile.first.item);
  return static_cast<int>(lesser(row, static_cast<uint64_t>(tile.rows)));
}

}  // namespace torch_ops
