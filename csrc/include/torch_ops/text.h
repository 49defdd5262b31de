// Splitting, cleaning and parsing UTF-8 text. docs/text.md has the rules.
//
// A separator, pattern or set of characters is a 1-D uint8 tensor on the strings' device. A missing
// string gives an empty string or list, 0 or false. Bounded forms are described in
// torch_ops/lists.h.
#pragma once

#include "torch_ops/strings.h"

namespace torch_ops {

template <class... More>
using TextResult = std::tuple<at::Tensor, at::Tensor, at::Tensor, More...>;

// (starts, stops, offsets): a list of fields in `strings.data` for each string. With no separator,
// fields are the runs of characters that are not spaces. A negative `max_splits` sets no limit.
TORCH_OPS_API TensorTriple text_split(const Strings& strings, const OptionalTensor& separator = {},
                                      int64_t max_splits = -1, bool check = true);
TORCH_OPS_API TextResult<at::Tensor> text_split_bounded(const Strings& strings,
                                                        const OptionalTensor& separator,
                                                        c10::SymInt capacity,
                                                        int64_t max_splits = -1, bool check = true);

// (starts, stops) in `strings.data`. With no characters, spaces are stripped.
TORCH_OPS_API TensorPair text_strip(const Strings& strings, const OptionalTensor& characters = {},
                                    bool check = true);
TORCH_OPS_API TensorPair text_slice(const Strings& strings, int64_t start,
                                    std::optional<int64_t> stop = {}, bool check = true);

// In code points.
TORCH_OPS_API at::Tensor text_length(const Strings& strings, bool check = true);

TORCH_OPS_API at::Tensor text_contains(const Strings& strings, const at::Tensor& pattern,
                                       bool check = true);
TORCH_OPS_API at::Tensor text_starts_with(const Strings& strings, const at::Tensor& pattern,
                                          bool check = true);
TORCH_OPS_API at::Tensor text_ends_with(const Strings& strings, const at::Tensor& pattern,
                                        bool check = true);

// (values, valid), of an integer or floating-point dtype. A blank gives 0 and false. Other text
// that is no number of the dtype throws, whatever `check` is; unless `strict`, it counts as blank.
// If the strings lie in lists, pass their `offsets`: then an error names the list, and text outside
// the lists is never one.
TORCH_OPS_API TensorPair text_parse(const Strings& strings, at::ScalarType dtype, bool check = true,
                                    bool strict = true, const OptionalTensor& offsets = {});

// (data, offsets).
TORCH_OPS_API TensorPair text_lower(const Strings& strings, bool check = true);
TORCH_OPS_API TensorPair text_upper(const Strings& strings, bool check = true);
TORCH_OPS_API TensorTriple text_lower_bounded(const Strings& strings, c10::SymInt capacity,
                                              bool check = true);
TORCH_OPS_API TensorTriple text_upper_bounded(const Strings& strings, c10::SymInt capacity,
                                              bool check = true);

// (data, starts, stops): one string for each of the lists that `offsets` makes of `strings`.
// Missing strings are skipped.
TORCH_OPS_API TensorTriple text_join(const Strings& strings, const at::Tensor& offsets,
                                     const at::Tensor& separator, bool check = true);
TORCH_OPS_API TextResult<at::Tensor> text_join_bounded(const Strings& strings,
                                                       const at::Tensor& offsets,
                                                       const at::Tensor& separator,
                                                       c10::SymInt capacity, bool check = true);

// (data, starts, stops, valid, offsets): each run of n strings within a list, joined. It is missing
// if one of them is. There are as many rows as `strings` has, of which the lists use the first.
TORCH_OPS_API TextResult<at::Tensor, at::Tensor> text_ngrams(const Strings& strings,
                                                             const at::Tensor& offsets, int64_t n,
                                                             const at::Tensor& separator,
                                                             bool check = true);
TORCH_OPS_API TextResult<at::Tensor, at::Tensor, at::Tensor> text_ngrams_bounded(
    const Strings& strings, const at::Tensor& offsets, int64_t n, const at::Tensor& separator,
    c10::SymInt capacity, bool check = true);

}  // namespace torch_ops
