// The gradient of picking rows that may repeat.
#pragma once

#include "torch_ops/lists.h"
#include "torch_ops/reduce.h"

namespace torch_ops {

// Row r of the result is the sum of the `rows` whose entry of the 1-D `index` is r. They are
// grouped by a sort: no atomics, and no slowdown when one entry is popular.
inline at::Tensor sum_by_index(const at::Tensor& rows, const at::Tensor& index,
                               const c10::SymInt& size) {
  const auto [order, groups] = group_index(index, size);
  return sum(std::get<0>(take(rows, order, false)), groups, {}, false, false);
}

}  // namespace torch_ops
