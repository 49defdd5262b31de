// Running a kernel that torch.compile has generated for a chain of operators.
#pragma once

#include <string_view>

#include "torch_ops/api.h"

namespace torch_ops {

// `kernel` describes its inputs and results, and holds its machine code, so it must be trusted as
// any code is. `inputs` begin with the offsets of its lists, and `sizes` with their item count.
TORCH_OPS_API std::vector<at::Tensor> fused(std::string_view kernel, at::TensorList inputs,
                                            c10::SymIntArrayRef sizes);

}  // namespace torch_ops
