// What Python saved, for programs with no Python. Any number of threads can share one of these.
#pragma once

#include <map>

#include "torch_ops/columns.h"
#include "torch_ops/integers.h"
#include "torch_ops/tokenize.h"

namespace torch_ops {

// Gives the codes of the Python `Vocabulary` that was saved.
class TORCH_OPS_API Vocabulary {
 public:
  // Reads a file that `Vocabulary.save` wrote.
  static Vocabulary load(const std::string& path, at::Device device = at::kCPU);

  // int64 codes: a tensor for strings, a tensor or a Masked, and lists of codes for lists of those.
  Column operator()(const Column& keys) const;

  // The number of entries, without any buckets.
  int64_t size() const { return size_; }

 private:
  Vocabulary() = default;

  template <class Keys>
  at::Tensor codes_of(const Keys& keys) const;

  std::variant<Strings, Integers> entries_;
  at::Tensor index_;
  Codes codes_;
  int64_t size_ = 0;
  int64_t buckets_ = 0;
  int64_t late_ = 0;  // the entries whose codes follow the buckets
};

class TORCH_OPS_API Tokenizer {
 public:
  // Reads a file that `Tokenizer.save` wrote.
  static Tokenizer load(const std::string& path, at::Device device = at::kCPU);

  // A list of ids for each text, or with `spans` of records of id, type_id, start and stop.
  Ragged operator()(const Strings& texts, const TokenizeOptions& options = {}) const;

  const TokenizerTables& tables() const { return tables_; }

 private:
  Tokenizer() = default;

  TokenizerTables tables_;
};

// An AOTInductor package that takes containers or calls this library's operators.
//
// Its inputs have the names of the parameters of `forward`. If the only one is a dict or a Record,
// they have the names of its fields. A dict or a Record that it returns is named in the same way, a
// tuple by "0", "1" and so on, and anything else is "output". Within a column, a dict or a tuple is
// a Record.
class TORCH_OPS_API Model {
 public:
  using Columns = std::map<std::string, Column, std::less<>>;

  // Up to `runners` calls run at once, and further ones wait.
  explicit Model(const std::string& path, size_t runners = 1);

  // Throws, and names the input, if one is missing, extra, corrupt or of another kind than in the
  // example. A mask that the example had is made if it is left out.
  Columns run(const Columns& inputs) const;

 private:
  struct Package;
  std::shared_ptr<Package> package_;
};

}  // namespace torch_ops
