// Operators that pad lists, or take the padding off.
#include "lists/output_buffer.h"
#include "lists/padding_rules.h"
#include "op/autograd.h"
#include "op/expansion.h"
#include "op/operator.h"
#include "torch_ops/lists.h"

namespace torch_ops {
namespace {

SymInt check_padding(const Arguments& args, const Tensor& offsets, const SymInt& target,
                     const OptionalTensor& list_valid) {
  SymInt lists = args.offsets("offsets", offsets);
  args.not_negative("target", target);
  args.mask("list_valid", list_valid, lists, "list");
  return lists;
}

Expansion run_pad(const Tensor& offsets, const SymInt& target, const Capacity& capacity,
                  const OptionalTensor& list_valid, bool clip, bool check) {
  const Arguments args("pad_index", "offsets", offsets);
  const SymInt count = check_padding(args, offsets, target, list_valid);
  if (args.is_meta()) {
    return {args, count, capacity};
  }
  const Launcher run(args);
  const Lists lists = lists_view(offsets);
  const PaddedLengths lengths{lists, mask_view(list_valid), target.expect_int(), clip};
  const int64_t clipped_size = saturating_multiply(lists.count, lengths.target);
  const bool regular = clip && !list_valid.has_value() && clipped_size > 0 &&
                       capacity.value_or(clipped_size) == clipped_size;
  if (regular) {
    require_indexable(args, clipped_size, sizeof(int64_t));
  }
  Expansion out(args, count, regular ? Capacity(clipped_size) : capacity);
  Readback readback(args, run, check);
  readback.check_offsets("offsets", lists);
  if (!regular) {
    out.fill(run, readback, lengths, PadIndex{lists}, int64_t{-1});
    return out;
  }
  readback.wait();
  run.for_each_cell(lists.count, lengths.target,
                    ClippedIndex{lists, lengths.target, data_of(out.items), data_of(out.offsets)});
  if (capacity.has_value()) {
    out.needed.fill_(clipped_size);
  }
  return out;
}

TensorPair pad_kernel(const Tensor& offsets, SymInt target, const OptionalTensor& list_valid,
                      bool clip, bool check) {
  return run_pad(offsets, target, {}, list_valid, clip, check).exact();
}

TensorTriple pad_bounded_kernel(const Tensor& offsets, SymInt target, SymInt capacity,
                                const OptionalTensor& list_valid, bool clip, bool check) {
  return run_pad(offsets, target, capacity, list_valid, clip, check).bounded();
}

void pad_into_kernel(const Tensor& index, const Tensor& out_offsets, const Tensor& offsets,
                     SymInt target, const OptionalTensor& list_valid, bool clip, bool check) {
  const Arguments args("pad_index_into", "offsets", offsets);
  const SymInt count = check_padding(args, offsets, target, list_valid);
  const Tensor mask = or_undefined(list_valid);
  output_buffer(args, "index", index, 0, {&offsets, &mask, &out_offsets});
  output_buffer(args, "out_offsets", out_offsets, count + 1, {&offsets, &mask});
  if (args.is_meta()) {
    return;
  }
  const Launcher run(args);
  const Lists lists = lists_view(offsets);
  const PaddedLengths lengths{lists, mask_view(list_valid), target.expect_int(), clip};
  const int64_t capacity = index.size(0);
  Readback readback(args, run, check);
  if (readback.is_checking()) {
    // Scanned aside, so that an error leaves the caller's buffers as they were.
    const Tensor aside = args.empty({count + 1}, at::kLong);
    readback.check_offsets("offsets", lists);
    run.scan(lists.count, lengths, {data_of(aside), capacity, readback.size_slot()});
    const int64_t needed = readback.wait();
    args.require(needed <= capacity, "index must have room for ", needed, " entries, but has ",
                 capacity);
    out_offsets.narrow(0, 0, lists.count + 1).copy_(aside);
  } else {
    run.scan(lists.count, lengths, {data_of(out_offsets), capacity});
  }
  ItemOutput<int64_t> out = index_output(index);
  out.fills_outside = false;
  run.transform_items({index_view(out_offsets), lists.count, capacity}, PadIndex{lists}, out);
}

template <bool kLeft>
Tensor to_padded_kernel(const Tensor& values, const Tensor& offsets, SymInt width,
                        const Tensor& fill, const OptionalTensor& item_valid, bool check) {
  const Arguments args("to_padded", "values", values);
  args.mask("item_valid", item_valid, args.values("values", values), "item");
  args.not_negative("width", width);
  args.same_device("fill", fill);
  args.dtype("fill", fill, values.scalar_type());
  const c10::SymIntArrayRef item_shape = values.sym_sizes().slice(1);
  args.require(fill.dim() == 0 || fill.sym_sizes() == item_shape,
               "fill must be 0-D or have the shape of an item, ", item_shape, ", but has shape ",
               fill.sym_sizes());
  Tensor out =
      args.empty_rows({args.offsets("offsets", offsets), width}, values, values.scalar_type());
  if (args.is_meta()) {
    return out;
  }
  const Launcher run(args);
  const Lists lists = lists_view(offsets, values.size(0));
  check_offsets_now(args, run, lists, check);
  const Tensor rows = with_contiguous_rows(values);
  const Tensor fill_row = fill.expand_symint(item_shape).contiguous().view({1, columns_of(rows)});
  visit_word({&rows, &fill_row}, [&]<class Word>(Tag<Word>, int64_t words) {
    const ToPadded<Word> rule{lists,
                              rows_view<Word>(rows),
                              mask_view(item_valid),
                              rows_view<Word>(fill_row).data,
                              words,
                              out.size(1),
                              kLeft,
                              data_of<Word>(out)};
    if (run.is_cuda() && words == 1 && rule.width % 4 == 0) {
      run.for_each_cell(lists.count, rule.width / 4, ToPaddedByFours<Word>{rule});
    } else {
      run.for_each_cell(lists.count, rule.width * words, rule);
    }
  });
  return out;
}

template <bool kLeft>
Tensor from_padded_kernel(const Tensor& padded, const Tensor& offsets, SymInt size,
                          const OptionalTensor& item_valid, bool check) {
  const Arguments args("from_padded", "padded", padded);
  args.require(padded.dim() >= 2, "padded must have at least 2 dimensions, but has shape ",
               padded.sym_sizes());
  args.length("padded", padded, args.offsets("offsets", offsets), "list");
  args.not_negative("size", size);
  args.mask("item_valid", item_valid, size, "item");
  Tensor out = args.empty_rows({size}, padded, padded.scalar_type(), 2);
  if (args.is_meta()) {
    return out;
  }
  const Launcher run(args);
  const Lists lists = lists_view(offsets, out.size(0));
  Readback readback(args, run, check);
  readback.check_offsets("offsets", lists);
  readback.check({"offsets", "the padded width"}, lists.count,
                 CheckLengthsFit{lists, padded.size(1)});
  readback.wait();
  const Tensor rows = with_contiguous_rows(padded);
  visit_word({&out, &rows}, [&]<class Word>(Tag<Word>, int64_t words) {
    const FromPadded<Word> rule{rows_view<Word>(rows), mask_view(item_valid), words,
                                padded.size(1)};
    const ItemOutput<Word> items{data_of<Word>(out), lists.items, words};
    if constexpr (kLeft) {
      run.transform_items(lists, FromLeftPadded<Word>{lists, rule}, items);
    } else {
      run.transform_items(lists, rule, items);
    }
  });
  return out;
}

// Each of the two is the other's gradient.

template <bool kLeft>
Tensor to_padded_backward(const Tensor& grad, const Saved& saved) {
  return (kLeft ? from_left_padded : from_padded)(grad, saved[0], saved.size, if_defined(saved[1]),
                                                  false);
}
const Formula kToPaddedGradient("to_padded", to_padded_backward<false>);
const Formula kToLeftPaddedGradient("to_padded.left", to_padded_backward<true>);

template <bool kLeft>
Tensor to_padded_autograd(const Tensor& values, const Tensor& offsets, SymInt width,
                          const Tensor& fill, const OptionalTensor& item_valid, bool check) {
  refuse_gradient("to_padded", "fill", fill);
  Tensor out = below_autograd([&] {
    return (kLeft ? to_left_padded : to_padded)(values, offsets, width, fill, item_valid, check);
  });
  if (!needs_gradient(values)) {
    return out;
  }
  return attach_gradient(kLeft ? kToLeftPaddedGradient : kToPaddedGradient, values, out,
                         {{offsets, or_undefined(item_valid)}, values.sym_size(0)});
}

template <bool kLeft>
Tensor from_padded_backward(const Tensor& grad, const Saved& saved) {
  return (kLeft ? to_left_padded : to_padded)(grad, saved[0], saved.size, grad.new_zeros({}),
                                              if_defined(saved[1]), false);
}
const Formula kFromPaddedGradient("from_padded", from_padded_backward<false>);
const Formula kFromLeftPaddedGradient("from_padded.left", from_padded_backward<true>);

template <bool kLeft>
Tensor from_padded_autograd(const Tensor& padded, const Tensor& offsets, SymInt size,
                            const OptionalTensor& item_valid, bool check) {
  Tensor out = below_autograd([&] {
    return (kLeft ? from_left_padded : from_padded)(padded, offsets, size, item_valid, check);
  });
  if (!needs_gradient(padded)) {
    return out;
  }
  return attach_gradient(kLeft ? kFromLeftPaddedGradient : kFromPaddedGradient, padded, out,
                         {{offsets, or_undefined(item_valid)}, padded.sym_size(1)});
}

template <bool kLeft>
void define_padded(torch::Library& library) {
  const std::string side = kLeft ? ".left" : "";
  const std::string masked = "Tensor? item_valid=None, *, bool check=True) -> Tensor";
  define<to_padded_kernel<kLeft>, to_padded_autograd<kLeft>>(
      library,
      "to_padded" + side + "(Tensor values, Tensor offsets, SymInt width, Tensor fill, " + masked);
  define<from_padded_kernel<kLeft>, from_padded_autograd<kLeft>>(
      library, "from_padded" + side + "(Tensor padded, Tensor offsets, SymInt size, " + masked);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string options = "Tensor? list_valid=None, *, bool clip=False, bool check=True) -> ";
  define<pad_kernel>(
      library,
      "pad_index(Tensor offsets, SymInt target, " + options + "(Tensor index, Tensor offsets)",
      Size::kFromData);
  define<pad_bounded_kernel>(
      library, "pad_index.capacity(Tensor offsets, SymInt target, SymInt capacity, " + options +
                   "(Tensor index, Tensor offsets, Tensor needed)");
  define<pad_into_kernel>(
      library,
      "pad_index_into(Tensor(a!) index, Tensor(b!) out_offsets, Tensor offsets, "
      "SymInt target, " +
          options + "()");
  define_padded<false>(library);
  define_padded<true>(library);
}

TensorPair pad_index(const Tensor& offsets, SymInt target, const OptionalTensor& list_valid,
                     bool clip, bool check) {
  return dispatch<pad_kernel>("pad_index", "", offsets, target, list_valid, clip, check);
}

TensorTriple pad_index_bounded(const Tensor& offsets, SymInt target, SymInt capacity,
                               const OptionalTensor& list_valid, bool clip, bool check) {
  return dispatch<pad_bounded_kernel>("pad_index", "capacity", offsets, target, capacity,
                                      list_valid, clip, check);
}

void pad_index_into(const Tensor& index, const Tensor& out_offsets, const Tensor& offsets,
                    SymInt target, const OptionalTensor& list_valid, bool clip, bool check) {
  dispatch<pad_into_kernel>("pad_index_into", "", index, out_offsets, offsets, target, list_valid,
                            clip, check);
}

Tensor to_padded(const Tensor& values, const Tensor& offsets, SymInt width, const Tensor& fill,
                 const OptionalTensor& item_valid, bool check) {
  return dispatch<to_padded_kernel<false>>("to_padded", "", values, offsets, width, fill,
                                           item_valid, check);
}

Tensor from_padded(const Tensor& padded, const Tensor& offsets, SymInt size,
                   const OptionalTensor& item_valid, bool check) {
  return dispatch<from_padded_kernel<false>>("from_padded", "", padded, offsets, size, item_valid,
                                             check);
}

Tensor to_left_padded(const Tensor& values, const Tensor& offsets, SymInt width, const Tensor& fill,
                      const OptionalTensor& item_valid, bool check) {
  return dispatch<to_padded_kernel<true>>("to_padded", "left", values, offsets, width, fill,
                                          item_valid, check);
}

Tensor from_left_padded(const Tensor& padded, const Tensor& offsets, SymInt size,
                        const OptionalTensor& item_valid, bool check) {
  return dispatch<from_padded_kernel<true>>("from_padded", "left", padded, offsets, size,
                                            item_valid, check);
}

}  // namespace torch_ops
