// Checking a call of an attention operator, and running it batch by batch.
#pragma once

#include <ATen/OpMathType.h>
#include <ATen/autocast_mode.h>
#include <ATen/ops/constant_pad_nd.h>
#include <c10/util/strides.h>

#include <cmath>

#include "attention/kernels.h"
#include "op/launcher.h"
#include "torch_ops/attention.h"

namespace torch_ops::attending {

using Scale = std::optional<double>;

// It brings each batch into the form that its kernel takes.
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
    for_each_batch(choose_kernel, [&](const Problem& problem) {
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
    for_each_batch(choose_kernel, [&](const Problem& problem) {
      const BatchRows& queries = problem.batch.queries;
      const Attended part{prepared(queries, was.out).contiguous(),
                          queries.taken_from(was.logsumexp).contiguous()};
      put_gradients(problem.batch,
                    kernel_.backward(problem, part, prepared(queries, grad).contiguous()), all.q,
                    all.k, all.v);
    });
    return {or_zeros(all.q, in_.q.sym_sizes(), dtype()),
            or_zeros(all.k, in_.k.sym_sizes(), dtype()),
            or_zeros(all.v, in_.v.sym_sizes(), dtype())};
  }

  std::vector<Tensor> hessian(const Tensor& grad, at::TensorList direction) {
    Four all;
    for_each_batch(plain_kernel, [&](const Problem& problem) {
      const auto& [queries, keys] = problem.batch;
      const auto [q, k, v, out] =
          hessian_product(problem, prepared(queries, grad),
                          {prepared(queries, direction[0]), prepared(keys, direction[1], true),
                           prepared(keys, direction[2], true), prepared(queries, direction[3])});
      put_gradients(problem.batch, {q, k, v}, all[0], all[1], all[2]);
      queries.put(restored(out, in_.v.size(2)), all[3], in_.q.size(0));
    });
    return {or_zeros(all[0], in_.q.sym_sizes(), dtype()),
            or_zeros(all[1], in_.k.sym_sizes(), dtype()),
            or_zeros(all[2], in_.v.sym_sizes(), dtype()), or_zeros(all[3], out_shape(), dtype())};
  }

  void require_like(Name name, const Tensor& tensor, c10::SymIntArrayRef shape,
                    at::ScalarType type) const {
    args.rank(name, tensor, std::ssize(shape));
    args.dtype(name, tensor, type);
    for (int64_t dim = 0; dim < tensor.dim(); ++dim) {
      args.require(tensor.sym_size(dim).sym_eq(shape[dim]), name, " must have the shape ", shape,
                   ", but has ", tensor.sym_sizes());
    }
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
  void for_each_batch(Kernel (*choose)(const Operands&), const Body& body) {
    if (args.is_meta()) {
      return;
    }
    const Launcher run(args);
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    kernel_ = choose(in_);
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

  void put_gradients(const Batch& batch, const Operands& part, Tensor& q, Tensor& k,
                     Tensor& v) const {
    batch.queries.put(restored(part.q, in_.q.size(2)), q, in_.q.size(0));
    batch.keys.put(restored(summed_over_group(part.k), in_.k.size(2)), k, in_.k.size(0));
    batch.keys.put(restored(summed_over_group(part.v), in_.v.size(2)), v, in_.k.size(0));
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

}  // namespace torch_ops::attending
