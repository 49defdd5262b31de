// The per-item schedule on the CPU. Its contract is in common/launcher.h.
#pragma once

#include <algorithm>
#include <vector>

#include "common/cpu/instructions.h"
#include "common/cpu/parallel.h"
#include "common/tiling.h"

namespace torch_ops::cpu {

template <class Rule, class T>
void transform_by_lists(const Tiling tiling, const Tile tile, const Rule rule,
                        const ItemOutput<T> out) {
  const int64_t shift = out.packed ? tiling.visible().begin : 0;
  T* const rows = out.data + (tile.first.item - shift) * out.columns;
  const auto segments = lesser<int64_t>(tile.ends + 1, tiling.lists.count - tile.first.list);
  int64_t position = tile.first.carried;
  int64_t row = 0;
  for (int64_t list = tile.first.list; list < tile.first.list + segments; ++list, position = 0) {
    const int64_t end = row_in(tile, tiling.lists.offsets[list + 1]);
    const auto value_at = [&rule, of_list = rule.of_list(list)](Place place) {
      return rule(of_list, place);
    };
    if constexpr (requires { Rule::kMayOverrun; }) {
      // Whole runs, whose excess the next lists overwrite: a short list then takes no branch.
      constexpr int kRun = 8;
      if (out.columns == 1 && row <= end && end + kRun <= tile.rows) {
        do {
          for (int k = 0; k < kRun; ++k) {
            rows[row + k] = value_at(Place{tile.first.item + row + k, position + k, 0});
          }
          position += kRun;
        } while ((row += kRun) < end);
        row = end;
        continue;
      }
    }
    if (out.columns == 1) {
      for (; row < end; ++row, ++position) {
        rows[row] = value_at(Place{tile.first.item + row, position, 0});
      }
    }
    for (; row < end; ++row, ++position) {
      for (int64_t column = 0; column < out.columns; ++column) {
        rows[row * out.columns + column] = value_at(Place{tile.first.item + row, position, column});
      }
    }
  }
}

// For a tile whose lists are mostly empty or of one item, where a loop per list would mispredict
// again and again. Lists mark their first row, and each row takes the last mark.
template <class Rule, class T>
void transform_by_marks(const Tiling tiling, const Tile tile, const Rule rule,
                        const ItemOutput<T> out, std::vector<int>& marks) {
  marks.assign(tile.rows + 1, 0);
  const auto ends =
      static_cast<int>(lesser<int64_t>(tile.ends, tiling.lists.count - 1 - tile.first.list));
  tiling.lists.offsets.specialize([&, marked = marks.data()](const auto offsets) {
    for (int k = 1; k <= ends; ++k) {
      marked[row_in(tile, offsets[tile.first.list + k])] = k;
    }
  });
  const int64_t shift = out.packed ? tiling.visible().begin : 0;
  const int64_t columns = requires { Rule::kHasColumns; } ? out.columns : 1;
  T* const rows = out.data + (tile.first.item - shift) * columns;
  int segment = 0;
  int64_t position = tile.first.carried;
  for (int row = 0; row < tile.rows; ++row, ++position) {
    position &= -static_cast<int64_t>(marks[row] == 0);
    segment = greater(segment, marks[row]);
    const auto of_list = rule.of_list(tile.first.list + segment);
    for (int64_t column = 0; column < columns; ++column) {
      rows[row * columns + column] = rule(of_list, Place{tile.first.item + row, position, column});
    }
  }
}

template <class Rule, class T>
void transform_items(const Lists& lists, const Rule& rule, const ItemOutput<T>& out) {
  const auto length = static_cast<int>(ceil_div(kGrain, out.columns));
  const Tiling tiling = Tiling::of({lists.offsets, lists.count, out.size}, length, 1, out.packed);
  const Range visible = tiling.visible();
  const int64_t shift = out.packed ? visible.begin : 0;
  if (out.fills_outside) {
    std::fill(out.data, out.data + (visible.begin - shift) * out.columns, out.outside);
    std::fill(out.data + (visible.end - shift) * out.columns, out.data + out.size * out.columns,
              out.outside);
  }
  parallel_for(tiling.tiles, 1, [&](int64_t begin, int64_t end) {
    std::vector<int> marks;
    for (int64_t index = begin; index < end; ++index) {
      const Tile tile = tiling.between(tiling.cut(index), tiling.cut(index + 1));
      if (tile.rows < 2 * tile.ends) {
        transform_by_marks(tiling, tile, rule, out, marks);
      } else if constexpr (requires { Rule::kMayOverrun; }) {
        with_best_instructions([&] { transform_by_lists(tiling, tile, rule, out); });
      } else {
        transform_by_lists(tiling, tile, rule, out);
      }
    }
  });
}

}  // namespace torch_ops::cpu
