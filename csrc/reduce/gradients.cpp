// Formulas are made of operators, so they are traced by torch.compile and repeat bit for bit.
#include "reduce/gradients.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/where.h>

#include <algorithm>

#include "op/autograd.h"
#include "torch_ops/reduce.h"

namespace torch_ops::gradients {

namespace {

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

// Where a list's sum overflows, its mean comes from items scaled down.
Tensor means_of_any_magnitude(const Tensor& values, const Context& in) {
  constexpr double kScale = 0x1p64;
  const auto mean_of = [&](const Tensor& items) {
    return mean(items, in.offsets, in.item_valid, in.skip_nan, false);
  };
  const Tensor means = mean_of(values);
  return at::where(means.isfinite(), means, mean_of(values / kScale) * kScale);
}

// Each item's deviation from its list's mean, times `scale` over the degrees of freedom. A scale of
// zero gives zero, even for a deviation that overflows or a list too short to have a variance.
Tensor scaled_deviations(const Tensor& scale, const Context& in) {
  const Tensor values = at_least_float32(in.values);
  const Tensor freedom = (in.counts(scale).to(scale.scalar_type()) - in.correction).clamp_min(0);
  const Tensor factors = in.spread(at::where(scale == 0, 0, scale / freedom));
  const Tensor skipped = in.skip_nan ? (factors == 0) | values.isnan() : factors == 0;
  return at::where(skipped, 0, (values - in.spread(means_of_any_magnitude(values, in))) * factors);
}

Tensor of_var(const Tensor& grad, const Context& in) {
  return scaled_deviations(2 * at_least_float32(grad), in);
}

Tensor of_std(const Tensor& grad, const Context& in) {
  const Tensor is_flat = (in.result == 0) | (grad == 0);
  return scaled_deviations(at::where(is_flat, 0, at_least_float32(grad) / in.result), in);
}

Tensor of_logsumexp(const Tensor& grad, const Context& in) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  // From the values, not the result: a rounded result would skew every share.
  Tensor values = at_least_float32(in.values);
  if (in.skip_nan) {
    values = values.masked_fill(values.isnan(), -kInfinity);
  }
  // As in torch, what stands beside an infinity has no share, though its softmax is NaN.
  const Tensor peaks = std::get<0>(max(values, in.offsets, in.item_valid, {}, false, false));
  const Tensor shares = softmax(values, in.offsets, in.item_valid, false)
                            .masked_fill(in.spread(peaks == kInfinity) & (values < kInfinity), 0);
  return in.masked(in.spread(grad) * shares);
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

// What a formula reads besides the gradient. One that reads any values refuses double backward.
enum Traits : uint8_t { kLinear = 0, kUsesValues = 1, kUsesResult = 2, kPerItem = 4 };

using Backward = Tensor (*)(const Tensor& grad, const Context& in);

Tensor evaluate(Backward backward, int traits, Tensor grad, const Saved& saved) {
  Context in{
      saved[0],        saved[1], saved[2], if_defined(saved[3]), saved.size, saved.options[0] != 0,
      saved.options[1]};
  if (!in.offsets.defined()) {
    in.offsets = at::arange(2, grad.options().dtype(at::kLong)) * in.size;
    if ((traits & kPerItem) == 0) {
      grad = grad.unsqueeze(0);
      in.result = in.result.defined() ? in.result.unsqueeze(0) : Tensor();
    }
  }
  return backward(grad, in);
}

struct Entry : Formula {
  Entry(const char* name, Backward backward, int traits)
      : Formula(name, std::bind_front(evaluate, backward, traits),
                (traits & (kUsesValues | kUsesResult)) != 0 ? Differentiable::kOnce
                                                            : Differentiable::kRepeatedly),
        traits(traits) {}

  int traits;
};

const Entry kFormulas[] = {
    {"sum", of_sum, kLinear},
    {"prod", of_prod, kUsesValues},
    {"mean", of_mean, kLinear},
    {"var", of_var, kUsesValues},
    {"std", of_std, kUsesValues | kUsesResult},
    {"logsumexp", of_logsumexp, kUsesValues},
    {"min", of_extreme<false>, kUsesValues | kUsesResult},
    {"max", of_extreme<true>, kUsesValues | kUsesResult},
    {"ptp", of_ptp, kUsesValues},
    {"softmax", of_softmax, kUsesResult | kPerItem},
    {"cumsum", of_cumsum<false>, kPerItem},
    {"reverse cumsum", of_cumsum<true>, kPerItem},
};

}  // namespace

Tensor attach(std::string_view name, const ReductionCall& call, const Tensor& result) {
  const Entry* const formula = std::find_if(std::begin(kFormulas), std::end(kFormulas),
                                            [&](const Entry& entry) { return entry.name == name; });
  TORCH_INTERNAL_ASSERT(formula != std::end(kFormulas), "no gradient formula is named ", name);
  const bool uses_values = (formula->traits & kUsesValues) != 0 || call.skip_nan;
  const bool uses_result = (formula->traits & kUsesResult) != 0;
  return attach_gradient(*formula, call.values, result,
                         {{uses_values ? call.values : Tensor(), uses_result ? result : Tensor(),
                           or_undefined(call.offsets), or_undefined(call.item_valid)},
                          call.values.sym_size(0),
                          {call.skip_nan ? 1.0 : 0.0, call.correction}});
}

}  // namespace torch_ops::gradients
