// Subword tokenizers. docs/tokenizers.md has the rules and the format of the tables.
#pragma once

#include <vector>

#include "torch_ops/strings.h"

namespace torch_ops {

// What Python's `Tokenizer` makes of a tokenizer.json.
struct TokenizerTables {
  at::Tensor table;  // on the texts' device
  std::vector<int64_t> settings;
  // An id and a type for each token around a text or a pair, with -1 and -2 for the texts.
  std::vector<int64_t> layout;
  std::vector<int64_t> pair_layout;
};

struct TokenizeOptions {
  std::optional<Strings> pairs{};
  bool add_special_tokens = true;
  std::optional<int64_t> max_length{};
  // Whether a text that spells a special token stays text. Until it is set, such a text throws.
  std::optional<bool> split_special_tokens{};
  bool spans = false;  // each token is a row of id, type, start and stop
  bool check = true;
};

// (tokens, offsets). A missing text gives an empty list.
TORCH_OPS_API TensorPair tokenize(const TokenizerTables& tables, const Strings& texts,
                                  const TokenizeOptions& options = {});
TORCH_OPS_API TensorTriple tokenize_bounded(const TokenizerTables& tables, const Strings& texts,
                                            const c10::SymInt& capacity,
                                            const TokenizeOptions& options = {});

}  // namespace torch_ops
