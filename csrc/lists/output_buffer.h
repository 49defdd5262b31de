// Outputs that a caller may have allocated.
#pragma once

#include "op/arguments.h"

namespace torch_ops {

// `buffer`, checked to be writable and to hold `needed` int64 entries; or a new tensor of that size
// if `buffer` is undefined. Undefined `inputs` are ignored.
Tensor output_buffer(const Arguments& args, Name name, const Tensor& buffer, const SymInt& needed,
                     std::initializer_list<const Tensor*> inputs);

}  // namespace torch_ops
