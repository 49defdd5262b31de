// Grouping by small integers.
#pragma once

#include "op/launcher.h"

namespace torch_ops {

// Both contiguous 1-D tensors, in the stable order of `keys`, which lie in [0, largest]. They have
// one dtype, int32 or int64.
std::tuple<Tensor, Tensor> sort_by_key(const Launcher& run, const Tensor& keys, int64_t largest,
                                       const Tensor& carried);

}  // namespace torch_ops
