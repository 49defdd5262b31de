#include "op/autograd.h"

#include <torch/csrc/autograd/custom_function.h>

#include <string_view>
#include <unordered_map>

namespace torch_ops {
namespace {

// Written only while the library loads.
std::unordered_map<std::string_view, const Formula*>& formulas() {
  static std::unordered_map<std::string_view, const Formula*> by_name;
  return by_name;
}

}  // namespace

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

// Outside the anonymous namespace, since its name is what `grad_fn` shows.
struct Gradient : torch::autograd::Function<Gradient> {
  static constexpr bool is_traceable = true;

  // Wrapped, so that autograd takes nothing in it for an input.
  struct Attachment {
    const char* formula;
    const Tensor* result;
    Saved* saved;  // null for a node that refuses the formula's own derivative
  };

  // Compiled autograd keys its graphs on strings, bools and lists, and makes a number an input.
  static Tensor forward(AutogradContext* context, const Tensor& /*input*/, Attachment attachment) {
    context->saved_data["formula"] = attachment.formula;
    context->saved_data["refuses"] = attachment.saved == nullptr;
    if (attachment.saved != nullptr) {
      context->save_for_backward(std::move(attachment.saved->tensors));
      context->saved_data["size"] = attachment.saved->size;
      context->saved_data["options"] = attachment.saved->options;
    }
    return *attachment.result;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    auto& data = context->saved_data;
    const Formula& formula = *formulas().at(data["formula"].toStringRef());
    TORCH_CHECK_NOT_IMPLEMENTED(!data["refuses"].toBool(), "torch_ops::", formula.name,
                                ": double backward is not supported");
    Saved saved{context->get_saved_variables(), data["size"].toSymInt(),
                data["options"].toDoubleVector()};
    // Backward may run inside an autocast region, which must not change its dtypes.
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    if (formula.differentiable == Differentiable::kRepeatedly || !at::GradMode::is_enabled()) {
      return {formula.function(grads[0], saved), Tensor()};
    }
    Tensor result;
    {
      const at::NoGradGuard no_grad;
      result = formula.function(grads[0], saved);
    }
    // A second derivative by way of any of the formula's inputs must run into the refusal.
    saved.tensors.push_back(grads[0]);
    for (const Tensor& input : saved.tensors) {
      if (input.defined() && input.requires_grad()) {
        const Tensor zero = result.new_zeros({});
        result = result.add(apply(input, Attachment{formula.name, &zero, nullptr}));
      }
    }
    return {result, Tensor()};
  }
};

Formula::Formula(const char* name, Function function, Differentiable differentiable)
    : name(name), function(std::move(function)), differentiable(differentiable) {
  const bool is_new = formulas().emplace(name, this).second;
  TORCH_INTERNAL_ASSERT(is_new, "two gradient formulas are named ", name);
}

bool needs_gradient(const Tensor& input) {
  // A forward-mode tangent counts too: autograd then refuses it, where skipping would drop it.
  return (input.requires_grad() && at::GradMode::is_enabled()) || input._fw_grad(0).defined();
}

Tensor attach_gradient(const Formula& formula, const Tensor& input, const Tensor& result,
                       Saved saved) {
  return Gradient::apply(input, Gradient::Attachment{formula.name, &result, &saved});
}

void refuse_gradient(const char* op, const char* name, const Tensor& tensor) {
  TORCH_CHECK(!tensor.defined() || !needs_gradient(tensor), "torch_ops::", op, ": ", name,
              " gets no gradient, but requires one; detach it");
}

}  // namespace torch_ops
