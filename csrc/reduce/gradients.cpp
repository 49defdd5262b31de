// Formulas are made of operators, so they are traced by torch.compile and repeat bit for bit.
#include "reduce/gradients.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/where.h>

#include "op/autograd.h"
#include "torch_ops/reduce.h"

namespace torch_ops::gradients {

struct Context {
  Tensor values;
  Tensor result;
  Tensor offsets;
  OptionalTensor item_valid;
  SymInt size;
  bool skip_nan;
  double correction;

  Tensor spread(const Tensor& per_list) const {
    return broadcast(per_list, offsets, size, item_valid, false);
  }

  // Zero at every cell that the forward pass skipped. It selects, so a NaN there cannot leak.
  Tensor masked(const Tensor& per_item) const {
    const Tensor every_list = offsets.new_ones_symint({lists()}, at::kBool);
    const Tensor present = as_column(spread(every_list), per_item);
    return at::where(skip_nan ? present & ~values.isnan() : present, per_item, 0);
  }

  // How many items each cell of `per_list` stands for.
  Tensor counts(const Tensor& per_list) const {
    if (skip_nan) {
      return count(values, offsets, item_valid, true, false);
    }
    if (item_valid.has_value()) {
      return as_column(sum(*item_valid, offsets, {}, false, false), per_list);
    }
    const Tensor wide = offsets.to(at::kLong);
    return as_column(wide.narrow_symint(0, 1, lists()) - wide.narrow_symint(0, 0, lists()),
                     per_list);
  }

  SymInt lists() const { return offsets.sym_size(0) - 1; }

