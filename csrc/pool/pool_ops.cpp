// The pooling operators, and the two that their gradients need.
#include <ATen/ops/_sparse_coo_tensor_with_dims_and_tensors.h>

#include "op/autograd.h"
#include "op/operator.h"
#include "pool/gradients.h"

namespace torch_ops {
namespace {

using at::TensorList;
using Tensors = std::vector<Tensor>;
using OptionalTensors = std::optional<c10::List<OptionalTensor>>;

PoolMode mode_of(const char* op, std::string_view mode) {
  TORCH_CHECK(mode == "sum" || mode == "mean" || mode == "max", "torch_ops::", op,
              ": mode must be 'sum', 'mean' or 'max', but is '", mode, "'");
  return mode == "sum" ? PoolMode::kSum : mode == "mean" ? PoolMode::kMean : PoolMode::kMax;
}

void check_table(const Arguments& args, Name name, const Tensor& table) {
  args.values(name, table);
  const at::ScalarType dtype = table.scalar_type();
  const bool is_float =
      dtype == at::kFloat || dtype == at::kDouble || dtype == at::kHalf || dtype == at::kBFloat16;
  if (!is_float) {
    args.require(false, name, " must be float16, bfloat16, float32 or float64, but is ",
                 dtype_name(dtype));
  }
}

// Returns their number.
SymInt check_ids(const Arguments& args, Name name, const Tensor& ids) {
  args.rank(name, ids, 1);
  args.signed_index(name, ids);
  return ids.sym_size(0);
}

void check_weights(const Arguments& args, Name name, const OptionalTensor& weights,
                   const Tensor& table, const SymInt& ids) {
  if (weights.has_value()) {
    args.rank(name, *weights, 1);
    args.dtype(name, *weights, table.scalar_type());
    args.length(name, *weights, ids, "id");
  }
}

// Checks a feature, and allocates its result.
PoolCall prepare(const Arguments& args, Bags bags, int64_t entry = -1) {
  check_table(args, {entry < 0 ? "table" : "tables", entry}, bags.table);
  const SymInt ids = check_ids(args, {"ids", entry}, bags.ids);
  const SymInt count = args.offsets({"offsets", entry}, bags.offsets);
  check_weights(args, {"weights", entry}, bags.weights, bags.table, ids);
  args.mask({"id_valid", entry}, bags.id_valid, ids, "id");
  Tensor out = args.empty_rows({count}, bags.table, bags.table.scalar_type());
  return {std::move(bags), std::move(out), {}, entry};
}

Tensor pool_kernel(const Tensor& table, const Tensor& ids, const Tensor& offsets,
                   std::string_view mode, const OptionalTensor& weights,
                   const OptionalTensor& id_valid, bool /*sparse*/, bool check) {
  const Arguments args("pool", "table", table);
  const PoolMode chosen = mode_of(args.op(), mode);
  const PoolCall call = prepare(args, {table, ids, offsets, weights, id_valid});
  if (!args.is_meta()) {
    run_pool(args, call, chosen, check);
  }
  return call.out;
}

Tensor pool_autograd(const Tensor& table, const Tensor& ids, const Tensor& offsets,
                     std::string_view mode, const OptionalTensor& weights,
                     const OptionalTensor& id_valid, bool sparse, bool check) {
  const Bags bags{table, ids, offsets, weights, id_valid};
  const PoolMode chosen = mode_of("pool", mode);
  if (chosen == PoolMode::kMax && needs_pool_gradient(bags)) {
    return std::get<0>(pool_argmax(table, ids, offsets, weights, id_valid, sparse, check));
  }
  Tensor out = below_autograd(
      [&] { return pool(table, ids, offsets, mode, weights, id_valid, sparse, check); });
  return needs_pool_gradient(bags) ? attach_pool_gradients(bags, chosen, sparse, out) : out;
}

TensorPair argmax_kernel(const Tensor& table, const Tensor& ids, const Tensor& offsets,
                         const OptionalTensor& weights, const OptionalTensor& id_valid,
                         bool /*sparse*/, bool check) {
  const Arguments args("pool_argmax", "table", table);
  PoolCall call = prepare(args, {table, ids, offsets, weights, id_valid});
  call.positions = args.empty(call.out.sym_sizes(), at::kLong);
  if (!args.is_meta()) {
    run_pool(args, call, PoolMode::kMax, check);
  }
  return {call.out, call.positions};
}

TensorPair argmax_autograd(const Tensor& table, const Tensor& ids, const Tensor& offsets,
                           const OptionalTensor& weights, const OptionalTensor& id_valid,
                           bool sparse, bool check) {
  auto [out, positions] = below_autograd(
      [&] { return pool_argmax(table, ids, offsets, weights, id_valid, sparse, check); });
  const Bags bags{table, ids, offsets, weights, id_valid};
  return {attach_pool_gradients(bags, PoolMode::kMax, sparse, out, positions), positions};
}

std::vector<Bags> features_of(TensorList tables, TensorList ids, TensorList offsets,
                              const OptionalTensors& weights, const OptionalTensors& id_valid) {
  const auto require_count = [&](const char* name, size_t count) {
    TORCH_CHECK(count == tables.size(), "torch_ops::pool_many: ", name,
                " must have one entry per table, ", tables.size(), ", but has ", count);
  };
  require_count("ids", ids.size());
  require_count("offsets", offsets.size());
  require_count("weights", weights.has_value() ? weights->size() : tables.size());
  require_count("id_valid", id_valid.has_value() ? id_valid->size() : tables.size());
  std::vector<Bags> features;
  features.reserve(tables.size());
  for (size_t i = 0; i < tables.size(); ++i) {
    const auto entry = [i](const OptionalTensors& list) {
      return list.has_value() ? list->get(i) : std::nullopt;
    };
    features.push_back({tables[i], ids[i], offsets[i], entry(weights), entry(id_valid)});
  }
  return features;
}

Tensors many_kernel(TensorList tables, TensorList ids, TensorList offsets, std::string_view mode,
                    const OptionalTensors& weights, const OptionalTensors& id_valid,
                    bool /*sparse*/, bool check) {
  std::vector<Bags> features = features_of(tables, ids, offsets, weights, id_valid);
  const PoolMode chosen = mode_of("pool_many", mode);
  if (features.empty()) {
    return {};
  }
  const Arguments args("pool_many", {"tables", 0}, tables[0]);
  std::vector<PoolCall> calls;
  Tensors results;
  for (Bags& bags : features) {
    calls.push_back(prepare(args, std::move(bags), std::ssize(calls)));
    results.push_back(calls.back().out);
  }
  if (!args.is_meta()) {
    run_pool(args, calls, chosen, check);
  }
  return results;
}

Tensors many_autograd(TensorList tables, TensorList ids, TensorList offsets, std::string_view mode,
                      const OptionalTensors& weights, const OptionalTensors& id_valid, bool sparse,
                      bool check) {
  const std::vector<Bags> features = features_of(tables, ids, offsets, weights, id_valid);
  const PoolMode chosen = mode_of("pool_many", mode);
  Tensors results;
  if (chosen == PoolMode::kMax && std::ranges::any_of(features, needs_pool_gradient)) {
    for (const Bags& bags : features) {  // each keeps its positions
      results.push_back(pool(bags.table, bags.ids, bags.offsets, mode, bags.weights, bags.id_valid,
                             sparse, check));
    }
    return results;
  }
  results = below_autograd([&] {
    return dispatch<many_kernel>("pool_many", "", tables, ids, offsets, mode, weights, id_valid,
                                 sparse, check);
  });
  for (size_t i = 0; i < features.size(); ++i) {
    if (needs_pool_gradient(features[i])) {
      results[i] = attach_pool_gradients(features[i], chosen, sparse, results[i]);
    }
  }
  return results;
}

Tensor dot_kernel(const Tensor& table, const Tensor& index, const Tensor& other,
                  const Tensor& other_index) {
  const Arguments args("dot_rows", "table", table);
  check_table(args, "table", table);
  args.same_items("table", table, "other_table", other);
  args.dtype("other_table", other, table.scalar_type());
  const SymInt count = check_ids(args, "index", index);
  check_ids(args, "other_index", other_index);
  args.length("other_index", other_index, count, "entry of index");
  Tensor out = args.empty({count}, table.scalar_type());
  if (!args.is_meta()) {
    run_dot_rows(args, table, index, other, other_index, out);
  }
  return out;
}

// For either table, from its own index, the other table and that one's index.
Tensor dot_backward(const Tensor& grad, const Saved& saved) {
  return pool_by_slot(saved[1], saved[2], saved[0], saved.size, grad);
}
const Formula kDotGradient("dot_rows", dot_backward);

Tensor dot_autograd(const Tensor& table, const Tensor& index, const Tensor& other,
                    const Tensor& other_index) {
  Tensor out = below_autograd([&] { return dot_rows(table, index, other, other_index); });
  if (needs_gradient(table)) {
    out =
        attach_gradient(kDotGradient, table, out, {{index, other, other_index}, table.sym_size(0)});
  }
  if (needs_gradient(other)) {
    out =
        attach_gradient(kDotGradient, other, out, {{other_index, table, index}, other.sym_size(0)});
  }
  return out;
}

// (the slots that occur, in order; their sums).
TensorPair pool_occupied_slots(const Arguments& args, const Tensor& table, const Tensor& ids,
                               const Tensor& slots, int64_t size, const OptionalTensor& weights) {
  const auto [rows, offsets, members] =
      occupied_slots(args, ids, table.size(0), slots, size, !weights.has_value());
  return {rows, weights.has_value() ? pool_in_order(table, ids, members, offsets, weights)
                                    : pool(table, members, offsets, "sum", {}, {}, false, false)};
}

// Its number of rows depends on the data, but is no part of its shape: tracing sees none.
Tensor sparse_kernel(const Tensor& table, const Tensor& ids, const Tensor& slots, SymInt size,
                     const OptionalTensor& weights) {
  const Arguments args("sparse_pool", "table", table);
  check_table(args, "table", table);
  const SymInt count = check_ids(args, "ids", ids);
  check_ids(args, "slots", slots);
  args.length("slots", slots, count, "id");
  args.not_negative("size", size);
  check_weights(args, "weights", weights, table, count);
  // A sparse tensor's sizes cannot be symbolic.
  c10::DimVector shape{size.guard_int(__FILE__, __LINE__)};
  for (const SymInt& dense : table.sym_sizes().slice(1)) {
    shape.push_back(dense.guard_int(__FILE__, __LINE__));
  }
  c10::DimVector no_rows(shape);
  no_rows[0] = 0;
  const auto [rows, values] = args.is_meta()
                                  ? TensorPair(args.empty({0}, at::kLong), table.new_empty(no_rows))
                                  : pool_occupied_slots(args, table, ids, slots, shape[0], weights);
  return at::_sparse_coo_tensor_with_dims_and_tensors(1, table.dim() - 1, shape, rows.unsqueeze(0),
                                                      values, table.options().layout(at::kSparse),
                                                      true);
}

Tensor sparse_autograd(const Tensor& table, const Tensor& ids, const Tensor& slots, SymInt size,
                       const OptionalTensor& weights) {
  const Tensor result =
      below_autograd([&] { return sparse_pool(table, ids, slots, size, weights); });
  return attach_sparse_gradients(table, ids, slots, weights, result);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string bags = "(Tensor table, Tensor ids, Tensor offsets, ";
  const std::string per_id = "Tensor? weights=None, Tensor? id_valid=None";
  const std::string options = ", *, bool sparse=False, bool check=True) -> ";
  define<pool_kernel, pool_autograd>(
      library, "pool" + bags + "str mode=\"sum\", " + per_id + options + "Tensor");
  define<argmax_kernel, argmax_autograd>(
      library, "pool_argmax" + bags + per_id + options + "(Tensor values, Tensor positions)");
  define<many_kernel, many_autograd>(
      library,
      "pool_many(Tensor[] tables, Tensor[] ids, Tensor[] offsets, str mode=\"sum\", "
      "Tensor?[]? weights=None, Tensor?[]? id_valid=None" +
          options + "Tensor[]");
  define<dot_kernel, dot_autograd>(
      library,
      "dot_rows(Tensor table, Tensor index, Tensor other_table, Tensor other_index) -> Tensor");
  define<sparse_kernel, sparse_autograd>(
      library,
      "sparse_pool(Tensor table, Tensor ids, Tensor slots, SymInt size, Tensor? weights=None) -> "
      "Tensor",
      Size::kFromShapesButReadsBack);
}

Tensor pool(const Tensor& table, const Tensor& ids, const Tensor& offsets, std::string_view mode,
            const OptionalTensor& weights, const OptionalTensor& id_valid, bool sparse,
            bool check) {
  return dispatch<pool_kernel>("pool", "", table, ids, offsets, mode, weights, id_valid, sparse,
                               check);
}

Tensors pool_many(at::ArrayRef<Bags> features, std::string_view mode, bool sparse, bool check) {
  if (features.empty()) {
    return {};
  }
  Tensors tables;
  Tensors ids;
  Tensors offsets;
  c10::List<OptionalTensor> weights;
  c10::List<OptionalTensor> id_valid;
  for (const Bags& bags : features) {
    tables.push_back(bags.table);
    ids.push_back(bags.ids);
    offsets.push_back(bags.offsets);
    weights.push_back(bags.weights);
    id_valid.push_back(bags.id_valid);
  }
  return dispatch<many_kernel>("pool_many", "", tables, ids, offsets, mode, weights, id_valid,
                               sparse, check);
}

TensorPair pool_argmax(const Tensor& table, const Tensor& ids, const Tensor& offsets,
                       const OptionalTensor& weights, const OptionalTensor& id_valid, bool sparse,
                       bool check) {
  return dispatch<argmax_kernel>("pool_argmax", "", table, ids, offsets, weights, id_valid, sparse,
                                 check);
}

Tensor dot_rows(const Tensor& table, const Tensor& index, const Tensor& other,
                const Tensor& other_index) {
  return dispatch<dot_kernel>("dot_rows", "", table, index, other, other_index);
}

Tensor sparse_pool(const Tensor& table, const Tensor& ids, const Tensor& slots, SymInt size,
                   const OptionalTensor& weights) {
  return dispatch<sparse_kernel>("sparse_pool", "", table, ids, slots, size, weights);
}

}  // namespace torch_ops
