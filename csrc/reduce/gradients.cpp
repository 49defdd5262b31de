// Formulas are made of operators, so they are traced by torch.compile and repeat bit for bit.
#include "reduce/gradients.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/where.h>

#include <algorithm>

#include "op/autograd.h"
#include "torch_ops/lists.h"
#include "torch_ops/reduce.h"

namespace torch_ops::gradients {

namespace {

// A group is what one result was made from: a list, or across lists the items at one position.
struct Context {
  using Reducer = Tensor (*)(const Tensor&, const OptionalTensor&, const OptionalTensor&, bool,
                             bool);

  Tensor values;
  Tensor result;
  Tensor offsets;
  OptionalTensor item_valid;
  SymInt size;
  SymInt groups;
  bool skip_nan;
  double correction;
  Tensor positions{};  // across lists only: of each item, or -1 if it takes no part
  Tensor counted{};    // only if the gradient is differentiated: the cells that take part

  bool is_across() const { return positions.defined(); }

  // If not, a formula may take a shortcut that has the right value but not the right derivative.
  bool is_differentiated() const { return counted.defined(); }

  // The same values. No derivative passes through a skipped cell, where it could be NaN.
  Tensor sealed(const Tensor& per_item) const {
    return is_differentiated() && !c10::isIntegralType(per_item.scalar_type(), true)
               ? at::where(counted, per_item, per_item.detach())
               : per_item;
  }

  Tensor spread(const Tensor& per_group) const {
    return sealed(is_across() ? std::get<0>(take(per_group, positions, false))
                              : broadcast(per_group, offsets, size, item_valid, false));
  }

  // `along` is the function of that name.
  Tensor reduce(const char* name, Reducer along, const Tensor& items, bool skips_nan) const {
    return is_across() ? across(name, items, skips_nan)
                       : along(items, offsets, item_valid, skips_nan, false);
  }

  Tensor sums(const Tensor& items) const { return reduce("sum", sum, items, false); }

  Tensor extremes(bool largest, const Tensor& items) const {
    if (is_across()) {
      return across(largest ? "max" : "min", items, skip_nan);
    }
    return std::get<0>((largest ? max : min)(items, offsets, item_valid, {}, skip_nan, false));
  }

  // False at every cell that the forward pass skipped.
  Tensor takes_part(const Tensor& like) const {
    const Tensor every_group = offsets.new_ones_symint({groups}, at::kBool);
    const Tensor present = as_column(spread(every_group), like);
    return skip_nan ? present & ~values.isnan() : present;
  }

  // Zero at those cells. It selects, so a NaN there cannot leak.
  Tensor masked(const Tensor& per_item) const {
    return at::where(takes_part(per_item), per_item, 0);
  }

  // How many items each cell of `per_group` stands for.
  Tensor counts(const Tensor& per_group) const {
    if (skip_nan) {
      return reduce("count", count, values, true);
    }
    if (is_across() || item_valid.has_value()) {
      const Tensor any_items = is_across() ? positions : *item_valid;
      return as_column(reduce("count", count, any_items, false), per_group);
    }
    const Tensor wide = offsets.to(at::kLong);
    return as_column(wide.narrow_symint(0, 1, groups) - wide.narrow_symint(0, 0, groups),
                     per_group);
  }

  static Tensor as_column(Tensor vector, const Tensor& like) {
    while (vector.dim() < like.dim()) {
      vector = vector.unsqueeze(-1);
    }
    return vector;
  }

