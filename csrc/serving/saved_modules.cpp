// Vocabularies and tokenizers from the files that Python saved.
#include <ATen/TensorOperators.h>
#include <ATen/ops/where.h>
#include <torch/csrc/jit/serialization/pickle.h>

#include <fstream>

#include "torch_ops/hash.h"
#include "torch_ops/serving.h"

namespace torch_ops {
namespace {

// A dict of tensors, as `torch.save` wrote it.
class SavedState {
 public:
  explicit SavedState(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    TORCH_CHECK(file, "it cannot be opened");
    state_ = torch::jit::pickle_load({std::istreambuf_iterator<char>(file), {}});
  }

  at::Tensor tensor(const std::string& key, at::ScalarType dtype) const {
    TORCH_CHECK(state_.isGenericDict() && state_.toGenericDict().contains(key), "it has no '", key,
                "', so `save` did not write it");
    at::Tensor found = state_.toGenericDict().at(key).toTensor();
    TORCH_CHECK(found.scalar_type() == dtype, "'", key, "' must be of ", dtype);
    return found.cpu().contiguous();
  }

  // At most the first `count`.
  std::vector<int64_t> numbers(const std::string& key, int64_t count = INT64_MAX) const {
    const at::Tensor found = tensor(key, at::kLong);
    const auto* const first = found.const_data_ptr<int64_t>();
    return {first, first + std::min(found.numel(), count)};
  }

 private:
  c10::IValue state_;
};

template <class Read>
auto read_saved(const char* kind, const std::string& path, const Read& read) {
  try {
    return read(SavedState(path));
  } catch (const c10::Error& error) {
    TORCH_CHECK(false, "torch_ops: cannot load the ", kind, " ", path, ": ", error.msg());
  }
}

at::Tensor find(const Strings& keys, const Strings& entries, const at::Tensor& index, Codes codes) {
  return lookup(keys, entries, index, codes);
}

at::Tensor find(const Integers& keys, const Integers& entries, const at::Tensor& index,
                Codes codes) {
  return lookup_integers(keys, entries, index, codes);
}

}  // namespace

// docs/strings.md states the format.
Vocabulary Vocabulary::load(const std::string& path, at::Device device) {
  return read_saved("Vocabulary", path, [&](const SavedState& state) {
    TORCH_CHECK(state.numbers("format") == std::vector<int64_t>{3},
                "this version reads format 3; save it with a matching one");
    constexpr std::array kIntegers{at::kChar,   at::kShort,  at::kInt,    at::kLong, at::kByte,
                                   at::kUInt16, at::kUInt32, at::kUInt64, at::kBool};
    const std::vector<int64_t> codes = state.numbers("codes", 5);
    const at::Tensor data = state.tensor("data", at::kByte).to(device);
    const at::Tensor valid = state.tensor("valid", at::kBool).to(device);
    TORCH_CHECK(codes.size() == 5 && codes[2] >= 0 && codes[2] <= int64_t{1} << 62 &&
                    codes[3] >= 0 && codes[3] <= std::ssize(kIntegers) && codes[4] >= 0 &&
                    codes[4] / 2 <= valid.numel(),
                "its 'codes' are damaged");
    Vocabulary vocab;
    vocab.codes_ = {codes[0], codes[1]};
    vocab.size_ = valid.numel();
    vocab.buckets_ = codes[2];
    vocab.late_ = codes[4] / 2;
    if (codes[3] == 0) {
      const Strings strings =
          Strings::from_offsets(data, state.tensor("offsets", at::kLong).to(device), valid);
      vocab.index_ = build_index(strings);
      vocab.entries_ = strings;
    } else {
      const Integers integers{data.view(kIntegers[codes[3] - 1]), valid};
      vocab.index_ = build_integer_index(integers);
      vocab.entries_ = integers;
    }
    return vocab;
  });
}

// The early entries come first, then any buckets, then the late entries.
template <class Keys>
at::Tensor Vocabulary::codes_of(const Keys& keys) const {
  const Keys* const entries = std::get_if<Keys>(&entries_);
  TORCH_CHECK(entries != nullptr, "torch_ops: this Vocabulary takes ",
              entries_.index() == 0 ? "strings" : "integers");
  if (buckets_ == 0) {
    return find(keys, *entries, index_, codes_);
  }
  const int64_t early = size_ - late_;
  const at::Tensor rows = find(keys, *entries, index_, {.unknown = -1, .null = -2});
  const at::Tensor known = at::where(rows >= early, rows + buckets_, rows);
  return at::where(rows == -1, hash_buckets(keys, buckets_) + early,
                   known.masked_fill(rows == -2, codes_.null));
}

Column Vocabulary::operator()(const Column& keys) const {
  if (const auto* const lists = keys.get_if<Ragged>()) {
    return Ragged((*this)(*lists->content), lists->offsets, lists->valid);
  }
  if (const auto* const strings = keys.get_if<Strings>()) {
    return codes_of(*strings);
  }
  if (const auto* const masked = keys.get_if<Masked>()) {
    return codes_of(Integers{masked->values, masked->valid});
  }
  return codes_of(Integers{keys.as<at::Tensor>()});
}

// docs/tokenizers.md states the format.
Tokenizer Tokenizer::load(const std::string& path, at::Device device) {
  return read_saved("Tokenizer", path, [&](const SavedState& state) {
    Tokenizer tokenizer;
    tokenizer.tables_ = {state.tensor("table", at::kLong).to(device), state.numbers("settings"),
                         state.numbers("layout"), state.numbers("pair_layout")};
    tokenizer(Strings::from_vector({}, device));  // which checks the settings
    return tokenizer;
  });
}

Ragged Tokenizer::operator()(const Strings& texts, const TokenizeOptions& options) const {
  const auto [tokens, offsets] = tokenize(tables_, texts, options);
  OptionalTensor valid = texts.valid;
  if (options.pairs.has_value() && options.pairs->valid.has_value()) {
    valid = valid.has_value() ? *valid & *options.pairs->valid : *options.pairs->valid;
  }
  if (!options.spans) {
    return {tokens, offsets, valid};
  }
  Record::Fields fields;
  for (const char* const name : {"id", "type_id", "start", "stop"}) {
    fields.emplace_back(name, tokens.select(1, std::ssize(fields)).contiguous());
  }
  return {Record(fields), offsets, valid};
}

}  // namespace torch_ops
