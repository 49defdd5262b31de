// How a package's flat tensors make up columns. torch_ops/_compile/torch_fixes/package_structure.py
// writes that into the package's metadata.
#pragma once

#include <span>

#include "torch_ops/serving.h"

namespace torch_ops {

struct Structure {
  std::string name;  // within its parent
  std::string kind;  // "Tensor", "constant", "dict", or the name of a Python container
  std::vector<Structure> parts;

  // A node is its name in hexadecimal after an x, its kind and the number of its parts, which
  // follow.
  static Structure parse(const std::string& text);

  // The tensors of named columns, in the order of this dict.
  std::vector<at::Tensor> flatten(const Model::Columns& columns) const;
  Model::Columns unflatten(std::span<const at::Tensor> tensors) const;
};

}  // namespace torch_ops
