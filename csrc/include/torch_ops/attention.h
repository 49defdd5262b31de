// Scaled dot-product attention within lists, with no padding.
#pragma once

#include "torch_ops/api.h"

namespace torch_ops {

struct AttentionOptions {
  OptionalTensor q_valid{};       // a missing query gets zeros
  OptionalTensor k_valid{};       // a missing key is skipped
  bool causal = false;            // each list must then have as many keys as queries
  std::optional<double> scale{};  // by default 1 / sqrt(width)
};

// `q [M, heads, width]`, `k [K, groups, width]` and `v [K, groups, v_width]` give
// `[M, heads, v_width]`. The queries of each list attend to the keys of the same list, and get
// zeros if it has none. `heads` is a multiple of `groups`. The offsets are read back, and always
// checked.
TORCH_OPS_API at::Tensor attention(const at::Tensor& q, const at::Tensor& k, const at::Tensor& v,
                                   const at::Tensor& q_offsets, const at::Tensor& k_offsets,
                                   const AttentionOptions& options = {});

}  // namespace torch_ops
