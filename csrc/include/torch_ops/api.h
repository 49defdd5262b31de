// What every public header needs.
//
// Each function calls the operator of its name through PyTorch's dispatcher, so it takes CPU, CUDA
// and Meta tensors, records gradients, and throws c10::Error for bad input. docs/operators.md has
// the full contracts. `check` validates offsets and indices, at the price of one read-back on CUDA.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <tuple>
#include <vector>

#define TORCH_OPS_API __attribute__((visibility("default")))

namespace torch_ops {

using OptionalTensor = std::optional<at::Tensor>;
using TensorPair = std::tuple<at::Tensor, at::Tensor>;
using TensorTriple = std::tuple<at::Tensor, at::Tensor, at::Tensor>;

// (columns, offsets), and (columns, offsets, the size needed).
using NewLists = std::tuple<std::vector<at::Tensor>, at::Tensor>;
using BoundedLists = std::tuple<std::vector<at::Tensor>, at::Tensor, at::Tensor>;

}  // namespace torch_ops
