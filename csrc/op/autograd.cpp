#include "op/autograd.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/ones_like.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/dynamo/compiled_autograd.h>

#include <algorithm>
#include <mutex>
#include <string_view>
#include <unordered_map>

namespace torch_ops {
namespace {

namespace compiled = torch::dynamo::autograd;
using torch::autograd::Node;
using torch::autograd::SavedVariable;
using torch::autograd::variable_list;

// Written only while the library loads.
std::unordered_map<std::string_view, const Formula*>& formulas() {
  static std::unordered_map<std::string_view, const Formula*> by_name;
  return by_name;
}

// With `passes_on`, the gradient itself comes last, for the inputs that were attached earlier.
variable_list gradients_by(const Formula& formula, const Tensor& grad, const Saved& saved,
                           bool passes_on) {
  // Backward may run inside an autocast region, which must not change its dtypes.
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  variable_list results = formula.function(grad, saved);
  if (passes_on) {
    results.push_back(grad);
  }
  return results;
}

// As ATen's own operators do, and unlike torch::autograd::Function, which torch.func refuses.
class Gradient : public Node {
 public:
  Gradient(const Formula& formula, bool passes_on) : formula_(formula), passes_on_(passes_on) {}

  std::string name() const override { return c10::str("torch_ops::", formula_.name, " backward"); }

  void save(Saved saved, const Tensor& result) {
    for (const Tensor& tensor : saved.tensors) {
      tensors_.emplace_back(tensor, tensor.is_same(result));
    }
    saved.tensors.clear();
    rest_ = std::move(saved);
  }

  void release_variables() override {
    const std::scoped_lock lock(mutex_);
    for (SavedVariable& tensor : tensors_) {
      tensor.reset_data();
    }
  }

  variable_list apply(variable_list&& grads) override {
    variable_list results(num_outputs());
    if (!grads[0].defined()) {
      return results;
    }
    if (!task_should_compute_output({{0, num_outputs() - (passes_on_ ? 1 : 0)}})) {
      results.back() = passes_on_ ? grads[0] : Tensor();
      return results;
    }
    return gradients_by(formula_, grads[0], unpacked(), passes_on_);
  }

  // Compiled autograd keys its graphs on these, and makes inputs of the tensors and sizes.
  void compiled_args(compiled::CompiledNodeArgs& args) const override {
    args.collect(std::string(formula_.name));
    args.collect(passes_on_);
    args.collect(tensors_, true);
    args.collect(rest_.size);
    args.collect(rest_.result_rows);
    args.collect(rest_.options);
  }

  variable_list apply_with_saved(const variable_list& grads,
                                 compiled::SwapSavedVariables& swap) override {
    swap.before(tensors_);
    swap.before(rest_.size);
    swap.before(rest_.result_rows);
    const Saved saved = unpacked();
    const std::vector<c10::IValue> args{formula_.name,
                                        passes_on_,
                                        compiled::IValuePacker<variable_list>::pack(saved.tensors),
                                        saved.size,
                                        saved.result_rows,
                                        saved.options};
    const std::vector<at::TypePtr> schema{args[0].type(),        args[1].type(),
                                          args[2].type(),        at::SymIntType::get(),
                                          at::SymIntType::get(), args[5].type()};
    const auto& python = compiled::getPyCompilerInterface();
    const std::string function = python->bind_function(swap.get_py_compiler(), "torch_ops_gradient",
                                                       apply_packed, schema, true, true);
    variable_list results = python->call_function(
        swap.get_py_compiler(), "apply_functional", function, grads, args,
        compiled::IValuePacker<std::vector<std::optional<torch::autograd::InputMetadata>>>::pack(
            compiled::get_input_metadata(next_edges())));
    swap.after(tensors_);
    swap.after(rest_.size);
    swap.after(rest_.result_rows);
    return results;
  }

 private:
  static variable_list apply_packed(const variable_list& grads,
                                    const std::vector<c10::IValue>& args) {
    const Saved saved{compiled::IValuePacker<variable_list>::unpack(args[2]), args[3].toSymInt(),
                      args[5].toDoubleVector(), args[4].toSymInt()};
    return gradients_by(*formulas().at(args[0].toStringRef()), grads[0], saved, args[1].toBool());
  }

  Saved unpacked() {
    const std::scoped_lock lock(mutex_);
    Saved saved = rest_;
    for (const SavedVariable& tensor : tensors_) {
      saved.tensors.push_back(tensor.unpack(getptr()));
    }
    return saved;
  }

