// Integers as keys, on the hash table of strings.
#pragma once

#include "torch_ops/strings.h"

namespace torch_ops {

// Keys of any integer dtype, or bool. Two are equal when their values are, whatever their widths
// and signs. `valid` has the shape of `values`.
struct Integers {
  at::Tensor values;
  OptionalTensor valid = {};
};

// A hash table for `lookup_integers`, of a 1-D `vocab`. Its bytes vary between builds.
TORCH_OPS_API at::Tensor build_integer_index(const Integers& vocab, int64_t seed = 0);

// The row of `vocab` that equals each query; of duplicates, the last. Queries have any shape.
TORCH_OPS_API at::Tensor lookup_integers(const Integers& queries, const Integers& vocab,
                                         const at::Tensor& index, Codes codes = {});
TORCH_OPS_API at::Tensor index_in_integers(const Integers& queries, const Integers& vocab,
                                           Codes codes = {});

// As `unique_strings`, of a 1-D column.
TORCH_OPS_API TensorTriple unique_integers(const Integers& integers);
TORCH_OPS_API std::tuple<at::Tensor, at::Tensor, at::Tensor, at::Tensor> unique_integers_bounded(
    const Integers& integers, c10::SymInt capacity);

}  // namespace torch_ops
