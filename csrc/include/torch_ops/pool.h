// Pooling: reducing the rows of a table that bags of ids name, without gathering them first.
#pragma once

#include <string_view>

#include "torch_ops/api.h"

namespace torch_ops {

// `table [R, *]`, `ids [M]` and `offsets [N + 1]` give `[N, *]`. `mode` is "sum", "mean" or "max".
// Each row is first scaled by its entry of `weights [M]`. Ids that are negative, or whose
// `id_valid` is false, are skipped, and a bag with no others gives zeros. `sparse` makes the
// table's gradient a coalesced sparse tensor.
TORCH_OPS_API at::Tensor pool(const at::Tensor& table, const at::Tensor& ids,
                              const at::Tensor& offsets, std::string_view mode = "sum",
                              const OptionalTensor& weights = {},
                              const OptionalTensor& id_valid = {}, bool sparse = false,
                              bool check = true);

// The arguments of `pool` for one feature.
struct Bags {
  at::Tensor table;
  at::Tensor ids;
  at::Tensor offsets;
  OptionalTensor weights{};
  OptionalTensor id_valid{};
};

// `pool` of each feature. They share their launches and their one read-back.
TORCH_OPS_API std::vector<at::Tensor> pool_many(at::ArrayRef<Bags> features,
                                                std::string_view mode = "sum", bool sparse = false,
                                                bool check = true);

// (`pool` for "max", the first position in its bag that has each value, or -1).
TORCH_OPS_API TensorPair pool_argmax(const at::Tensor& table, const at::Tensor& ids,
                                     const at::Tensor& offsets, const OptionalTensor& weights = {},
                                     const OptionalTensor& id_valid = {}, bool sparse = false,
                                     bool check = true);

// Steps of the gradients. Neither checks an index: one that is out of range counts for nothing.
//
// `dot_rows` gives the dot product of `table[index[i]]` and `other[other_index[i]]`, for each i.
// `sparse_pool` gives a sparse `[size, *]` tensor, whose row r is the sum of
// `weights[i] * table[ids[i]]` over the i with `slots[i] == r`. A row with no such id in the table
// is not stored.
TORCH_OPS_API at::Tensor dot_rows(const at::Tensor& table, const at::Tensor& index,
                                  const at::Tensor& other, const at::Tensor& other_index);
TORCH_OPS_API at::Tensor sparse_pool(const at::Tensor& table, const at::Tensor& ids,
                                     const at::Tensor& slots, c10::SymInt size,
                                     const OptionalTensor& weights = {});

}  // namespace torch_ops
