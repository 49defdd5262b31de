#include "op/autograd.h"

#include <torch/csrc/autograd/custom_function.h>

namespace torch_ops {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Outside the anonymous namespace, since its name is what `grad_fn` shows.
struct Gradient : torch::autograd::Function<Gradient> {
  struct Formula : torch::CustomClassHolder {
    Backward backward;
  };

  // Wrapped, so that autograd takes neither for an input.
  struct Attachment {
    const Tensor* result;
    Backward* backward;
  };

  static Tensor forward(AutogradContext* context, const Tensor& /*input*/, Attachment attachment) {
    auto formula = c10::make_intrusive<Formula>();
    context->save_for_backward(std::exchange(attachment.backward->saved, {}));
    formula->backward = std::move(*attachment.backward);
    context->saved_data["formula"] = c10::IValue::make_capsule(formula);
    return *attachment.result;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    const auto capsule = context->saved_data["formula"].toCapsule();
    const Backward& backward = static_cast<const Formula&>(*capsule).backward;
    Saved saved = context->get_saved_variables();
    if (backward.differentiable_once == nullptr || !at::GradMode::is_enabled()) {
      return {backward.formula(grads[0], saved), Tensor()};
    }
    Tensor result;
    {
      const at::NoGradGuard no_grad;
      result = backward.formula(grads[0], saved);
    }
    // A second derivative by way of any of the formula's inputs must run into the refusal.
    const auto refuse = [op = backward.differentiable_once](const Tensor&, const Saved&) -> Tensor {
      TORCH_CHECK_NOT_IMPLEMENTED(false, "torch_ops::", op, ": double backward is not supported");
    };
    saved.push_back(grads[0]);
    Tensor refused = result;
    for (const Tensor& input : saved) {
      if (input.defined() && input.requires_grad()) {
        refused = refused.add(attach_gradient(input, result.new_zeros({}), {{}, refuse}));
      }
    }
    return {refused, Tensor()};
  }
};

bool needs_gradient(const Tensor& input) {
  // A forward-mode tangent counts too: autograd then refuses it, where skipping would drop it.
  return (input.requires_grad() && at::GradMode::is_enabled()) || input._fw_grad(0).defined();
}

Tensor attach_gradient(const Tensor& input, const Tensor& result, Backward backward) {
  return Gradient::apply(input, Gradient::Attachment{&result, &backward});
}

void refuse_gradient(const char* op, const char* name, const Tensor& tensor) {
  TORCH_CHECK(!tensor.defined() || !needs_gradient(tensor), "torch_ops::", op, ": ", name,
              " gets no gradient, but requires one; detach it");
}

}  // namespace torch_ops
