// torch's attention kernels, behind one interface. Tensors are `[rows, heads, width]`.
#pragma once

#include "attention/batches.h"

namespace torch_ops::attending {

struct Operands {
  Tensor q;
  Tensor k;
  Tensor v;
};

struct Attended {
  Tensor out;
  Tensor logsumexp;  // [rows, heads], in float32 or float64
};

struct Problem {
  const Batch& batch;
  Operands in;
  bool causal;
  double scale;
};

// Each takes queries, keys and values of one width, with the last dimension contiguous.
struct Kernel {
  Lengths lengths;
  int64_t width_step;
  bool shares_heads;  // it takes fewer heads of keys than of queries
  at::ScalarType dtype;
  Attended (*forward)(const Problem&);
  Operands (*backward)(const Problem&, const Attended&, const Tensor& grad);
};

// For a call on the current device.
Kernel choose_kernel(const Operands& in);

// An entry for each of q, k, v and the result.
using Four = std::array<Tensor, 4>;

// The Hessian of `dot(grad, attention(q, k, v))` by all four, times `direction`. That is a
// derivative of the gradients, or with the last entry of the result. It takes what this kernel
// does.
Kernel plain_kernel(const Operands& in);
Four hessian_product(const Problem& problem, const Tensor& grad, const Four& direction);

}  // namespace torch_ops::attending
