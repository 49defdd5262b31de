// The per-item schedule on the CPU. Its contract is in op/launcher.h.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "schedules/cpu/parallel.h"
#include "schedules/cpu/specialize.h"
#include "schedules/cpu/tile_bounds.h"

namespace torch_ops::cpu {

inline constexpr int kTransformCells = 4096;  // of a tile, whose bounds stay in the nearest cache

// A tile's segments, and where their values go.
template <class T>
struct TileOutput {
  Cut first;
  int segments;
  const int* bounds;  // segments + 1, from 0
  T* cells;
  int64_t columns;
};

template <class Rule, class T>
void transform_by_lists(const Rule rule, const TileOutput<T> tile) {
  const int64_t columns = Rule::kTraits.has_columns ? tile.columns : 1;
  const int64_t rows = tile.bounds[tile.segments];
  T* __restrict const cells = tile.cells;
  int64_t position = tile.first.carried;
  for (int64_t k = 0; k < tile.segments; ++k, position = 0) {
    const auto of_list = rule.of_list(tile.first.list + k);
    const int64_t end = tile.bounds[k + 1];
    int64_t row = tile.bounds[k];
    if constexpr (Rule::kTraits.writes_runs) {
      if (columns == 1 && end - row >= kShortestRun) {
        rule.write_run(of_list, Range{tile.first.item + row, tile.first.item + end}, cells + row);
        continue;
      }
    }
    if constexpr (Rule::kTraits.may_overrun) {
      // Whole runs, whose excess the next lists overwrite: a short list then takes no branch.
      constexpr int kRun = 8;
      if (columns == 1 && end + kRun <= rows) {
        do {
          _Pragma("GCC unroll 1") for (int64_t i = 0; i < kRun; ++i) {
            cells[row + i] = rule(of_list, Place{tile.first.item + row + i, position + i, 0});
          }
          position += kRun;
        } while ((row += kRun) < end);
        continue;
      }
    }
    for (; columns == 1 && row < end; ++row, ++position) {
      cells[row] = rule(of_list, Place{tile.first.item + row, position, 0});
    }
    for (; row < end; ++row, ++position) {
      for (int64_t column = 0; column < columns; ++column) {
        cells[row * columns + column] =
            rule(of_list, Place{tile.first.item + row, position, column});
      }
    }
  }
}

// For a tile whose lists are mostly empty or of one item, where a loop per list would mispredict
// again and again. Lists mark their first row, and each row takes the last mark.
template <class Rule, class T>
void transform_by_marks(const Rule rule, const TileOutput<T> tile, int* __restrict marks) {
  const int64_t columns = Rule::kTraits.has_columns ? tile.columns : 1;
  const int rows = tile.bounds[tile.segments];
  std::fill_n(marks, rows, 0);
#pragma GCC unroll 4
  for (int k = 1; k < tile.segments; ++k) {
    marks[tile.bounds[k]] = k;
  }
  int segment = 0;
  int64_t position = tile.first.carried;
  for (int row = 0; row < rows; ++row, ++position) {
    position &= -static_cast<int64_t>(marks[row] == 0);
    segment = greater(segment, marks[row]);
    const auto of_list = rule.of_list(tile.first.list + segment);
    for (int64_t column = 0; column < columns; ++column) {
      tile.cells[row * columns + column] =
          rule(of_list, Place{tile.first.item + row, position, column});
    }
  }
}

template <class Rule, class T>
void transform_tile(const Rule& shared, const TileOutput<T>& tile, int* marks) {
  const auto transform = [&](const Rule rule) {
    if (tile.bounds[tile.segments] < 2 * tile.segments) {
      transform_by_marks(rule, tile, marks);
    } else {
      transform_by_lists(rule, tile);
    }
  };
  if constexpr (ListsIndices<Rule> || !Rule::kTraits.may_overrun) {
    with_known_indices(shared, transform);
  } else {
    with_best_instructions([&] { transform(shared); });
  }
}

template <class Rule, class T>
void transform_items(const Lists& lists, const Rule& rule, const ItemOutput<T>& out) {
  const auto length = static_cast<int>(ceil_div<int64_t>(kTransformCells, out.columns));
  const Tiling tiling = Tiling::of({lists.offsets, lists.count, out.size}, length, 1, out.packed);
  const Range visible = tiling.visible();
  const int64_t shift = out.packed ? visible.begin : 0;
  if (out.fills_outside) {
    std::fill(out.data, out.data + (visible.begin - shift) * out.columns, out.outside);
    std::fill(out.data + (visible.end - shift) * out.columns, out.data + out.size * out.columns,
              out.outside);
  }
  parallel_for(tiling.tiles, kGrain / kTransformCells, [&](int64_t begin, int64_t end) {
    std::array<int, kTransformCells + 2> bounds;
    std::array<int, kTransformCells + 1> marks;
    Cut first = tiling.cut(begin);
    for (int64_t index = begin; index < end; ++index) {
      const Cut next = tiling.cut(index + 1);
      const Tile tile = tiling.without_clipped_ends(tiling.between(first, next), visible);
      const auto segments =
          static_cast<int>(lesser<int64_t>(tile.ends + 1, lists.count - first.list));
      if (tile.rows > 0 && segments > 0) {
        load_bounds(lists.offsets, tile, 0, segments, bounds.data());
        T* const cells = out.data + (first.item - shift) * out.columns;
        transform_tile(rule, TileOutput<T>{first, segments, bounds.data(), cells, out.columns},
                       marks.data());
      }
      first = next;
    }
  });
}

template <class Rule, class T>
void transform_items(const Lists& lists, std::span<const ItemJob<Rule, T>> jobs) {
  for (const ItemJob<Rule, T>& job : jobs) {
    transform_items(lists, job.rule, job.out);
  }
}

}  // namespace torch_ops::cpu
