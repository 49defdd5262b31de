#include "attention/kernels.h"

#include <ATen/OpMathType.h>
#include <ATen/TensorOperators.h>
#include <ATen/ops/_efficient_attention_backward.h>
#include <ATen/ops/_efficient_attention_forward.h>
#include <ATen/ops/_flash_attention_backward.h>
#include <ATen/ops/_flash_attention_forward.h>
#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu.h>
#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu_backward.h>
#include <ATen/ops/empty.h>

#include <limits>

#include "core/host_device.h"
#include "schedules/cuda/runtime.h"
#include "torch_ops/lists.h"

namespace torch_ops::attending {
namespace {

constexpr double kEndless = std::numeric_limits<double>::infinity();

// For equal lengths: `[lists, heads, length, *]`, and the way back.
Tensor dense(const Problem& problem, const Tensor& rows) {
  return rows.unflatten(0, {problem.batch.lists(), -1}).transpose(1, 2);
}

Tensor packed(const Tensor& dense) { return dense.transpose(1, 2).flatten(0, 1); }

Operands dense_operands(const Problem& p) {
  return {dense(p, p.in.q), dense(p, p.in.k), dense(p, p.in.v)};
}

Attended cpu_forward(const Problem& p) {
  const auto [q, k, v] = dense_operands(p);
  const auto [out, logsumexp] =
      at::_scaled_dot_product_flash_attention_for_cpu(q, k, v, 0, p.causal, {}, p.scale);
  return {packed(out), packed(logsumexp)};
}

Operands cpu_backward(const Problem& p, const Attended& was, const Tensor& grad) {
  const auto [q, k, v] = dense_operands(p);
  const auto [dq, dk, dv] = at::_scaled_dot_product_flash_attention_for_cpu_backward(
      dense(p, grad), q, k, v, dense(p, was.out), dense(p, was.logsumexp), 0, p.causal, {},
      p.scale);
  return {packed(dq), packed(dk), packed(dv)};
}

// Plain matrix products, for float64: CUDA has no fused kernel for it.
Tensor scores(const Problem& p, const Operands& in) {
  Tensor all = in.q.matmul(in.k.mT()) * p.scale;
  if (!p.causal) {
    return all;
  }
  return all.masked_fill(all.new_ones({all.size(2), all.size(3)}, at::kBool).triu(1), -kEndless);
}

Attended products_forward(const Problem& p) {
  const Operands in = dense_operands(p);
  const Tensor all = scores(p, in);
  return {packed(all.softmax(-1).matmul(in.v)), packed(all.logsumexp(-1))};
}

Operands products_backward(const Problem& p, const Attended& was, const Tensor& grad) {
  const Operands in = dense_operands(p);
  const Tensor shares = scores(p, in).softmax(-1);
  const Tensor totals = dense(p, (grad * was.out).sum(-1, true));
  const Tensor of_scores = shares * (dense(p, grad).matmul(in.v.mT()) - totals) * p.scale;
  return {packed(of_scores.matmul(in.k)), packed(of_scores.mT().matmul(in.q)),
          packed(shares.mT().matmul(dense(p, grad)))};
}

// The CPU can spare itself the whole matrix of a long list.
bool has_few_scores(const Problem& p) {
  constexpr int64_t kFew = 256;
  return p.in.q.is_cuda() || p.batch.queries.longest * p.batch.keys.longest <= kFew;
}

Attended float64_forward(const Problem& p) {
  return has_few_scores(p) ? products_forward(p) : cpu_forward(p);
}

Operands float64_backward(const Problem& p, const Attended& was, const Tensor& grad) {
  return has_few_scores(p) ? products_backward(p, was, grad) : cpu_backward(p, was, grad);
}

Attended flash_forward(const Problem& p) {
  const auto& [queries, keys] = p.batch;
  const auto results =
      at::_flash_attention_forward(p.in.q, p.in.k, p.in.v, queries.bounds, keys.bounds,
                                   queries.longest, keys.longest, 0, p.causal, false, p.scale);
  return {std::get<0>(results), std::get<1>(results).t()};
}

Operands flash_backward(const Problem& p, const Attended& was, const Tensor& grad) {
  const auto& [queries, keys] = p.batch;
  const Tensor no_dropout = grad.new_zeros({2}, at::kLong).view(at::kUInt64);
  const auto [dq, dk, dv] = at::_flash_attention_backward(
      grad, p.in.q, p.in.k, p.in.v, was.out, was.logsumexp.t().contiguous(), queries.bounds,
      keys.bounds, queries.longest, keys.longest, 0, p.causal, no_dropout, no_dropout[0], p.scale);
  return {dq, dk, dv};
}

// The memory-efficient kernel takes one batch entry that holds all the lists. Its logsumexp is
// `[lists, heads, longest]`, padded with infinity to a multiple of 32.
Attended efficient_forward(const Problem& p) {
  const auto& [queries, keys] = p.batch;
  const Tensor& offsets = queries.bounds;
  const auto results = at::_efficient_attention_forward(
      p.in.q.unsqueeze(0), p.in.k.unsqueeze(0), p.in.v.unsqueeze(0), {}, offsets, keys.bounds,
      queries.longest, keys.longest, 0, p.causal ? 1 : 0, true, p.scale);
  return {std::get<0>(results)[0],
          from_padded(std::get<1>(results).mT(), offsets, queries.size, {}, false)};
}

Operands efficient_backward(const Problem& p, const Attended& was, const Tensor& grad) {
  const auto& [queries, keys] = p.batch;
  const Tensor& offsets = queries.bounds;
  const Tensor logsumexp =
      to_padded(was.logsumexp, offsets, ceil_div<int64_t>(queries.longest, 32) * 32,
                was.logsumexp.new_full({}, kEndless), {}, false);
  const Tensor no_dropout = at::empty({}, at::kLong);
  const auto results = at::_efficient_attention_backward(
      grad.unsqueeze(0), p.in.q.unsqueeze(0), p.in.k.unsqueeze(0), p.in.v.unsqueeze(0), {},
      was.out.unsqueeze(0), offsets, keys.bounds, queries.longest, keys.longest,
      logsumexp.mT().contiguous(), 0, no_dropout, no_dropout, p.causal ? 1 : 0, false, p.scale);
  return {std::get<0>(results)[0], std::get<1>(results)[0], std::get<2>(results)[0]};
}

bool has_flash_and_bfloat16() {
#ifdef TORCH_OPS_WITH_CUDA
  return cuda::compute_capability() >= 80;
#else
  return false;
#endif
}

}  // namespace

Kernel plain_kernel(const Operands& in) {
  return {Lengths::kEqual,  1, false, at::toOpMathType(in.q.scalar_type()), products_forward,
          products_backward};
}

Four hessian_product(const Problem& p, const Tensor& grad, const Four& direction) {
  const Operands in = dense_operands(p);
  const auto& [q, k, v] = in;
  const Tensor g = dense(p, grad);
  const Tensor step_q = dense(p, direction[0]);
  const Tensor step_k = dense(p, direction[1]);
  const Tensor step_v = dense(p, direction[2]);
  const Tensor step_g = dense(p, direction[3]);
  const Tensor shares = scores(p, in).softmax(-1);
  const auto mean = [&](const Tensor& per_score) { return (shares * per_score).sum(-1, true); };
  // The backward pass, and beside each of its values how that moves in the direction.
  const Tensor step_scores = (step_q.matmul(k.mT()) + q.matmul(step_k.mT())) * p.scale;
  const Tensor step_shares = shares * (step_scores - mean(step_scores));
  const Tensor of_shares = g.matmul(v.mT());
  const Tensor step_of_shares = step_g.matmul(v.mT()) + g.matmul(step_v.mT());
  const Tensor centred = of_shares - mean(of_shares);
  const Tensor step_centred =
      step_of_shares - mean(step_of_shares) - (step_shares * of_shares).sum(-1, true);
  const Tensor of_scores = shares * centred * p.scale;
  const Tensor step_of_scores = (step_shares * centred + shares * step_centred) * p.scale;
  return {packed(step_of_scores.matmul(k) + of_scores.matmul(step_k)),
          packed(step_of_scores.mT().matmul(q) + of_scores.mT().matmul(step_q)),
          packed(step_shares.mT().matmul(g) + shares.mT().matmul(step_g)),
          packed(step_shares.matmul(v) + shares.matmul(step_v))};
}

Kernel choose_kernel(const Operands& in) {
  constexpr int64_t kWidestFlash = 192;  // beyond it, some GPUs lack the backward
  const at::ScalarType dtype = in.q.scalar_type();
  if (dtype == at::kDouble) {
    return {Lengths::kEqual, 1, false, dtype, float64_forward, float64_backward};
  }
  if (!in.q.is_cuda()) {
    return {Lengths::kEqual, 1, false, dtype, cpu_forward, cpu_backward};
  }
  const bool is_recent = has_flash_and_bfloat16();
  if (dtype != at::kFloat && is_recent && greater(in.q.size(2), in.v.size(2)) <= kWidestFlash) {
    return {Lengths::kSimilar, 8, true, dtype, flash_forward, flash_backward};
  }
  return {Lengths::kSimilar,
          8,
          false,
          dtype == at::kBFloat16 && !is_recent ? at::kFloat : dtype,
          efficient_forward,
          efficient_backward};
}

}  // namespace torch_ops::attending
