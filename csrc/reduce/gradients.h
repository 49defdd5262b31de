// The gradients of the operators that take `values`, `offsets` and `item_valid`.
#pragma once

#include <string_view>

#include "reduce/reduction_call.h"

namespace torch_ops::gradients {

// Returns `result`, now a function of the call's values, by the formula of that name.
Tensor attach(std::string_view name, const ReductionCall& call, const Tensor& result);

// The operator behind the formulas of min and max.
Tensor extreme_backward(const Tensor& grad, const Tensor& values, const Tensor& result,
                        const Tensor& offsets, const OptionalTensor& item_valid, bool largest,
                        bool skip_nan);

}  // namespace torch_ops::gradients
