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
TORCH_OPS_API at::Tensor text_contains_any(const Strings& strings, const Strings& patterns,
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

// The steps of `text_normalize`, which are added up, and run in this order. Those from kClean to
// kStripMarks that name BERT or a tokenizer class characters as Hugging Face's tokenizers does.
struct Normalization {
  static constexpr int64_t kRepair = 1 << 0;      // bytes that are not UTF-8 become U+FFFD
  static constexpr int64_t kClean = 1 << 1;       // BERT's: deletes controls, and unifies spaces
  static constexpr int64_t kPadChinese = 1 << 2;  // BERT's: spaces around each ideograph
  static constexpr int64_t kNfd = 1 << 3;
  static constexpr int64_t kNfkd = 1 << 4;
  static constexpr int64_t kNfc = kNfd | 1 << 5;
  static constexpr int64_t kNfkc = kNfkd | 1 << 5;
  static constexpr int64_t kAsOfUnicode9 = 1 << 6;  // the form leaves newer characters alone
  static constexpr int64_t kStripAccents = 1 << 7;  // the nonspacing marks
  static constexpr int64_t kStripBertAccents = 1 << 8;
  static constexpr int64_t kStripMarks = 1 << 9;  // a tokenizer's StripAccents
  static constexpr int64_t kLower = 1 << 10;
  static constexpr int64_t kCollapseSpaces = 1 << 11;
  static constexpr int64_t kMapKeepsAscii = 1 << 12;  // a promise about printable ASCII
};

// (data, offsets). A tokenizer's `character_map` takes the place of cleaning and of a normal form.
TORCH_OPS_API TensorPair text_normalize(const Strings& strings, int64_t steps,
                                        const OptionalTensor& character_map = {},
                                        bool check = true);
TORCH_OPS_API TensorTriple text_normalize_bounded(const Strings& strings, int64_t steps,
                                                  const OptionalTensor& character_map,
                                                  c10::SymInt capacity, bool check = true);

// (bounds, offsets): the start and the stop in `strings.data` of each run of n code points.
TORCH_OPS_API TensorPair text_char_ngrams(const Strings& strings, int64_t n, bool check = true);
TORCH_OPS_API TensorTriple text_char_ngrams_bounded(const Strings& strings, int64_t n,
                                                    c10::SymInt capacity, bool check = true);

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
