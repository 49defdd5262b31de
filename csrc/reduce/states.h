// Reducer states that the CPU's vector kernels produce too. Plain data, with no functions.
#pragma once

#include <cstdint>

namespace torch_ops {

template <class T>
struct Found {
  T value;
  int32_t found;
};

template <class T, class Position = int64_t>
struct Located {
  T value;
  Position position;  // -1 until there is an item
};

}  // namespace torch_ops
