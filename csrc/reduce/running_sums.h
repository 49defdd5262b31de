// Running sums within lists. Each device has a schedule for them, on the tiles of
// schedules/tiling.h, in which the order of additions follows from the offsets alone.
#pragma once

#include <type_traits>

#include "core/views.h"

namespace torch_ops {

// Item is float, double or uint64_t.
template <class Item>
struct RunningSums {
  using Sum = std::conditional_t<std::is_same_v<Item, float>, double, Item>;

  Lists lists;
  Rows<Item> values;
  int64_t columns;
  MaskView valid;
  bool reverse;
  Item* out;  // contiguous, with 0 for an item that is missing or in no list
};

namespace cpu {

template <class Item>
void running_sums(const RunningSums<Item>& sums);

}  // namespace cpu

namespace cuda {

template <class Item>
void running_sums(const RunningSums<Item>& sums);

}  // namespace cuda
}  // namespace torch_ops
