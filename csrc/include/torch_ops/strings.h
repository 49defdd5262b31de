// Exact operations on byte strings.
#pragma once

#include "torch_ops/api.h"

namespace torch_ops {

// A column of strings: bytes and either offsets, or starts and stops (the operators' `.view`
// overloads).
struct Strings {
  at::Tensor data;
  at::Tensor bounds;  // offsets, or starts
  OptionalTensor stops;
  OptionalTensor valid;

  TORCH_OPS_API static Strings from_vector(const std::vector<std::string>& strings,
                                           at::Device device = at::kCPU);
  static Strings from_offsets(at::Tensor data, at::Tensor offsets, OptionalTensor valid = {}) {
    return {std::move(data), std::move(offsets), std::nullopt, std::move(valid)};
  }
  static Strings from_ranges(at::Tensor data, at::Tensor starts, at::Tensor stops,
                             OptionalTensor valid = {}) {
    return {std::move(data), std::move(starts), std::move(stops), std::move(valid)};
  }
};

// The starts and the stops of a column in either form.
inline at::Tensor starts_of(const Strings& strings) {
  return strings.stops.has_value() ? strings.bounds : strings.bounds.slice(0, 0, -1);
}
inline at::Tensor stops_of(const Strings& strings) {
  return strings.stops.has_value() ? *strings.stops : strings.bounds.slice(0, 1);
}

// The codes of queries that are not in the vocabulary, and of missing ones.
struct Codes {
  int64_t unknown = -1;
  int64_t null = -1;
};

// A hash table for `lookup`. Its bytes vary between builds; the results of using it do not.
TORCH_OPS_API at::Tensor build_index(const Strings& vocab, int64_t seed = 0, bool check = true);

// The row of `vocab` that equals each query; of duplicates, the last.
TORCH_OPS_API at::Tensor lookup(const Strings& queries, const Strings& vocab,
                                const at::Tensor& index, Codes codes = {}, bool check = true);
TORCH_OPS_API at::Tensor index_in(const Strings& queries, const Strings& vocab, Codes codes = {},
                                  bool check = true);

// The same for several columns, each with its own vocabulary. Small ones share one launch.
TORCH_OPS_API std::vector<at::Tensor> lookup_many(at::ArrayRef<Strings> queries,
                                                  at::ArrayRef<Strings> vocabs,
                                                  at::TensorList indexes, Codes codes = {},
                                                  bool check = true);
TORCH_OPS_API std::vector<at::Tensor> index_in_many(at::ArrayRef<Strings> queries,
                                                    at::ArrayRef<Strings> vocabs, Codes codes = {},
                                                    bool check = true);

// `maps[c][codes[n, c]]`, and -1 for a negative code.
TORCH_OPS_API at::Tensor remap_codes(const at::Tensor& codes, at::TensorList maps,
                                     bool check = true);

// (first row, count) of each distinct string in order of appearance, and each row's place among
// them, -1 if it is missing. The bounded form is described in torch_ops/lists.h.
TORCH_OPS_API TensorTriple unique_strings(const Strings& strings, bool check = true);
TORCH_OPS_API std::tuple<at::Tensor, at::Tensor, at::Tensor, at::Tensor> unique_strings_bounded(
    const Strings& strings, c10::SymInt capacity, bool check = true);

// Whether each string has the bytes of its counterpart; false where either is missing. `others` may
// have one row for all.
TORCH_OPS_API at::Tensor equal_strings(const Strings& strings, const Strings& others,
                                       bool check = true);

// The stable order by bytes, with missing strings last.
TORCH_OPS_API at::Tensor argsort_strings(const Strings& strings, bool check = true);

// (data, offsets) that hold only the visible bytes.
TORCH_OPS_API TensorPair compact_strings(const Strings& strings, bool check = true);
TORCH_OPS_API TensorTriple compact_strings_bounded(const Strings& strings, c10::SymInt capacity,
                                                   bool check = true);

}  // namespace torch_ops
