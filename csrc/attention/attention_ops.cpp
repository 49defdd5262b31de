// Attention within lists, and the operator for its gradients.
#include <ATen/OpMathType.h>
#include <ATen/autocast_mode.h>
#include <ATen/ops/constant_pad_nd.h>
#include <c10/util/strides.h>

#include <cmath>

#include "attention/kernels.h"
#include "op/autograd.h"
#include "op/launcher.h"
#include "op/operator.h"
#include "torch_ops/attention.h"

namespace torch_ops {
namespace attending {
namespace {

using Scale = std::optional<double>;

// One call of either operator, which brings each batch into the form that its kernel takes.
class Call {
 public:
  Call(const char* op, Operands in, const Tensor& q_offsets, const Tensor& k_offsets,
       AttentionOptions options)
      : args(op, "q", in.q),
        in_(std::move(in)),
        q_offsets_(q_offsets),
        k_offsets_(k_offsets),
        options_(std::move(options)) {
    check();
  }

  c10::SymDimVector out_shape() const {
    return {in_.q.sym_size(0), in_.q.sym_size(1), in_.v.sym_size(2)};
  }
  c10::SymDimVector logsumexp_shape() const { return {in_.q.sym_size(0), in_.q.sym_size(1)}; }
  at::ScalarType dtype() const { return in_.q.scalar_type(); }

  Attended forward() {
    Attended all;
    for_each_batch([&](const Problem& problem) {
      const BatchRows& rows = problem.batch.queries;
      const Attended part = kernel_.forward(problem);
      rows.put(restored(part.out, in_.v.size(2)), all.out, in_.q.size(0));
      rows.put(part.logsumexp, all.logsumexp, in_.q.size(0));
    });
    return {or_zeros(all.out, out_shape(), dtype()),
            or_zeros(all.logsumexp, logsumexp_shape(), at::toOpMathType(dtype()))};
  }

  Operands backward(const Attended& was, const Tensor& grad) {
    Operands all;
    for_each_batch([&](const Problem& problem) {
      const auto& [queries, keys] = problem.batch;
      const Attended part{prepared(queries, was.out).contiguous(),
                          queries.taken_from(was.logsumexp).contiguous()};
      const auto [q, k, v] = kernel_.backward(problem, part, prepared(queries, grad).contiguous());
      queries.put(restored(q, in_.q.size(2)), all.q, in_.q.size(0));
      keys.put(restored(summed_over_group(k), in_.k.size(2)), all.k, in_.k.size(0));
      keys.put(restored(summed_over_group(v), in_.v.size(2)), all.v, in_.k.size(0));
    });
    return {or_zeros(all.q, in_.q.sym_sizes(), dtype()),
            or_zeros(all.k, in_.k.sym_sizes(), dtype()),
            or_zeros(all.v, in_.v.sym_sizes(), dtype())};
  }

  const Arguments args;

 private:
  void check() const {
    const auto& [q, k, v] = in_;
    args.require(q.is_floating_point() && q.element_size() > 1,
                 "q must be float16, bfloat16, float32 or float64, but is ", dtype_name(dtype()));
    for (const auto& [name, tensor] : {std::pair{"q", &q}, {"k", &k}, {"v", &v}}) {
      args.rank(name, *tensor, 3);
      args.dtype(name, *tensor, dtype());
    }
    args.length("v", v, k.sym_size(0), "key");
    args.require(k.sym_size(2).sym_eq(q.sym_size(2)), "k must be as wide as q, ", q.sym_size(2),
                 ", but its width is ", k.sym_size(2));
    args.require(v.sym_size(1).sym_eq(k.sym_size(1)), "v must have as many heads as k, ",
                 k.sym_size(1), ", but has ", v.sym_size(1));
    args.require(k.sym_size(1).sym_gt(0) & q.sym_size(2).sym_gt(0),
                 "k must have a head and a column, but has shape ", k.sym_sizes());
    args.require((q.sym_size(1) % k.sym_size(1)).sym_eq(0), "the heads of q, ", q.sym_size(1),
                 ", must be a multiple of those of k, ", k.sym_size(1));
    args.same_lists("q_offsets", q_offsets_, "k_offsets", k_offsets_);
    args.mask("q_valid", options_.q_valid, q.sym_size(0), "query");
    args.mask("k_valid", options_.k_valid, k.sym_size(0), "key");
  }

  template <class Body>
  void for_each_batch(const Body& body) {
    if (args.is_meta()) {
      return;
    }
    const Launcher run(args);
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    kernel_ = choose_kernel(in_);
    const double scale = options_.scale.value_or(1 / std::sqrt(in_.q.size(2)));
    const int64_t width = greater(in_.q.size(2), in_.v.size(2));
    const int64_t cells = in_.q.size(1) * ceil_div<int64_t>(width, 64) * 64;
    for (const Batch& batch : make_batches(args, {q_offsets_, options_.q_valid, in_.q.size(0)},
                                           {k_offsets_, options_.k_valid, in_.k.size(0)},
                                           kernel_.lengths, options_.causal, cells)) {
      if (in_.q.size(1) > 0) {
        const Operands own{prepared(batch.queries, in_.q), prepared(batch.keys, in_.k, true),
                           prepared(batch.keys, in_.v, true)};
        body(Problem{batch, own, options_.causal, scale});
      }
    }
  }

