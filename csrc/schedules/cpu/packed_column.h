// The items of a tile that count, moved side by side. A reducer that skipped the others itself
// would mispredict a branch at about every second item, and could use no vectors.
#pragma once

#include <vector>

#include "schedules/reduction.h"

namespace torch_ops::cpu {

template <class Item>
class PackedColumn {
 public:
  // For an input with a mask or `skip_nan`. Row 0 of `column` is its item `first_item`.
  void pack(Rows<Item> column, int rows, const ReduceInput& in, int64_t first_item) {
    const MaskView valid = in.valid;
    if (valid.exists() && !in.skip_nan) {  // the common case, which is faster with no other test
      const uint8_t* const flags = valid.data + first_item * valid.stride;
      keep_if(column, rows,
              [=](int64_t row, Item /*item*/) { return flags[row * valid.stride] != 0; });
    } else {
      keep_if(column, rows, [=](int64_t row, Item item) {
        return static_cast<int>(valid[first_item + row]) > static_cast<int>(is_nan(item));
      });
    }
  }

  // As many can be read as there were rows.
  const Item* items() const { return items_.data(); }

  // The row that each item came from.
  const int* rows() const { return rows_.data(); }

  // From `count + 1` bounds among the rows to the same among the items.
  void narrow(const int* bounds, int count, int* narrowed) const {
    for (int k = 0; k <= count; ++k) {
      narrowed[k] = kept_before_[bounds[k]];
    }
  }

 private:
  template <class Keeps>
  void keep_if(Rows<Item> column, int rows, Keeps keeps) {
    items_.resize(rows);
    rows_.resize(rows);
    kept_before_.resize(rows + 1);
    Item* const __restrict to_items = items_.data();
    int* const __restrict to_rows = rows_.data();
    int* const __restrict kept_before = kept_before_.data();
    int64_t kept = 0;
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows; ++row) {
      const Item item = column(row, 0);
      kept_before[row] = static_cast<int>(kept);
      to_items[kept] = item;
      to_rows[kept] = static_cast<int>(row);
      kept += keeps(row, item);
    }
    kept_before[rows] = static_cast<int>(kept);
  }

  std::vector<Item> items_;
  std::vector<int> rows_;
  std::vector<int> kept_before_;
};

}  // namespace torch_ops::cpu