  const Formula& formula_;
  const bool passes_on_;
  std::vector<SavedVariable> tensors_;
  Saved rest_;
};

// Releases of torch differ in how they own a node, and the later ones announce each new one.
template <class Owner = decltype(torch::autograd::Edge::function)>
Owner new_gradient(const Formula& formula, bool passes_on) {
  if constexpr (std::is_same_v<Owner, std::shared_ptr<Node>>) {
    const auto free = [](auto* node) { deleteNode(node); };
    return Owner(new Gradient(formula, passes_on), free);
  } else {
    using Made = std::conditional_t<sizeof(Owner) != 0, Gradient, void>;
    return c10::make_intrusive<Made>(formula, passes_on);
  }
}

template <class Owner>
void announce([[maybe_unused]] const Owner& node) {
  if constexpr (requires { fire_node_creation_hooks(node); }) {
    fire_node_creation_hooks(node);
  }
}

Tensor tangent_of(const Tensor& tensor) { return tensor.defined() ? tensor._fw_grad(0) : Tensor(); }

bool has_tangent(const Tensor& tensor) { return tangent_of(tensor).defined(); }

bool records_gradient(const Tensor& tensor) {
  return tensor.defined() && tensor.requires_grad() && at::GradMode::is_enabled();
}

// A gradient is linear in `grad`, so its own gradient by that is the forward derivative.
Tensor tangent_by(const Formula& formula, at::TensorList inputs, const Tensor& result,
                  Saved saved) {
  // Under torch.func, a transform further out may record what this level does not.
  bool is_recorded = at::GradMode::is_enabled() && is_transformed();
  for (Tensor& tensor : saved.tensors) {
    tensor = has_tangent(tensor) ? tensor._fw_primal(0) : tensor;
    is_recorded = is_recorded || records_gradient(tensor);
  }
  for (const Tensor& input : inputs) {
    is_recorded = is_recorded || records_gradient(tangent_of(input));
  }
  const at::AutoGradMode recording(true);
  const Tensor probe = at::ones_like(result).requires_grad_();
  const variable_list gradients = gradients_by(formula, probe, saved, false);
  variable_list outputs;
  variable_list tangents;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (has_tangent(inputs[i])) {
      tangents.push_back(tangent_of(inputs[i]));
      outputs.push_back(gradients[i].to(tangents.back().scalar_type()));
    }
  }
  return torch::autograd::grad(outputs, {probe}, tangents, is_recorded, is_recorded)[0];
}

}  // namespace

Formula::Formula(const char* name, JointFunction function)
    : name(name), function(std::move(function)) {
  const bool is_new = formulas().emplace(name, this).second;
  TORCH_INTERNAL_ASSERT(is_new, "two gradient formulas are named ", name);
}

Formula::Formula(const char* name, Function function)
    : Formula(name, [one = std::move(function)](const Tensor& grad, const Saved& saved) {
        return variable_list{one(grad, saved)};
      }) {}

bool needs_gradient(const Tensor& input) { return records_gradient(input) || has_tangent(input); }

Tensor attach_gradient(const Formula& formula, at::TensorList inputs, const Tensor& result,
                       Saved saved) {
  saved.result_rows = result.dim() > 0 ? result.sym_size(0) : 0;
  const bool is_forward = std::ranges::any_of(inputs, has_tangent);
  // A tensor takes a tangent only once.
  const Tensor earlier_tangent = is_forward ? tangent_of(result) : Tensor();
  Tensor out = earlier_tangent.defined() ? result._fw_primal(0).clone() : result;
  decltype(new_gradient(formula, false)) node;
  if (std::ranges::any_of(inputs, records_gradient)) {
    node = new_gradient(formula, out.requires_grad());
    node->set_next_edges(out.requires_grad() ? torch::autograd::collect_next_edges(inputs, out)
                                             : torch::autograd::collect_next_edges(inputs));
    torch::autograd::set_history(out, node);
  }
  if (is_forward) {
    const Tensor own = tangent_by(formula, inputs, out, saved);
    out._set_fw_grad(earlier_tangent.defined() ? earlier_tangent + own : own, 0, false);
  }
  if (node) {  // only now, since a result is saved with its tangent
    static_cast<Gradient&>(*node).save(std::move(saved), out);
    announce(node);
  }
  return out;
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
