// What the rows of a tile add to a sum of floats.
#pragma once

#include <type_traits>

#include "schedules/reduction.h"

namespace torch_ops::cpu {

// Each of the `rows` items times its weight, or 0 if it is skipped. The first is item `first_item`
// of the input. Each step is a loop of its own, which the compiler vectorizes.
template <class Item>
void write_terms(const Item* items, int64_t stride, int rows, const ReduceInput& in,
                 int64_t first_item, Item* __restrict terms) {
  using Bits = std::conditional_t<sizeof(Item) == 4, uint32_t, uint64_t>;
  const auto kept_if = [](bool keeps, Item item) {
    return bit_cast<Item>(bit_cast<Bits>(item) & (Bits{0} - keeps));
  };
  if (in.weights != nullptr) {
    const Item* const weights = static_cast<const Item*>(in.weights) + first_item;
    for (int64_t row = 0; row < rows; ++row) {
      terms[row] = items[row] * weights[row];
    }
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      terms[row] = items[row * stride];
    }
  }
  if (const MaskView valid = in.valid; valid.exists()) {
    const uint8_t* const flags = valid.data + first_item * valid.stride;
    for (int64_t row = 0; row < rows; ++row) {
      terms[row] = kept_if(flags[row * valid.stride] != 0, terms[row]);
    }
  }
  if (in.skip_nan) {
    for (int64_t row = 0; row < rows; ++row) {
      terms[row] = kept_if(!is_nan(terms[row]), terms[row]);
    }
  }
}

}  // namespace torch_ops::cpu
