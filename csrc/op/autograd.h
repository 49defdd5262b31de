// Gradients, each of one result with respect to some of its inputs.
#pragma once

#include <ATen/core/LegacyTypeDispatch.h>

#include <functional>
#include <vector>

#include "op/arguments.h"

namespace torch_ops {

// All that a formula knows of its call. It is plain data, so that autograd sees in-place changes to
// the tensors and frees them, and compiled autograd can tell two calls apart.
struct Saved {
  std::vector<Tensor> tensors;    // the result may be among them; an absent one is undefined
  SymInt size = 0;                // stays symbolic when compiled
  std::vector<double> options{};  // a compiled graph holds for these values only

  // Set by attach_gradient. Tracing cannot take a size that depends on data from the gradient.
  SymInt result_rows = 0;

  const Tensor& operator[](size_t i) const { return tensors[i]; }
};

// A gradient, made of other operators so that it can be traced, and differentiated in its turn: by
// the saved tensors for second derivatives, and by `grad` for forward mode. Formulas live at
// namespace scope, and a graph refers to one by its name, which must be unique: usually the
// operator's.
struct Formula {
  using Function = std::function<Tensor(const Tensor& grad, const Saved& saved)>;
  // For several inputs whose gradients come from one computation.
  using JointFunction = std::function<std::vector<Tensor>(const Tensor& grad, const Saved& saved)>;

  Formula(const char* name, Function function);
  Formula(const char* name, JointFunction function);
  Formula(const Formula&) = delete;
  Formula& operator=(const Formula&) = delete;

  const char* const name;
  const JointFunction function;
};

// In either mode of differentiation, at the current level of torch.func.
bool needs_gradient(const Tensor& input);

// Whether some level of torch.func is at work, and so may differentiate what is computed here.
inline bool is_transformed() {
  return c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::FuncTorchDynamicLayerFrontMode);
}

// Returns `result`, now also a function of the inputs.
Tensor attach_gradient(const Formula& formula, at::TensorList inputs, const Tensor& result,
                       Saved saved);

// `size` rows of zeros, but for row `index[i]`, which is `rows[i]`: the gradient of picking rows
// that do not repeat. Entries out of range are left out.
Tensor scatter_rows(const Tensor& rows, const Tensor& index, const SymInt& size);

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