  int64_t copies_of_head() const {
    return kernel_.shares_heads ? 1 : in_.q.size(1) / in_.k.size(1);
  }

  // Columns of zeros change no product. The kernels load 16 aligned bytes at a time.
  Tensor prepared(const BatchRows& rows, const Tensor& all, bool of_keys = false) const {
    const int64_t step = kernel_.width_step;
    const int64_t width = ceil_div(greater(in_.q.size(2), in_.v.size(2)), step) * step;
    Tensor part = rows.taken_from(all).to(kernel_.dtype);
    if (of_keys && copies_of_head() > 1) {
      part = part.unsqueeze(2).expand({-1, -1, copies_of_head(), -1}).flatten(1, 2);
    }
    if (part.size(2) < width) {
      part = at::constant_pad_nd(part, {0, width - part.size(2)});
    }
    const auto address = reinterpret_cast<uintptr_t>(part.const_data_ptr());
    const bool fits = part.stride(2) == 1 && part.stride(1) == width && part.stride(0) > 0 &&
                      part.stride(0) % step == 0 && address % 16 == 0;
    return fits ? part : args.empty(part.sym_sizes(), kernel_.dtype).copy_(part);
  }

  Tensor restored(const Tensor& part, int64_t width) const {
    return part.narrow(2, 0, width).to(dtype());
  }

  Tensor summed_over_group(const Tensor& part) const {
    return copies_of_head() == 1 ? part : part.unflatten(1, {-1, copies_of_head()}).sum(2);
  }

  // With the strides that Meta gives, in dimensions of size 1 too.
  Tensor or_zeros(const Tensor& all, c10::SymIntArrayRef shape, at::ScalarType type) const {
    if (all.defined()) {
      return all.as_strided_(all.sizes(), c10::contiguous_strides(all.sizes()));
    }
    const Tensor out = args.empty(shape, type);
    return args.is_meta() ? out : out.zero_();
  }

  const Operands in_;
  const Tensor& q_offsets_;
  const Tensor& k_offsets_;
  const AttentionOptions options_;
  Kernel kernel_{};
};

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
  const auto require = [&](const char* name, const Tensor& tensor, const c10::SymDimVector& shape,
                           at::ScalarType dtype) {
    call.args.rank(name, tensor, std::ssize(shape));
    call.args.dtype(name, tensor, dtype);
    for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
      call.args.require(tensor.sym_size(dim).sym_eq(shape[dim]), name, " must have the shape ",
                        c10::SymIntArrayRef(shape), ", but has ", tensor.sym_sizes());
    }
  };
  require("grad", grad, call.out_shape(), call.dtype());
  require("out", out, call.out_shape(), call.dtype());
  require("logsumexp", logsumexp, call.logsumexp_shape(), at::toOpMathType(call.dtype()));
  auto [dq, dk, dv] = call.backward({out, logsumexp}, grad);
  return {std::move(dq), std::move(dk), std::move(dv)};
}

template <class... Parameters>
TensorPair call_attention(const Parameters&... parameters) {
  return dispatch<attention_kernel>("attention", "", parameters...);
}

template <class... Parameters>
TensorTriple call_backward(const Parameters&... parameters) {
  return dispatch<backward_kernel>("attention_backward", "", parameters...);
}

// The options are `causal`, and then the scale if there is one.
std::vector<Tensor> gradients(const Tensor& grad, const Saved& saved) {
  const Scale scale = saved.options.size() > 1 ? Scale(saved.options[1]) : std::nullopt;
  auto [q, k, v] =
      call_backward(grad, saved[0], saved[1], saved[2], saved[3], saved[4], saved[5], saved[6],
                    if_defined(saved[7]), if_defined(saved[8]), saved.options[0] != 0, scale);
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
    Saved saved{{q, k, v, out, logsumexp, q_offsets, k_offsets, or_undefined(q_valid),
                 or_undefined(k_valid)},
                0,
                {causal ? 1.0 : 0.0}};
    if (scale.has_value()) {
      saved.options.push_back(*scale);
    }
    out = attach_gradient(kAttentionGradient, {q, k, v}, out, std::move(saved));
  }
  return {out, logsumexp};
}

std::vector<Tensor> refuse(const Tensor& /*grad*/, const Saved& /*saved*/) {
  TORCH_CHECK_NOT_IMPLEMENTED(false,
                              "torch_ops::attention has no second derivative and no forward mode, "
                              "since torch's fused kernels have none");
}

const Formula kRefusal("attention_backward", refuse);

// It refuses only once a second derivative is taken: torch.func.grad records every backward.
TensorTriple backward_autograd(const Tensor& grad, const Tensor& q, const Tensor& k,
                               const Tensor& v, const Tensor& out, const Tensor& logsumexp,
                               const Tensor& q_offsets, const Tensor& k_offsets,
                               const OptionalTensor& q_valid, const OptionalTensor& k_valid,
                               bool causal, Scale scale) {
  const auto [dq, dk, dv] = below_autograd([&] {
    return call_backward(grad, q, k, v, out, logsumexp, q_offsets, k_offsets, q_valid, k_valid,
                         causal, scale);
  });
  const auto refusing = [&](const Tensor& result) {
    return attach_gradient(kRefusal, {grad, q, k, v}, result, {});
  };
  return {refusing(dq), refusing(dk), refusing(dv)};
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