  static Tensor as_column(Tensor vector, const Tensor& like) {
    while (vector.dim() < like.dim()) {
      vector = vector.unsqueeze(-1);
    }
    return vector;
  }
};

namespace {

Tensor of_sum(const Tensor& grad, const Context& in) {
  const Tensor spread = in.spread(grad);
  return in.skip_nan ? at::where(in.values.isnan(), 0, spread) : spread;
}

Tensor of_mean(const Tensor& grad, const Context& in) {
  return of_sum((at_least_float32(grad) / in.counts(grad).clamp_min(1)).to(grad.scalar_type()), in);
}

// The product of the other items. With one zero in a list only that item matters; with more, none.
Tensor of_prod(const Tensor& grad, const Context& in) {
  const Tensor is_zero = in.values == 0;
  const Tensor factors = at::where(is_zero, 1, at_least_float32(in.values));
  const Tensor product = in.spread(prod(factors, in.offsets, in.item_valid, in.skip_nan, false));
  const Tensor zeros = in.spread(sum(is_zero, in.offsets, in.item_valid, false, false));
  const Tensor others = at::where(zeros == is_zero, product / factors, 0);
  return in.masked(in.spread(grad) * others.conj());
}

// Each item's deviation from its list's mean, times `scale` over the degrees of freedom.
Tensor scaled_deviations(const Tensor& scale, const Context& in) {
  const Tensor values = at_least_float32(in.values);
  const Tensor means = mean(values, in.offsets, in.item_valid, in.skip_nan, false);
  const Tensor freedom = (in.counts(scale).to(scale.scalar_type()) - in.correction).clamp_min(0);
  return in.masked((values - in.spread(means)) * in.spread(scale / freedom));
}

Tensor of_var(const Tensor& grad, const Context& in) {
  return scaled_deviations(2 * at_least_float32(grad), in);
}

Tensor of_std(const Tensor& grad, const Context& in) {
  return scaled_deviations(at::where(in.result == 0, 0, at_least_float32(grad) / in.result), in);
}

Tensor of_logsumexp(const Tensor& grad, const Context& in) {
  // From the values, not the result: a rounded result would skew every share.
  Tensor values = at_least_float32(in.values);
  if (in.skip_nan) {
    values = values.masked_fill(values.isnan(), -std::numeric_limits<double>::infinity());
  }
  return in.masked(in.spread(grad) * softmax(values, in.offsets, in.item_valid, false));
}

template <bool kLargest>
Tensor shared_by_extremes(const Tensor& grad, const Tensor& extremes, const Context& in) {
  TORCH_CHECK_NOT_IMPLEMENTED(!grad.is_complex(), "torch_ops::", kLargest ? "max" : "min",
                              ": complex values have no gradient");
  return extreme_backward(grad, in.values, extremes, in.offsets, in.item_valid, kLargest,
                          in.skip_nan);
}

template <bool kLargest>
Tensor of_extreme(const Tensor& grad, const Context& in) {
  return shared_by_extremes<kLargest>(grad, in.result, in);
}

Tensor of_ptp(const Tensor& grad, const Context& in) {
  const Tensor high =
      std::get<0>(max(in.values, in.offsets, in.item_valid, {}, in.skip_nan, false));
  const Tensor low = std::get<0>(min(in.values, in.offsets, in.item_valid, {}, in.skip_nan, false));
  return shared_by_extremes<true>(grad, high, in) - shared_by_extremes<false>(grad, low, in);
}

Tensor of_softmax(const Tensor& grad, const Context& in) {
  const Tensor weighted = at_least_float32(grad) * in.result;
  const Tensor totals = sum(weighted, in.offsets, in.item_valid, false, false);
  return in.masked(weighted - in.result * in.spread(totals));
}

template <bool kReverse>
Tensor of_cumsum(const Tensor& grad, const Context& in) {
  return cumsum(grad, in.offsets, in.item_valid, !kReverse, false);
}

}  // namespace

const Rule kSum{of_sum, Rule::kLinear};
const Rule kProd{of_prod, Rule::kUsesValues};
const Rule kMean{of_mean, Rule::kLinear};
const Rule kVar{of_var, Rule::kUsesValues};
const Rule kStd{of_std, Rule::kUsesValues | Rule::kUsesResult};
const Rule kLogSumExp{of_logsumexp, Rule::kUsesValues};
const Rule kMin{of_extreme<false>, Rule::kUsesValues | Rule::kUsesResult};
const Rule kMax{of_extreme<true>, Rule::kUsesValues | Rule::kUsesResult};
const Rule kPeakToPeak{of_ptp, Rule::kUsesValues};
const Rule kSoftmax{of_softmax, Rule::kUsesResult | Rule::kPerItem};
const Rule kCumsum{of_cumsum<false>, Rule::kPerItem};
const Rule kReverseCumsum{of_cumsum<true>, Rule::kPerItem};

Tensor attach(const char* op, const Rule& rule, const ReductionCall& call, const Tensor& result) {
  const bool uses_values = (rule.traits & Rule::kUsesValues) != 0;
  const bool uses_result = (rule.traits & Rule::kUsesResult) != 0;
  const auto formula = [&rule, size = call.values.sym_size(0), dtype = call.values.scalar_type(),
                        skip_nan = call.skip_nan,
                        correction = call.correction](Tensor grad, const Saved& saved) {
    Context context{saved[0], saved[1], saved[2], if_defined(saved[3]), size, skip_nan, correction};
    if (!context.offsets.defined()) {
      context.offsets = at::arange(2, grad.options().dtype(at::kLong)) * size;
      if ((rule.traits & Rule::kPerItem) == 0) {
        grad = grad.unsqueeze(0);
        context.result = context.result.defined() ? context.result.unsqueeze(0) : Tensor();
      }
    }
    // Backward may run inside an autocast region, which must not change its dtypes.
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    return rule.formula(grad, context).to(dtype);
  };
  Saved saved{uses_values || call.skip_nan ? call.values : Tensor(),
              uses_result ? result : Tensor(), or_undefined(call.offsets),
              or_undefined(call.item_valid)};
  return attach_gradient(call.values, result,
                         {std::move(saved), formula, uses_values || uses_result ? op : nullptr});
}

}  // namespace torch_ops::gradients
