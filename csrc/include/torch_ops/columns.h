// Columns for programs with no Python: plain structs of tensors, as in the Python package.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "torch_ops/strings.h"

namespace torch_ops {

class Column;

// Numbers that are missing where `valid` is false.
struct Masked {
  at::Tensor values;
  at::Tensor valid;
};

// List i is the rows from `offsets[i]` to `offsets[i + 1]` of the content. A missing one is empty.
struct TORCH_OPS_API Ragged {
  // Throws unless the parts fit together.
  Ragged(Column content, at::Tensor offsets, OptionalTensor valid = {});

  std::shared_ptr<const Column> content;
  at::Tensor offsets;
  OptionalTensor valid;
};

// Named columns with equally many rows.
struct TORCH_OPS_API Record {
  using Fields = std::vector<std::pair<std::string, Column>>;

  // Throws unless the parts fit together.
  explicit Record(Fields fields, OptionalTensor valid = {});

  // Throws if there is no such field.
  const Column& operator[](std::string_view name) const;

  Fields fields;
  OptionalTensor valid;
};

class TORCH_OPS_API Column {
 public:
  using Kinds = std::variant<at::Tensor, Masked, Strings, Ragged, Record>;

  template <class Kind>
    requires(!std::same_as<std::remove_cvref_t<Kind>, Column> && std::convertible_to<Kind, Kinds>)
  Column(Kind&& kind) : kind_(std::forward<Kind>(kind)) {}

  // Null if it is of another kind.
  template <class Kind>
  const Kind* get_if() const {
    return std::get_if<Kind>(&kind_);
  }

  // Throws if it is of another kind.
  template <class Kind>
  const Kind& as() const {
    const Kind* const own = get_if<Kind>();
    TORCH_CHECK(own != nullptr, "torch_ops: this column is of another kind: ", kind_name());
    return *own;
  }

  const char* kind_name() const;
  int64_t rows() const;

  // Throws, with `name` in the message, unless all its parts fit together, at every depth.
  void check(const std::string& name) const;

 private:
  Kinds kind_;
};

}  // namespace torch_ops
