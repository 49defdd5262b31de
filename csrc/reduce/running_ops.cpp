// Running sums, products and extremes within lists.
#include <ATen/TensorOperators.h>
#include <ATen/ops/view_as_real.h>
#include <ATen/ops/where.h>

#include "op/autograd.h"
#include "op/launcher.h"
#include "op/operator.h"
#include "op/tensor_views.h"
#include "reduce/gradients.h"
#include "reduce/running.h"
#include "torch_ops/lists.h"
#include "torch_ops/reduce.h"

namespace torch_ops {
namespace {

struct RunningCall {
  ReductionCall lists;
  bool reverse;
  bool exclusive = false;
  Tensor decay{};

  // Of `values`, which are the call's own in a type that the fold is built for.
  template <template <class> class Fold, class Integer>
  Tensor run(const Arguments& args, const Tensor& values) const {
    const Launcher run(args);
    const Lists checked = lists.checked_lists(args, run);
    Tensor out = args.empty(values.sym_sizes(), values.scalar_type());
    if (out.numel() == 0) {
      return out;
    }
    const Tensor rows =
        with_contiguous_rows(values.is_complex() ? at::view_as_real(values) : values);
    const Tensor factors = decay.defined() ? decay_matrix(values) : Tensor();
    const auto launch = [&]<class Item>(Tag<Item>) {
      Running<Fold<Item>> call{
          checked, rows_view<Item>(rows), columns_of(rows), mask_view(lists.item_valid),
          reverse, data_of<Item>(out),    exclusive};
      if (factors.defined()) {
        call.decay = rows_view<Item>(factors);
        call.decay_column_stride = factors.stride(1);
      }
      TORCH_OPS_ON_DEVICE(run, running(call));
    };
    if (rows.scalar_type() == at::kFloat) {
      launch(Tag<float>{});
    } else if (rows.scalar_type() == at::kDouble) {
      launch(Tag<double>{});
    } else if constexpr (!std::is_void_v<Integer>) {
      launch(Tag<Integer>{});
    }
    return out;
  }

  // `[items, columns]`, as a view wherever the decay is the same for all columns or all items.
  Tensor decay_matrix(const Tensor& values) const {
    return at_least_float32(decay).expand(values.sizes()).reshape({values.size(0), -1});
  }

  // The tensors are the offsets, the mask, and then `more`.
  Saved saved(std::initializer_list<Tensor> more) const {
    Saved all{{or_undefined(lists.offsets), or_undefined(lists.item_valid)},
              lists.values.sym_size(0),
              {reverse ? 1.0 : 0.0, exclusive ? 1.0 : 0.0}};
    all.tensors.insert(all.tensors.end(), more);
    return all;
  }
};

// A call as its formula sees it.
struct SavedRun {
  explicit SavedRun(const Saved& saved)
      : offsets(if_defined(saved[0])),
        valid(if_defined(saved[1])),
        size(saved.size),
        reverse(saved.options[0] != 0),
        exclusive(saved.options[1] != 0) {}

  // What each item is owed for the results from its own on, if each passes `decay` of itself on.
  Tensor owed(const Tensor& grad, const Tensor& decay) const {
    const Tensor passed =
        exclusive ? grad : grad.masked_fill((decay == 0) & ~grad.isfinite(), 0) * decay;
    const Tensor of_later = decayed_sum(passed, decay, offsets, valid, !reverse, true, false);
    return exclusive ? of_later : of_later + grad;
  }

  // Zero at the items that took no part. It selects, so a NaN there cannot leak.
  Tensor masked(const Tensor& per_item) const {
    Tensor present =
        offsets.has_value() ? visible_items(*offsets, size, valid, false) : or_undefined(valid);
    while (present.defined() && present.dim() < per_item.dim()) {
      present = present.unsqueeze(-1);
    }
    return present.defined() ? at::where(present, per_item, 0) : per_item;
  }

