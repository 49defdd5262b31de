// Attention within lists, and the operators for its derivatives.
#include <ATen/ops/zeros_like.h>

#include <algorithm>
#include <span>

#include "attention/call.h"
#include "op/autograd.h"
#include "op/operator.h"

namespace torch_ops {
namespace attending {
namespace {

TensorPair attention_kernel(const Tensor& q, const Tensor& k, const Tensor& v,
                            const Tensor& q_offsets, const Tensor& k_offsets,
                            const OptionalTensor& q_valid, const OptionalTensor& k_valid,
                            bool causal, Scale scale) {
  Call call("attention", {q, k, v}, q_offsets, k_offsets, {q_valid, k_valid, causal, scale});
  // The fused kernels scale only after they have masked a row and found its peak.
  call.args.require(scale.value_or(1) > 0, "scale must be positive, but is ", scale.value_or(1));
  auto [out, logsumexp] = call.forward();
  return {std::move(out), std::move(logsumexp)};
}

TensorTriple backward_kernel(const Tensor& grad, const Tensor& q, const Tensor& k, const Tensor& v,
                             const Tensor& out, const Tensor& logsumexp, const Tensor& q_offsets,
                             const Tensor& k_offsets, const OptionalTensor& q_valid,
                             const OptionalTensor& k_valid, bool causal, Scale scale) {
  Call call("attention_backward", {q, k, v}, q_offsets, k_offsets,
            {q_valid, k_valid, causal, scale});
  call.require_like("grad", grad, call.out_shape(), call.dtype());
  call.require_like("out", out, call.out_shape(), call.dtype());
  call.require_like("logsumexp", logsumexp, call.logsumexp_shape(), at::toOpMathType(call.dtype()));
  auto [dq, dk, dv] = call.backward({out, logsumexp}, grad);
  return {std::move(dq), std::move(dk), std::move(dv)};
}

// `point` is q, k, v and the result's gradient: see hessian_product.
std::vector<Tensor> hessian_kernel(at::TensorList point, at::TensorList direction,
                                   const Tensor& q_offsets, const Tensor& k_offsets,
                                   const OptionalTensor& q_valid, const OptionalTensor& k_valid,
                                   bool causal, Scale scale) {
  TORCH_CHECK(point.size() == 4 && direction.size() == 4,
              "torch_ops::attention_hessian: point and direction must have 4 entries, but have ",
              point.size(), " and ", direction.size());
  Call call("attention_hessian", {point[0], point[1], point[2]}, q_offsets, k_offsets,
            {q_valid, k_valid, causal, scale});
  call.require_like({"point", 3}, point[3], call.out_shape(), call.dtype());
  for (int i = 0; i < 4; ++i) {
    call.require_like({"direction", i}, direction[i], point[i].sym_sizes(), call.dtype());
  }
  return call.hessian(point[3], direction);
}

template <class... Parameters>
TensorPair call_attention(const Parameters&... parameters) {
  return dispatch<attention_kernel>("attention", "", parameters...);
}

template <class... Parameters>
TensorTriple call_backward(const Parameters&... parameters) {
  return dispatch<backward_kernel>("attention_backward", "", parameters...);
}

// The options are `causal`, the scale or else 0, and the number of the result that a formula is
// for.
Saved saved_call(std::vector<Tensor> tensors, const Tensor& q_offsets, const Tensor& k_offsets,
                 const OptionalTensor& q_valid, const OptionalTensor& k_valid, bool causal,
                 Scale scale) {
  tensors.insert(tensors.end(),
                 {q_offsets, k_offsets, or_undefined(q_valid), or_undefined(k_valid)});
  return {std::move(tensors), 0, {causal ? 1.0 : 0.0, scale.value_or(0), 0}};
}

// `call` of the saved arguments that follow the first `skipped` tensors.
template <class Function>
auto with_saved_lists(const Saved& saved, int skipped, const Function& call) {
  const Scale scale = saved.options[1] != 0 ? Scale(saved.options[1]) : std::nullopt;
  return call(saved[skipped], saved[skipped + 1], if_defined(saved[skipped + 2]),
              if_defined(saved[skipped + 3]), saved.options[0] != 0, scale);
}

std::vector<Tensor> gradients(const Tensor& grad, const Saved& saved) {
  auto [q, k, v] = with_saved_lists(saved, 5, [&](const auto&... lists) {
    return call_backward(grad, saved[0], saved[1], saved[2], saved[3], saved[4], lists...);
  });
  return {std::move(q), std::move(k), std::move(v)};
}

const Formula kAttentionGradient("attention", gradients);

TensorPair attention_autograd(const Tensor& q, const Tensor& k, const Tensor& v,
                              const Tensor& q_offsets, const Tensor& k_offsets,
                              const OptionalTensor& q_valid, const OptionalTensor& k_valid,
                              bool causal, Scale scale) {
  auto [out, logsumexp] = below_autograd([&] {
    return call_attention(q, k, v, q_offsets, k_offsets, q_valid, k_valid, causal, scale);
  });
  if (needs_gradient(q) || needs_gradient(k) || needs_gradient(v)) {
    out = attach_gradient(kAttentionGradient, {q, k, v}, out,
                          saved_call({q, k, v, out, logsumexp}, q_offsets, k_offsets, q_valid,
                                     k_valid, causal, scale));
  }
  return {out, logsumexp};
}

std::vector<Tensor> call_hessian(at::TensorList point, at::TensorList direction,
                                 const Saved& saved) {
  return with_saved_lists(saved, 4, [&](const auto&... lists) {
    return dispatch<hessian_kernel>("attention_hessian", "", point, direction, lists...);
  });
}

// A Hessian is symmetric, so this serves for a gradient by the point and a product by its
// direction.
std::vector<Tensor> second_gradients(const Tensor& grad, const Saved& saved) {
  const at::TensorList point = at::TensorList(saved.tensors).slice(0, 4);
  std::vector<Tensor> direction;
  for (const Tensor& part : point) {
    const bool is_own = direction.size() == static_cast<size_t>(saved.options[2]);
    direction.push_back(is_own ? grad : at::zeros_like(part));
  }
  return call_hessian(point, direction, saved);
}

const Formula kSecondGradient("attention_backward", second_gradients);

std::vector<Tensor> refuse(const Tensor& /*grad*/, const Saved& /*saved*/) {
  TORCH_CHECK_NOT_IMPLEMENTED(false, "torch_ops::attention has no third derivative");
}

const Formula kRefusal("attention_hessian", refuse);

void attach_second_gradients(at::TensorList inputs, std::span<Tensor> results, Saved saved) {
  if (std::ranges::any_of(inputs, needs_gradient)) {
    for (Tensor& result : results) {
      result = attach_gradient(kSecondGradient, inputs, result, saved);
      ++saved.options[2];
    }
  }
}

// `out` and `logsumexp` follow from the rest, and so get no gradient.
TensorTriple backward_autograd(const Tensor& grad, const Tensor& q, const Tensor& k,
                               const Tensor& v, const Tensor& out, const Tensor& logsumexp,
                               const Tensor& q_offsets, const Tensor& k_offsets,
                               const OptionalTensor& q_valid, const OptionalTensor& k_valid,
                               bool causal, Scale scale) {
  const auto [dq, dk, dv] = below_autograd([&] {
    return call_backward(grad, q, k, v, out, logsumexp, q_offsets, k_offsets, q_valid, k_valid,
                         causal, scale);
  });
  const Four point{q, k, v, grad};
  std::array results{dq, dk, dv};
  attach_second_gradients(
      point, results,
      saved_call({q, k, v, grad}, q_offsets, k_offsets, q_valid, k_valid, causal, scale));
  return {results[0], results[1], results[2]};
}

// It refuses only once a third derivative is taken: torch.func.grad records every backward.
std::vector<Tensor> hessian_autograd(at::TensorList point, at::TensorList direction,
                                     const Tensor& q_offsets, const Tensor& k_offsets,
                                     const OptionalTensor& q_valid, const OptionalTensor& k_valid,
                                     bool causal, Scale scale) {
  const Saved saved =
      saved_call(point.vec(), q_offsets, k_offsets, q_valid, k_valid, causal, scale);
  std::vector<Tensor> results =
      below_autograd([&] { return call_hessian(point, direction, saved); });
  attach_second_gradients(direction, results, saved);
  for (Tensor& result : results) {
    result = attach_gradient(kRefusal, point, result, {});
  }
  return results;
}

// As torch's own attention does, it takes the lower precision.
void attend_in_autocast(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  for (const size_t place : {0, 1, 2}) {
    c10::IValue& argument = torch::jit::peek(*stack, place, op.schema().arguments().size());
    const c10::DeviceType device = argument.toTensor().device().type();
    argument = at::autocast::cached_cast(at::autocast::get_autocast_dtype(device),
                                         argument.toTensor(), device);
  }
  op.callBoxed(stack);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string lists =
      "Tensor q_offsets, Tensor k_offsets, Tensor? q_valid=None, Tensor? k_valid=None, *, "
      "bool causal=False, float? scale=None) -> ";
  define<attention_kernel, attention_autograd>(
      library,
      "attention(Tensor q, Tensor k, Tensor v, " + lists + "(Tensor out, Tensor logsumexp)",
      Size::kFromShapesButReadsBack);
  define<backward_kernel, backward_autograd>(
      library,
      "attention_backward(Tensor grad, Tensor q, Tensor k, Tensor v, Tensor out, "
      "Tensor logsumexp, " +
          lists + "(Tensor q, Tensor k, Tensor v)",
      Size::kFromShapesButReadsBack);
  define<hessian_kernel, hessian_autograd>(
      library, "attention_hessian(Tensor[] point, Tensor[] direction, " + lists + "Tensor[]",
      Size::kFromShapesButReadsBack);
  for (const auto key : {c10::DispatchKey::AutocastCPU, c10::DispatchKey::AutocastCUDA}) {
    register_kernel(library, "attention", key,
                    torch::CppFunction::makeFromBoxedFunction<attend_in_autocast>());
  }
}

}  // namespace attending

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& q_offsets,
                 const Tensor& k_offsets, const AttentionOptions& options) {
  return std::get<0>(attending::call_attention(q, k, v, q_offsets, k_offsets, options.q_valid,
                                               options.k_valid, options.causal, options.scale));
}

}  // namespace torch_ops
