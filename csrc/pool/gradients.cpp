#include "pool/gradients.h"

#include <ATen/OpMathType.h>
#include <ATen/ops/arange.h>

#include "op/autograd.h"
#include "torch_ops/lists.h"
#include "torch_ops/reduce.h"

namespace torch_ops {
namespace {

enum SavedTensor : uint8_t { kIds, kOffsets, kWeights, kIdValid, kPositions, kTable };
enum SavedOption : uint8_t { kMode, kSparse };

// `per_row [N]`, shaped to broadcast over `like [N, *]`.
Tensor over_rows(Tensor per_row, const Tensor& like) {
  while (per_row.dim() < like.dim()) {
    per_row = per_row.unsqueeze(-1);
  }
  return per_row;
}

// Id i is owed row `picks[i]` of `rows`, times its weight, or nothing if that is -1.
struct Owed {
  Tensor rows;
  Tensor picks;
};

Tensor divided_by_counts(const Tensor& grad, const Saved& saved) {
  const Tensor ids = saved[kIds].to(at::kLong);
  Tensor counted = ids.ge(0).logical_and(ids.lt(saved.size));
  if (saved[kIdValid].defined()) {
    counted = counted.logical_and(saved[kIdValid]);
  }
  const Tensor counts = sum(counted, saved[kOffsets], {}, false, false).clamp_min(1);
  const at::ScalarType dtype = grad.scalar_type();
  return grad.div(over_rows(counts.to(at::toOpMathType(dtype)), grad)).to(dtype);
}

// A row per id, with the gradient in the columns that it won.
Tensor spread_to_winners(const Tensor& grad, const Saved& saved) {
  const SymInt ids = saved[kIds].sym_size(0);
  const Tensor& positions = saved[kPositions];
  const Tensor starts = saved[kOffsets].narrow_symint(0, 0, saved.result_rows).to(at::kLong);
  const Tensor winners = positions.add(over_rows(starts, positions));
  const Tensor spare = winners.new_ones({}).mul(ids);  // a last row takes what nobody won
  const Tensor is_won = positions.ge(0).logical_and(winners.ge(0)).logical_and(winners.lt(spare));
  c10::SymDimVector shape(grad.sym_sizes());
  shape[0] = ids + 1;
  return grad.new_zeros_symint(shape)
      .scatter(0, winners.where(is_won, spare), grad)
      .narrow_symint(0, 0, ids);
}

Owed owed_by(const Tensor& grad, const Saved& saved) {
  const SymInt ids = saved[kIds].sym_size(0);
  const at::TensorOptions index = grad.options().dtype(at::kLong);
  // From 1, so that the zero of an unused or missing id becomes -1.
  const Tensor numbers = at::arange(saved.result_rows, index).add(1);
  const Tensor bags =
      broadcast(numbers, saved[kOffsets], ids, if_defined(saved[kIdValid]), false).sub(1);
  switch (static_cast<PoolMode>(saved.options[kMode])) {
    case PoolMode::kMax:
      return {spread_to_winners(grad, saved), at::arange(ids, index).masked_fill(bags.lt(0), -1)};
    case PoolMode::kMean:
      return {divided_by_counts(grad, saved), bags};
    default:
      return {grad, bags};
  }
}

Tensor table_backward(const Tensor& grad, const Saved& saved) {
  const auto [rows, picks] = owed_by(grad, saved);
  const OptionalTensor weights = if_defined(saved[kWeights]);
  if (saved.options[kSparse] != 0) {
    return sparse_pool(rows, picks, saved[kIds], saved.size, weights);
  }
  // A hidden id adds nothing, but in a slot it would change the order of the additions.
  return pool_by_slot(rows, picks, saved[kIds].masked_fill(picks.lt(0), -1), saved.size, weights);
}
const Formula kTableGradient("pool", table_backward);

Tensor weights_backward(const Tensor& grad, const Saved& saved) {
  const auto [rows, picks] = owed_by(grad, saved);
  return dot_rows(rows, picks, saved[kTable], saved[kIds]);
}
const Formula kWeightsGradient("pool, by its weights", weights_backward);

// These two save the ids, the slots, and the other factor. Ids and slots change roles.
Tensor sparse_table_backward(const Tensor& grad, const Saved& saved) {
  return pool_by_slot(grad.to_dense(), saved[1], saved[0], saved.size, if_defined(saved[2]));
}
const Formula kSparseTableGradient("sparse_pool", sparse_table_backward);

Tensor sparse_weights_backward(const Tensor& grad, const Saved& saved) {
  return dot_rows(saved[2], saved[0], grad.to_dense(), saved[1]);
}
const Formula kSparseWeightsGradient("sparse_pool, by its weights", sparse_weights_backward);

}  // namespace

bool needs_pool_gradient(const Bags& bags) {
  return needs_gradient(bags.table) || (bags.weights.has_value() && needs_gradient(*bags.weights));
}

Tensor attach_pool_gradients(const Bags& bags, PoolMode mode, bool sparse, Tensor result,
                             const Tensor& positions) {
  Saved saved{
      {bags.ids, bags.offsets, or_undefined(bags.weights), or_undefined(bags.id_valid), positions},
      bags.table.sym_size(0),
      {static_cast<double>(mode), static_cast<double>(sparse)}};
  if (needs_gradient(bags.table)) {
    result = attach_gradient(kTableGradient, bags.table, result, saved);
  }
  if (bags.weights.has_value() && needs_gradient(*bags.weights)) {
    saved.tensors.push_back(bags.table);
    result = attach_gradient(kWeightsGradient, *bags.weights, result, std::move(saved));
  }
  return result;
}

Tensor attach_sparse_gradients(const Tensor& table, const Tensor& ids, const Tensor& slots,
                               const OptionalTensor& weights, Tensor result) {
  if (needs_gradient(table)) {
    result = attach_gradient(kSparseTableGradient, table, result,
                             {{ids, slots, or_undefined(weights)}, table.sym_size(0)});
  }
  if (weights.has_value() && needs_gradient(*weights)) {
    result = attach_gradient(kSparseWeightsGradient, *weights, result, {{ids, slots, table}});
  }
  return result;
}

Tensor pool_by_slot(const Tensor& table, const Tensor& ids, const Tensor& slots, const SymInt& size,
                    const OptionalTensor& weights) {
  const auto [order, offsets] = group_index(slots, size);
  return pool_in_order(table, ids, order, offsets, weights);
}

Tensor pool_in_order(const Tensor& table, const Tensor& ids, const Tensor& order,
                     const Tensor& offsets, const OptionalTensor& weights) {
  const auto sorted = [&](const Tensor& per_id) { return std::get<0>(take(per_id, order, false)); };
  return pool(table, sorted(ids), offsets, "sum",
              weights.has_value() ? OptionalTensor(sorted(*weights)) : std::nullopt, {}, false,
              false);
}

}  // namespace torch_ops
