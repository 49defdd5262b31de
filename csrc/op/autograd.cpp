#include "op/autograd.h"

#include <ATen/TensorOperators.h>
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
  // `earlier` is the result, if that already is a function of another input.
  static Tensor forward(AutogradContext* context, const Tensor& /*input*/,
                        const OptionalTensor& earlier, Attachment attachment) {
    context->saved_data["passes_on"] = earlier.has_value();
    context->saved_data["formula"] = attachment.formula;
    context->saved_data["refuses"] = attachment.saved == nullptr;
    if (attachment.saved != nullptr) {
      context->save_for_backward(std::move(attachment.saved->tensors));
      context->saved_data["size"] = attachment.saved->size;
      context->saved_data["result_rows"] = attachment.saved->result_rows;
      context->saved_data["options"] = attachment.saved->options;
    }
    // Autograd would make a view of an input that is returned, and forbid changing it in place.
    return earlier.has_value() ? earlier->detach() : *attachment.result;
  }

  static variable_list backward(AutogradContext* context, const variable_list& grads) {
    auto& data = context->saved_data;
    const Formula& formula = *formulas().at(data["formula"].toStringRef());
    TORCH_CHECK_NOT_IMPLEMENTED(!data["refuses"].toBool(), "torch_ops::", formula.name,
                                ": double backward is not supported");
    Saved saved{context->get_saved_variables(), data["size"].toSymInt(),
                data["options"].toDoubleVector(), data["result_rows"].toSymInt()};
    const Tensor passed_on = data["passes_on"].toBool() ? grads[0] : Tensor();
    // Backward may run inside an autocast region, which must not change its dtypes.
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    if (formula.differentiable == Differentiable::kRepeatedly || !at::GradMode::is_enabled()) {
      return {formula.function(grads[0], saved), passed_on, Tensor()};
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
        result =
            result.add(apply(input, OptionalTensor(), Attachment{formula.name, &zero, nullptr}));
      }
    }
    return {result, passed_on, Tensor()};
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
  saved.result_rows = result.dim() > 0 ? result.sym_size(0) : 0;
  const OptionalTensor earlier = result.requires_grad() ? OptionalTensor(result) : std::nullopt;
  return Gradient::apply(input, earlier, Gradient::Attachment{formula.name, &result, &saved});
}

Tensor scatter_rows(const Tensor& rows, const Tensor& index, const SymInt& size) {
  c10::SymDimVector shape(rows.sym_sizes());
  shape[0] = size + 1;  // the last takes what is left out
  const Tensor last = index.new_ones({}) * size;
  const Tensor targets = index.where(index.ge(0).logical_and(index.lt(last)), last);
  return rows.new_zeros_symint(shape).index_put_({targets}, rows).narrow_symint(0, 0, size);
}

void refuse_gradient(const char* op, const char* name, const Tensor& tensor) {
  TORCH_CHECK(!tensor.defined() || !needs_gradient(tensor), "torch_ops::", op, ": ", name,
              " gets no gradient, but requires one; detach it");
}

}  // namespace torch_ops
