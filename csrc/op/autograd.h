// Gradients for operators with one differentiable input and one differentiable result.
#pragma once

#include <ATen/core/LegacyTypeDispatch.h>

#include <functional>
#include <vector>

#include "op/arguments.h"

namespace torch_ops {

using Saved = std::vector<Tensor>;

struct Backward {
  // Tensors go here, never into the formula's captures, so that autograd sees in-place changes to
  // them and frees them. The result may be among them; an absent one is an undefined tensor.
  Saved saved;
  std::function<Tensor(const Tensor& grad, const Saved& saved)> formula;

  // The operator's name, if it refuses double backward. Otherwise the formula is differentiated.
  const char* differentiable_once = nullptr;
};

bool needs_gradient(const Tensor& input);

// Returns `result`, now a function of `input`.
Tensor attach_gradient(const Tensor& input, const Tensor& result, Backward backward);

// Evaluates `call` as a kernel would: below autograd.
template <class Call>
auto below_autograd(Call&& call) {
  const at::AutoDispatchBelowADInplaceOrView guard;
  return call();
}

inline Tensor or_undefined(const OptionalTensor& tensor) { return tensor.value_or(Tensor()); }

inline OptionalTensor if_defined(const Tensor& tensor) {
  return tensor.defined() ? OptionalTensor(tensor) : std::nullopt;
}

// For a tensor that an operator treats as a constant, and would silently give no gradient.
void refuse_gradient(const char* op, const char* name, const Tensor& tensor);

}  // namespace torch_ops
