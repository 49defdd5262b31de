// The general schedules on the CPU. Their contracts are in common/launcher.h.
//
// Each thread works on its own copy of the rule: the compiler then knows that the rule's stores
// cannot change its fields, and keeps them in registers.
#pragma once

#include <algorithm>
#include <mutex>
#include <vector>

#include "common/cpu/parallel.h"
#include "common/fault.h"
#include "common/scan.h"
#include "common/tiling.h"

namespace torch_ops::cpu {

template <class Rule>
void for_each(int64_t count, const Rule& shared) {
  parallel_for(count, kGrain / 8, [&](int64_t begin, int64_t end) {
    const Rule rule = shared;
    for (int64_t i = begin; i < end; ++i) {
      rule(i);
    }
  });
}

template <class Rule>
void for_each_cell(int64_t rows, int64_t columns, const Rule& shared) {
  parallel_for(rows, ceil_div(kGrain, columns), [&shared, columns](int64_t begin, int64_t end) {
    const Rule rule = shared;
    const auto run = [&](const int64_t width) __attribute__((always_inline)) {
      for (int64_t row = begin; row < end; ++row) {
        for (int64_t column = 0; column < width; ++column) {
          rule.write(row, column, rule.read(row, column));
        }
      }
    };
    if (columns == 1) {
      run(1);
    } else {
      run(columns);
    }
  });
}

template <class Rule, class T>
void transform_tile(const Tiling tiling, int64_t index, const Rule rule, const ItemOutput<T> out) {
  const Tile tile = tiling.between(tiling.cut(index), tiling.cut(index + 1));
  const int64_t shift = out.packed ? tiling.visible().begin : 0;
  T* const rows = out.data + (tile.first.item - shift) * out.columns;
  const auto segments = lesser<int64_t>(tile.ends + 1, tiling.lists.count - tile.first.list);
  int64_t position = tile.first.carried;
  int64_t row = 0;
  for (int64_t list = tile.first.list; list < tile.first.list + segments; ++list, position = 0) {
    const int64_t end = row_in(tile, tiling.lists.offsets[list + 1]);
    const auto value_at = [&rule, of_list = rule.of_list(list)](Place place) { return rule(of_list, place); };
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
    for (int64_t tile = begin; tile < end; ++tile) {
      transform_tile(tiling, tile, rule, out);
    }
  });
}

template <class Rule>
void scan(int64_t count, const Rule rule, const ScanOutput out) {
  int64_t offset = 0;
  out.store(0, count, offset);
  for (int64_t i = 0; i < count; ++i) {
    offset = saturating_add(offset, rule(i));
    out.store(i + 1, count, offset);
  }
}

template <class Check>
void find_fault(int64_t count, const Check& shared, Fault* report) {
  std::mutex mutex;
  int64_t first = count;
  parallel_for(count, kGrain, [&](int64_t begin, int64_t end) {
    const Check check = shared;
    for (int64_t i = begin; i < end; ++i) {
      if (check(i).kind != Fault::kNone) {
        const std::scoped_lock lock(mutex);
        first = lesser(first, i);
        return;
      }
    }
  });
  *report = first < count ? shared(first) : Fault{};
}

template <class Order>
void sort_rows(int64_t count, const Order& order, int64_t* rows) {
  std::vector<typename Order::Key> keys(count);
  for (int64_t i = 0; i < count; ++i) {
    keys[i] = order.key(i);
  }
  std::stable_sort(keys.begin(), keys.end(), order);
  for (int64_t i = 0; i < count; ++i) {
    rows[i] = keys[i].row;
  }
}

}  // namespace torch_ops::cpu
