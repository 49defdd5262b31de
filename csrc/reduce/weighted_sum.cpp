// The sum of products, without writing them.
#include "op/autograd.h"
#include "op/operator.h"
#include "reduce/run_reducer.h"
#include "torch_ops/lists.h"
#include "torch_ops/reduce.h"

namespace torch_ops {
namespace {

Tensor weighted_sum_kernel(const Tensor& values, const Tensor& weights, const Tensor& offsets,
                           const OptionalTensor& item_valid, bool check) {
  const OptionalTensor bounds = offsets;
  const ReductionCall call{values, bounds, item_valid, check};
  const Arguments args = call.arguments("weighted_sum");
  const at::ScalarType dtype = values.scalar_type();
  args.rank("values", values, 1);
  if (dtype != at::kFloat && dtype != at::kDouble) {
    args.require(false, "values must be float32 or float64, but is ", dtype_name(dtype));
  }
  args.rank("weights", weights, 1);
  args.dtype("weights", weights, dtype);
  args.length("weights", weights, values.sym_size(0), "item");
  Tensor out = call.empty_result(args, dtype);
  if (!args.is_meta()) {
    const Launcher run(args);
    const Tensor items = values.contiguous();
    const Tensor factors = weights.contiguous();
    const ReduceInput in{call.checked_lists(args, run), values_view(items), mask_view(item_valid),
                         false, factors.const_data_ptr()};
    find_reducer("sum")->reducer.run(run, in, {out.mutable_data_ptr()});
  }
  return out;
}

// For either factor, from the other one. A missing or unused item gets 0, even beside a NaN.
Tensor factor_backward(const Tensor& grad, const Saved& saved) {
  const auto spread = [&](const Tensor& per_list) {
    return broadcast(per_list, saved[1], saved[0].sym_size(0), if_defined(saved[2]), false);
  };
  const Tensor counts = spread(grad.new_ones_symint(grad.sym_sizes(), at::kBool));
  return spread(grad).mul(saved[0].where(counts, 0));
}
const Formula kFactorGradient("weighted_sum", factor_backward);

Tensor weighted_sum_autograd(const Tensor& values, const Tensor& weights, const Tensor& offsets,
                             const OptionalTensor& item_valid, bool check) {
  Tensor out =
      below_autograd([&] { return weighted_sum(values, weights, offsets, item_valid, check); });
  for (const auto& [factor, other] : {std::tie(values, weights), std::tie(weights, values)}) {
    if (needs_gradient(factor)) {
      out = attach_gradient(kFactorGradient, factor, out,
                            {{other, offsets, or_undefined(item_valid)}});
    }
  }
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  define<weighted_sum_kernel, weighted_sum_autograd>(
      library,
      "weighted_sum(Tensor values, Tensor weights, Tensor offsets, Tensor? item_valid=None, *, "
      "bool check=True) -> Tensor");
}

Tensor weighted_sum(const Tensor& values, const Tensor& weights, const Tensor& offsets,
                    const OptionalTensor& item_valid, bool check) {
  return dispatch<weighted_sum_kernel>("weighted_sum", "", values, weights, offsets, item_valid,
                                       check);
}

}  // namespace torch_ops
