// Operators beside the reducers: count, broadcast, softmax, and the gradient of min and max.
#include "op/autograd.h"
#include "op/operator.h"
#include "op/readback.h"
#include "op/tensor_views.h"
#include "reduce/gradients.h"
#include "reduce/item_rules.h"
#include "torch_ops/reduce.h"

namespace torch_ops {
namespace {

template <class Body>
void visit_float(const Tensor& tensor, Body&& body) {
  if (tensor.scalar_type() == at::kDouble) {
    body(Tag<double>{});
  } else {
    body(Tag<float>{});
  }
}

// It reads no value unless it must tell NaN apart.
Tensor count_kernel(const Tensor& values, const OptionalTensor& offsets,
                    const OptionalTensor& item_valid, bool skip_nan, bool check) {
  const ReductionCall call{values, offsets, item_valid, check};
  const Arguments args = call.arguments("count");
  if (args.is_meta()) {
    return call.empty_result(args, at::kLong);
  }
  const Launcher run(args);
  const Lists lists = call.checked_lists(args, run);
  if (skip_nan && !c10::isIntegralType(values.scalar_type(), true)) {
    return sum(values.eq(values), offsets, item_valid, false, false);
  }
  Tensor counts = item_valid.has_value() ? sum(*item_valid, offsets, {}, false, false)
                                         : args.empty({lists.count}, at::kLong);
  if (!item_valid.has_value()) {
    run.for_each_cell(lists.count, 1, CountItems{lists, data_of(counts)});
  }
  if (values.dim() == 1 && offsets.has_value()) {
    return counts;
  }
  Tensor result = call.empty_result(args, at::kLong);
  result.view({lists.count, columns_of(values)}).copy_(counts.view({lists.count, 1}));
  return result;
}

Tensor broadcast_kernel(const Tensor& per_list, const Tensor& offsets, SymInt size,
                        const OptionalTensor& item_valid, bool check) {
  const Arguments args("broadcast", "per_list", per_list);
  args.values("per_list", per_list);
  args.length("per_list", per_list, args.offsets("offsets", offsets), "list");
  args.not_negative("size", size);
  args.mask("item_valid", item_valid, size, "item");
  Tensor out = args.empty_rows({size}, per_list, per_list.scalar_type());
  if (args.is_meta()) {
    return out;
  }
  const Launcher run(args);
  const Lists lists = lists_view(offsets, out.size(0));
  check_offsets_now(args, run, lists, check);
  const Tensor rows = with_contiguous_rows(per_list);
  visit_word({&rows}, [&]<class Word>(Tag<Word>, int64_t words) {
    const ItemOutput<Word> items{data_of<Word>(out), lists.items, words};
    if (words == 1 && !item_valid.has_value()) {
      run.transform_items(lists, Repeat<Word>{rows_view<Word>(rows)}, items);
    } else {
      run.transform_items(lists, Broadcast<Word>{rows_view<Word>(rows), mask_view(item_valid)},
                          items);
    }
  });
  return out;
}

Tensor broadcast_backward(const Tensor& grad, const Saved& saved) {
  return sum(grad, saved[0], if_defined(saved[1]), false, false);
}
const Formula kBroadcastGradient("broadcast", broadcast_backward);

Tensor broadcast_autograd(const Tensor& per_list, const Tensor& offsets, SymInt size,
                          const OptionalTensor& item_valid, bool check) {
  Tensor out =
      below_autograd([&] { return broadcast(per_list, offsets, size, item_valid, check); });
  if (!needs_gradient(per_list)) {
    return out;
  }
  return attach_gradient(kBroadcastGradient, per_list, out, {{offsets, or_undefined(item_valid)}});
}

constexpr const char* softmax_name(bool is_logarithm) {
  return is_logarithm ? "log_softmax" : "softmax";
}

template <bool kLogarithm>
Tensor softmax_kernel(const Tensor& values, const OptionalTensor& offsets,
                      const OptionalTensor& item_valid, bool check) {
  const ReductionCall call{values, offsets, item_valid, check};
  const Arguments args = call.arguments(softmax_name(kLogarithm));
  require_floating(args, values);
  if (args.is_meta()) {
    return args.empty(values.sym_sizes(), values.scalar_type());
  }
  const Launcher run(args);
  const Lists lists = call.checked_lists(args, run);
  const Tensor rows = with_contiguous_rows(at_least_float32(values));
  const Tensor out = args.empty(values.sym_sizes(), rows.scalar_type());
  visit_float(rows, [&]<class T>(Tag<T>) {
    using Rule = std::conditional_t<kLogarithm, LogSoftmax<T>, Softmax<T>>;
    run.reduce_and_map({lists, values_view(rows), mask_view(item_valid), false}, Rule{},
                       data_of<T>(out));
  });
  return out.to(values.scalar_type());
}

template <bool kLogarithm>
Tensor softmax_autograd(const Tensor& values, const OptionalTensor& offsets,
                        const OptionalTensor& item_valid, bool check) {
  Tensor out = below_autograd(
      [&] { return (kLogarithm ? log_softmax : softmax)(values, offsets, item_valid, check); });
  return needs_gradient(values) ? gradients::attach(softmax_name(kLogarithm),
                                                    {values, offsets, item_valid, check}, out)
                                : out;
}

Tensor extreme_backward_kernel(const Tensor& grad, const Tensor& values, const Tensor& result,
                               const Tensor& offsets, const OptionalTensor& item_valid,
                               bool largest, bool skip_nan) {
  const OptionalTensor some_offsets = offsets;
  const Arguments args =
      ReductionCall{values, some_offsets, item_valid, false}.arguments("extreme_backward");
  require_floating(args, values);
  for (const auto& [name, per_list] : {std::pair{"grad", &grad}, std::pair{"result", &result}}) {
    args.same_items("values", values, name, *per_list);
    args.dtype(name, *per_list, values.scalar_type());
    args.length(name, *per_list, offsets.sym_size(0) - 1, "list");
  }
  if (args.is_meta()) {
    return args.empty(values.sym_sizes(), values.scalar_type());
  }
  const Launcher run(args);
  const auto prepare = [](const Tensor& tensor) {
    return with_contiguous_rows(at_least_float32(tensor));
  };
  const Tensor items = prepare(values);
  const Tensor results = prepare(result);
  const Tensor grads = prepare(grad);
  const Tensor out = args.empty(values.sym_sizes(), items.scalar_type());
  const ReduceInput in{lists_view(offsets, values.size(0)), values_view(items),
                       mask_view(item_valid), skip_nan};
  visit_float(items, [&]<class T>(Tag<T>) {
    const Rows<T> extremes = rows_view<T>(results);
    if (largest) {
      run.reduce_and_map(in, ShareAmongTies<true, T>{extremes, rows_view<T>(grads)},
                         data_of<T>(out));
    } else {
      run.reduce_and_map(in, ShareAmongTies<false, T>{extremes, rows_view<T>(grads)},
                         data_of<T>(out));
    }
  });
  return out.to(values.scalar_type());
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string lists = "(Tensor values, Tensor? offsets, Tensor? item_valid=None, *, ";
  define<count_kernel>(library,
                       "count" + lists + "bool skip_nan=False, bool check=True) -> Tensor");
  const std::string shares = lists + "bool check=True) -> Tensor";
  autocast_to_float32(
      library, define<softmax_kernel<false>, softmax_autograd<false>>(library, "softmax" + shares));
  autocast_to_float32(library, define<softmax_kernel<true>, softmax_autograd<true>>(
                                   library, "log_softmax" + shares));
  define<broadcast_kernel, broadcast_autograd>(
      library,
      "broadcast(Tensor per_list, Tensor offsets, SymInt size, Tensor? item_valid=None, *, "
      "bool check=True) -> Tensor");
  define<extreme_backward_kernel>(
      library,
      "extreme_backward(Tensor grad, Tensor values, Tensor result, Tensor offsets, "
      "Tensor? item_valid=None, *, bool largest=True, bool skip_nan=False) -> Tensor");
}

Tensor count(const Tensor& values, const OptionalTensor& offsets, const OptionalTensor& item_valid,
             bool skip_nan, bool check) {
  return dispatch<count_kernel>("count", "", values, offsets, item_valid, skip_nan, check);
}

Tensor broadcast(const Tensor& per_list, const Tensor& offsets, SymInt size,
                 const OptionalTensor& item_valid, bool check) {
  return dispatch<broadcast_kernel>("broadcast", "", per_list, offsets, size, item_valid, check);
}

Tensor softmax(const Tensor& values, const OptionalTensor& offsets,
               const OptionalTensor& item_valid, bool check) {
  return dispatch<softmax_kernel<false>>("softmax", "", values, offsets, item_valid, check);
}

Tensor log_softmax(const Tensor& values, const OptionalTensor& offsets,
                   const OptionalTensor& item_valid, bool check) {
  return dispatch<softmax_kernel<true>>("log_softmax", "", values, offsets, item_valid, check);
}

Tensor gradients::extreme_backward(const Tensor& grad, const Tensor& values, const Tensor& result,
                                   const Tensor& offsets, const OptionalTensor& item_valid,
                                   bool largest, bool skip_nan) {
  return dispatch<extreme_backward_kernel>("extreme_backward", "", grad, values, result, offsets,
                                           item_valid, largest, skip_nan);
}

}  // namespace torch_ops