 private:
  Tensor across(const char* name, const Tensor& items, bool skips_nan) const {
    return std::get<0>(
        reduce_across(items, offsets, groups, name, item_valid, {}, 1, skips_nan, false));
  }
};

Tensor of_sum(const Tensor& grad, const Context& in) {
  const Tensor spread = in.spread(grad);
  return in.skip_nan ? at::where(in.values.isnan(), 0, spread) : spread;
}

Tensor of_mean(const Tensor& grad, const Context& in) {
  return of_sum((at_least_float32(grad) / in.counts(grad).clamp_min(1)).to(grad.scalar_type()), in);
}

// The product of the other items. With one zero in a group only that item matters; with more, none.
Tensor of_prod(const Tensor& grad, const Context& in) {
  const Tensor is_zero = in.values == 0;
  const Tensor factors = at::where(is_zero, 1, at_least_float32(in.values));
  const Tensor product = in.spread(in.reduce("prod", prod, factors, in.skip_nan));
  const Tensor zeros = in.spread(in.sums(is_zero));
  Tensor others = at::where(zeros == is_zero, product / factors, 0);
  if (in.is_differentiated()) {  // one other zero is a factor whose own derivative is 1
    const Tensor own_zero = at::where(is_zero, at_least_float32(in.values), 0);
    const Tensor other_zero = in.spread(in.sums(own_zero)) - own_zero;
    const Tensor has_one = zeros - is_zero.to(at::kLong) == 1;
    others = others + at::where(has_one, product / factors, 0) * other_zero;
  }
  return in.masked(in.spread(grad) * others.conj());
}

// Where a group's sum overflows, its mean comes from items scaled down.
Tensor means_of_any_magnitude(const Tensor& values, const Context& in) {
  constexpr double kScale = 0x1p64;
  const auto mean_of = [&](const Tensor& items) {
    return in.reduce("mean", mean, items, in.skip_nan);
  };
  const Tensor means = mean_of(values);
  return at::where(means.isfinite(), means, mean_of(values / kScale) * kScale);
}

// Each item's deviation from its group's mean, times `scale` over the degrees of freedom. A scale
// of zero gives zero, even for a deviation that overflows or a group too small to have a variance.
Tensor scaled_deviations(const Tensor& scale, const Context& in) {
  const Tensor values = at_least_float32(in.values);
  const Tensor freedom = (in.counts(scale).to(scale.scalar_type()) - in.correction).clamp_min(0);
  const Tensor deviations = values - in.spread(means_of_any_magnitude(values, in));
  if (in.is_differentiated()) {  // a scale of zero must then stay a factor
    const Tensor factors = in.spread(scale / at::where((scale == 0) & (freedom == 0), 1, freedom));
    const Tensor skipped = ~in.counted | ((factors == 0) & ~deviations.isfinite());
    return at::where(skipped, 0, deviations) * at::where(skipped, 0, factors);
  }
  const Tensor factors = in.spread(at::where(scale == 0, 0, scale / freedom));
  const Tensor skipped = in.skip_nan ? (factors == 0) | values.isnan() : factors == 0;
  return at::where(skipped, 0, deviations * factors);
}

Tensor of_var(const Tensor& grad, const Context& in) {
  return scaled_deviations(2 * at_least_float32(grad), in);
}

Tensor of_std(const Tensor& grad, const Context& in) {
  if (in.is_differentiated()) {
    const Tensor is_flat = (in.result == 0) | ((grad == 0) & ~in.result.isfinite());
    const Tensor scale = at_least_float32(grad) / at::where(is_flat, 1, in.result);
    return scaled_deviations(at::where(is_flat, 0, scale), in);
  }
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
  const Tensor peaks = in.spread(in.extremes(true, values.detach()));
  Tensor shares;
  if (in.is_across()) {
    const Tensor weights = (values - peaks).exp();
    shares = weights / in.spread(in.sums(weights));
  } else {
    shares = softmax(values, in.offsets, in.item_valid, false);
  }
  // As in torch, what stands beside an infinity has no share, though its softmax is NaN.
  return in.masked(in.spread(grad) *
                   shares.masked_fill((peaks == kInfinity) & (values < kInfinity), 0));
}

template <bool kLargest>
Tensor shared_by_extremes(const Tensor& grad, const Tensor& extremes, const Context& in) {
  TORCH_CHECK_NOT_IMPLEMENTED(!grad.is_complex(), "torch_ops::", kLargest ? "max" : "min",
                              ": complex values have no gradient");
  if (!in.is_across() && !in.is_differentiated()) {
    return extreme_backward(grad, in.values, extremes, in.offsets, in.item_valid, kLargest,
                            in.skip_nan);
  }
  const Tensor own_extremes = in.spread(extremes.detach());
  const Tensor ties = in.values == own_extremes;
  const Tensor shares = in.spread(at_least_float32(grad) / in.sums(ties).clamp_min(1));
  return in.masked(at::where(own_extremes.isnan(), own_extremes, at::where(ties, shares, 0)));
}

template <bool kLargest>
Tensor of_extreme(const Tensor& grad, const Context& in) {
  return shared_by_extremes<kLargest>(grad, in.result, in);
}

Tensor of_ptp(const Tensor& grad, const Context& in) {
  return shared_by_extremes<true>(grad, in.extremes(true, in.values), in) -
         shared_by_extremes<false>(grad, in.extremes(false, in.values), in);
}

Tensor of_softmax(const Tensor& grad, const Context& in) {
  const Tensor weighted = at_least_float32(grad) * in.result;
  const Tensor totals = in.sums(weighted);
  return in.masked(weighted - in.result * in.spread(totals));
}

Tensor of_log_softmax(const Tensor& grad, const Context& in) {
  const Tensor wide = at_least_float32(grad);
  return in.masked(wide - at_least_float32(in.result).exp() * in.spread(in.sums(wide)));
}

template <bool kReverse>
Tensor of_cumsum(const Tensor& grad, const Context& in) {
  return cumsum(grad, in.offsets, in.item_valid, !kReverse, false);
}

// What a formula reads besides the gradient.
enum Traits : uint8_t { kLinear = 0, kUsesValues = 1, kUsesResult = 2, kPerItem = 4 };

// The places of the saved options.
enum Option : uint8_t { kSkipsNan, kCorrection, kIsAcross };

using Backward = Tensor (*)(const Tensor& grad, const Context& in);

Tensor evaluate(Backward backward, int traits, Tensor grad, const Saved& saved) {
  Context in{saved[0],
             saved[1],
             saved[2],
             if_defined(saved[3]),
             saved.size,
             /*groups=*/1,
             saved.options[kSkipsNan] != 0,
             saved.options[kCorrection]};
  if (saved.options[kIsAcross] != 0) {
    const Tensor positions = local_index(in.offsets, in.size, false);
    in.positions = in.item_valid.has_value() ? at::where(*in.item_valid, positions, -1) : positions;
    in.groups = saved.result_rows;
  } else if (in.offsets.defined()) {
    in.groups = in.offsets.sym_size(0) - 1;
  } else {
    in.offsets = at::arange(2, grad.options().dtype(at::kLong)) * in.size;
    if ((traits & kPerItem) == 0) {
      grad = grad.unsqueeze(0);
      in.result = in.result.defined() ? in.result.unsqueeze(0) : Tensor();
    }
  }
  const bool is_linear = (traits & (kUsesValues | kUsesResult)) == 0;
  if (!is_linear && (is_transformed() || needs_gradient(grad) || needs_gradient(in.values) ||
                     needs_gradient(in.result))) {
    in.counted = in.takes_part(in.values.defined() ? in.values : in.result);
    in.values = in.values.defined() ? in.sealed(in.values) : Tensor();
    grad = (traits & kPerItem) != 0 ? at::where(in.counted, grad, 0) : grad;
  }
  return backward(grad, in);
}

struct Entry : Formula {
  Entry(const char* name, Backward backward, int traits)
      : Formula(name, Function(std::bind_front(evaluate, backward, traits))), traits(traits) {}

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
    {"log_softmax", of_log_softmax, kUsesResult | kPerItem},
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
  return attach_gradient(
      *formula, call.values, result,
      {{uses_values ? call.values : Tensor(), uses_result ? result : Tensor(),
        or_undefined(call.offsets), or_undefined(call.item_valid)},
       call.values.sym_size(0),
       {call.skip_nan ? 1.0 : 0.0, call.correction, call.width.has_value() ? 1.0 : 0.0}});
}

}  // namespace torch_ops::gradients