  OptionalTensor offsets;
  OptionalTensor valid;
  SymInt size;
  bool reverse;
  bool exclusive;
};

void require_real(const Arguments& args, const Tensor& values) {
  if (values.is_complex()) {
    args.require(false, "values must be real, but is ", dtype_name(values.scalar_type()));
  }
}

Tensor cumsum_kernel(const Tensor& values, const OptionalTensor& offsets,
                     const OptionalTensor& item_valid, bool reverse, bool check) {
  const RunningCall call{{values, offsets, item_valid, check}, reverse};
  const Arguments args = call.lists.arguments("cumsum");
  const at::ScalarType dtype = total_dtype(values.scalar_type());
  return args.is_meta()
             ? args.empty(values.sym_sizes(), dtype)
             : call.run<folds::Sum, uint64_t>(args, at_least_float32(values.to(dtype))).to(dtype);
}

Tensor cumsum_autograd(const Tensor& values, const OptionalTensor& offsets,
                       const OptionalTensor& item_valid, bool reverse, bool check) {
  Tensor out = below_autograd([&] { return cumsum(values, offsets, item_valid, reverse, check); });
  if (!needs_gradient(values)) {
    return out;
  }
  return gradients::attach(reverse ? "reverse cumsum" : "cumsum",
                           {values, offsets, item_valid, check}, out);
}

Tensor decayed_kernel(const Tensor& values, const Tensor& decay, const OptionalTensor& offsets,
                      const OptionalTensor& item_valid, bool reverse, bool exclusive, bool check) {
  const RunningCall call{{values, offsets, item_valid, check}, reverse, exclusive, decay};
  const Arguments args = call.lists.arguments("decayed_sum");
  require_floating(args, values);
  args.rank("decay", decay, values.dim());
  args.dtype("decay", decay, values.scalar_type());
  for (int64_t dim = 0; dim < values.dim(); ++dim) {
    args.require(decay.sym_size(dim).sym_eq(values.sym_size(dim)),
                 "decay must have the shape of values, ", values.sym_sizes(), ", but has ",
                 decay.sym_sizes(), "; it may be an expanded view");
  }
  return args.is_meta() ? args.empty(values.sym_sizes(), values.scalar_type())
                        : call.run<folds::DecayedSum, void>(args, at_least_float32(values))
                              .to(values.scalar_type());
}

// For the values, and for the decay if the values were saved.
std::vector<Tensor> decayed_backward(const Tensor& grad, const Saved& saved) {
  const SavedRun in(saved);
  const Tensor decay = in.masked(saved[2]);
  const Tensor owed = in.owed(in.masked(grad), decay);
  if (!saved[3].defined()) {
    return {owed, Tensor()};
  }
  return {owed, owed * decayed_sum(saved[3], decay, in.offsets, in.valid, in.reverse, true, false)};
}

const Formula kDecayedGradient("decayed_sum", decayed_backward);

Tensor decayed_autograd(const Tensor& values, const Tensor& decay, const OptionalTensor& offsets,
                        const OptionalTensor& item_valid, bool reverse, bool exclusive,
                        bool check) {
  Tensor out = below_autograd(
      [&] { return decayed_sum(values, decay, offsets, item_valid, reverse, exclusive, check); });
  if (!needs_gradient(values) && !needs_gradient(decay)) {
    return out;
  }
  const RunningCall call{{values, offsets, item_valid, check}, reverse, exclusive};
  return attach_gradient(kDecayedGradient, {values, decay}, out,
                         call.saved({decay, needs_gradient(decay) ? values : Tensor()}));
}

Tensor cumprod_kernel(const Tensor& values, const OptionalTensor& offsets,
                      const OptionalTensor& item_valid, bool reverse, bool exclusive, bool check) {
  const RunningCall call{{values, offsets, item_valid, check}, reverse, exclusive};
  const Arguments args = call.lists.arguments("cumprod");
  require_real(args, values);
  const at::ScalarType dtype = total_dtype(values.scalar_type());
  return args.is_meta()
             ? args.empty(values.sym_sizes(), dtype)
             : call.run<folds::Product, uint64_t>(args, at_least_float32(values.to(dtype)))
                   .to(dtype);
}

// With no division, so it is right at zeros.
Tensor cumprod_backward(const Tensor& grad, const Saved& saved) {
  const SavedRun in(saved);
  const Tensor values = in.masked(saved[2]);
  return in.owed(in.masked(grad), values) *
         cumprod(values, in.offsets, in.valid, in.reverse, true, false);
}

const Formula kCumprodGradient("cumprod", cumprod_backward);

Tensor cumprod_autograd(const Tensor& values, const OptionalTensor& offsets,
                        const OptionalTensor& item_valid, bool reverse, bool exclusive,
                        bool check) {
  Tensor out = below_autograd(
      [&] { return cumprod(values, offsets, item_valid, reverse, exclusive, check); });
  const RunningCall call{{values, offsets, item_valid, check}, reverse, exclusive};
  return needs_gradient(values)
             ? attach_gradient(kCumprodGradient, values, out, call.saved({values}))
             : out;
}

template <bool kLargest>
Tensor running_extreme_kernel(const Tensor& values, const OptionalTensor& offsets,
                              const OptionalTensor& item_valid, bool reverse, bool check) {
  const RunningCall call{{values, offsets, item_valid, check}, reverse};
  const Arguments args = call.lists.arguments(kLargest ? "cummax" : "cummin");
  require_real(args, values);
  const at::ScalarType dtype = values.scalar_type();
  args.require(dtype != at::kUInt64, "values must fit in int64, but is uint64");
  if (args.is_meta()) {
    return args.empty(values.sym_sizes(), dtype);
  }
  const Tensor wide = at_least_float32(values.to(total_dtype(dtype)));
  return (kLargest ? call.run<folds::Max, int64_t>(args, wide)
                   : call.run<folds::Min, int64_t>(args, wide))
      .to(dtype);
}

// An item that equals its result is owed the gradients up to the next such item.
Tensor running_extreme_backward(const Tensor& grad, const Saved& saved) {
  const SavedRun in(saved);
  const Tensor leads = (saved[2] == saved[3]) | saved[2].isnan();
  return at::where(leads, in.owed(in.masked(grad), (~leads).to(grad.scalar_type())), 0);
}

const Formula kRunningExtremeGradient("cummax or cummin", running_extreme_backward);

template <bool kLargest>
Tensor running_extreme_autograd(const Tensor& values, const OptionalTensor& offsets,
                                const OptionalTensor& item_valid, bool reverse, bool check) {
  Tensor out = below_autograd(
      [&] { return (kLargest ? cummax : cummin)(values, offsets, item_valid, reverse, check); });
  const RunningCall call{{values, offsets, item_valid, check}, reverse};
  return needs_gradient(values)
             ? attach_gradient(kRunningExtremeGradient, values, out, call.saved({values, out}))
             : out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string lists = "Tensor? offsets, Tensor? item_valid=None, *, bool reverse=False, ";
  const std::string inclusive = lists + "bool check=True) -> Tensor";
  const std::string either = lists + "bool exclusive=False, bool check=True) -> Tensor";
  autocast_to_float32(library, define<cumsum_kernel, cumsum_autograd>(
                                   library, "cumsum(Tensor values, " + inclusive));
  autocast_to_float32(library, define<cumprod_kernel, cumprod_autograd>(
                                   library, "cumprod(Tensor values, " + either));
  define<decayed_kernel, decayed_autograd>(library,
                                           "decayed_sum(Tensor values, Tensor decay, " + either);
  define<running_extreme_kernel<true>, running_extreme_autograd<true>>(
      library, "cummax(Tensor values, " + inclusive);
  define<running_extreme_kernel<false>, running_extreme_autograd<false>>(
      library, "cummin(Tensor values, " + inclusive);
}

Tensor cumsum(const Tensor& values, const OptionalTensor& offsets, const OptionalTensor& item_valid,
              bool reverse, bool check) {
  return dispatch<cumsum_kernel>("cumsum", "", values, offsets, item_valid, reverse, check);
}

Tensor decayed_sum(const Tensor& values, const Tensor& decay, const OptionalTensor& offsets,
                   const OptionalTensor& item_valid, bool reverse, bool exclusive, bool check) {
  return dispatch<decayed_kernel>("decayed_sum", "", values, decay, offsets, item_valid, reverse,
                                  exclusive, check);
}

Tensor cumprod(const Tensor& values, const OptionalTensor& offsets,
               const OptionalTensor& item_valid, bool reverse, bool exclusive, bool check) {
  return dispatch<cumprod_kernel>("cumprod", "", values, offsets, item_valid, reverse, exclusive,
                                  check);
}

Tensor cummax(const Tensor& values, const OptionalTensor& offsets, const OptionalTensor& item_valid,
              bool reverse, bool check) {
  return dispatch<running_extreme_kernel<true>>("cummax", "", values, offsets, item_valid, reverse,
                                                check);
}

Tensor cummin(const Tensor& values, const OptionalTensor& offsets, const OptionalTensor& item_valid,
              bool reverse, bool check) {
  return dispatch<running_extreme_kernel<false>>("cummin", "", values, offsets, item_valid, reverse,
                                                 check);
}

}  // namespace torch_ops
