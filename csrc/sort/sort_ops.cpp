// Sorting within lists, and what rests on it.
#include "op/autograd.h"
#include "op/operator.h"
#include "op/readback.h"
#include "op/tensor_views.h"
#include "sort/equality_rules.h"
#include "torch_ops/lists.h"

namespace torch_ops {
namespace {

struct SortCall {
  const Tensor& values;
  const Tensor& offsets;
  const OptionalTensor& item_valid;
  bool descending;
  bool check;

  Arguments arguments(const char* op) const {
    const Arguments args(op, "values", values);
    args.rank("values", values, 1);
    if (values.is_complex() || !dtype_of(values.scalar_type()).has_value()) {
      args.require(false, "values must be bool, an integer or a float of 16 bits or more, but is ",
                   dtype_name(values.scalar_type()));
    }
    args.offsets("offsets", offsets);
    args.mask("item_valid", item_valid, values.sym_size(0), "item");
    return args;
  }

  // Kernels are built for words of 32 and 64 bits, which hold the narrower dtypes exactly.
  at::ScalarType sorted_dtype() const {
    const at::ScalarType word = values.is_floating_point() ? at::kFloat : at::kInt;
    return values.element_size() < 4 ? word : values.scalar_type();
  }

  // Calls `body(words, order)`.
  template <class Body>
  void visit_words(const Body& body) const {
    const Tensor words = values.to(sorted_dtype()).contiguous();
    const auto visit = [&]<class Word>(Tag<Word>) {
      body(rows_view<Word>(words).data,
           Order<Word>(words.is_floating_point(), words.is_signed(), descending));
    };
    words.element_size() == 4 ? visit(Tag<uint32_t>{}) : visit(Tag<uint64_t>{});
  }

  // Outputs that are not wanted are undefined.
  void run(const Arguments& args, const Tensor& sorted, const Tensor& valid, const Tensor& index,
           bool positions) const {
    const Launcher run(args);
    const Lists lists = lists_view(offsets, values.size(0));
    check_offsets_now(args, run, lists, check);
    if (lists.items == 0) {
      return;
    }
    visit_words([&]<class Word>(const Word* words, const Order<Word>& order) {
      const SortedItems<Word> out{data_or_null<Word>(sorted), data_or_null<bool>(valid),
                                  data_or_null(index)};
      const SortLists<Word> sort{lists, words, mask_view(item_valid), order, positions, out};
      TORCH_OPS_ON_DEVICE(run, sort_lists(sort));
    });
  }
};

template <bool kPositions>
Tensor index_kernel(const Tensor& values, const Tensor& offsets, const OptionalTensor& item_valid,
                    bool descending, bool check) {
  const SortCall call{values, offsets, item_valid, descending, check};
  const Arguments args = call.arguments(kPositions ? "argsort" : "sort_index");
  Tensor index = args.empty(values.sym_sizes(), at::kLong);
  if (!args.is_meta()) {
    call.run(args, {}, {}, index, kPositions);
  }
  return index;
}

TensorPair sort_kernel(const Tensor& values, const Tensor& offsets,
                       const OptionalTensor& item_valid, bool descending, bool check) {
  const SortCall call{values, offsets, item_valid, descending, check};
  const Arguments args = call.arguments("sort");
  const Tensor valid = args.empty(values.sym_sizes(), at::kBool);
  if (args.is_meta()) {
    return {args.empty(values.sym_sizes(), values.scalar_type()), valid};
  }
  const Tensor sorted = args.empty(values.sym_sizes(), call.sorted_dtype());
  call.run(args, sorted, valid, {}, false);
  return {sorted.to(values.scalar_type()), valid};
}

// The first result is the chosen items' index, or with kValues the items themselves.
template <bool kValues>
TensorTriple topk_kernel(const Tensor& values, const Tensor& offsets, SymInt count,
                         const OptionalTensor& item_valid, bool largest, bool check) {
  const SortCall call{values, offsets, item_valid, largest, check};
  const Arguments args = call.arguments(kValues ? "topk_values" : "topk");
  args.not_negative("k", count);
  const SymInt rows = offsets.sym_size(0) - 1;
  const bool may_overflow = count.maybe_as_int().value_or(0) > INT32_MAX;
  const SymInt room = may_overflow ? values.sym_size(0) : values.sym_size(0).min(rows * count);
  const Tensor positions = args.empty({room}, at::kLong);
  const Tensor new_offsets = args.empty({rows + 1}, at::kLong);
  const at::ScalarType dtype = kValues ? values.scalar_type() : at::kLong;
  if (args.is_meta()) {
    return {args.empty({room}, dtype), positions, new_offsets};
  }
  const Launcher run(args);
  const Lists lists = lists_view(offsets, values.size(0));
  check_offsets_now(args, run, lists, check);
  const int64_t k = count.expect_int();
  run.scan(lists.count, LengthsUpTo{lists, k}, {data_of(new_offsets), positions.size(0)});
  const Lists chosen = lists_view(new_offsets, positions.size(0));
  if (chosen.items == 0) {
    return {args.empty({room}, dtype), positions, new_offsets};
  }
  if constexpr (kWithCuda) {
    if (run.is_cuda() && k <= cuda::kMostSelected && lists.items <= INT32_MAX) {
      const Tensor items = args.empty({room}, kValues ? call.sorted_dtype() : dtype);
      call.visit_words([&]<class Word>(const Word* words, const Order<Word>& order) {
        cuda::select_first<Word>({lists, words, mask_view(item_valid), order, static_cast<int>(k),
                                  data_of(new_offsets), chosen.items,
                                  kValues ? data_of<Word>(items) : nullptr,
                                  kValues ? nullptr : data_of(items), data_of(positions)});
      });
      return {items.to(dtype), positions, new_offsets};
    }
  }
  const Tensor index = args.empty({room}, at::kLong);
  const Tensor sorted = argsort(values, offsets, item_valid, largest, false);
  run.transform_items(chosen, FirstSorted{lists, data_of(sorted), true}, index_output(index));
  run.transform_items(chosen, FirstSorted{lists, data_of(sorted), false}, index_output(positions));
  return {kValues ? std::get<0>(take(values, index, false)) : index, positions, new_offsets};
}

Tensor run_starts_kernel(const Tensor& values, const Tensor& offsets,
                         const OptionalTensor& item_valid, bool check) {
  const SortCall call{values, offsets, item_valid, false, check};
  const Arguments args = call.arguments("run_starts");
  Tensor starts = args.empty(values.sym_sizes(), at::kBool);
  if (args.is_meta()) {
    return starts;
  }
  const Launcher run(args);
  const Lists lists = lists_view(offsets, values.size(0));
  check_offsets_now(args, run, lists, check);
  call.visit_words([&]<class Word>(const Word* words, const Order<Word>& order) {
    run.transform_items(lists, DiffersFromPrevious<Word>{words, mask_view(item_valid), order},
                        ItemOutput<bool>{data_of<bool>(starts), lists.items});
  });
  return starts;
}

Tensor isin_kernel(const Tensor& values, const Tensor& offsets, const Tensor& members,
                   const Tensor& member_offsets, const OptionalTensor& member_valid, bool check) {
  const OptionalTensor all_valid;
  const SortCall call{values, offsets, all_valid, false, check};
  const Arguments args = call.arguments("isin_lists");
  args.rank("members", members, 1);
  args.dtype("members", members, values.scalar_type());
  args.same_lists("offsets", offsets, "member_offsets", member_offsets);
  args.mask("member_valid", member_valid, members.sym_size(0), "member");
  Tensor found = args.empty(values.sym_sizes(), at::kBool);
  if (args.is_meta()) {
    return found;
  }
  const Launcher run(args);
  const Lists lists = lists_view(offsets, values.size(0));
  const Lists member_lists = lists_view(member_offsets, members.size(0));
  Readback readback(args, run, check);
  readback.check_offsets("offsets", lists);
  readback.check_offsets("member_offsets", member_lists);
  readback.wait();
  const TensorPair sorted = below_autograd([&] {
    return sort(members.to(call.sorted_dtype()), member_offsets, member_valid, false, false);
  });
  const MaskView is_present =
      member_valid.has_value() ? mask_view(std::get<1>(sorted)) : MaskView{};
  call.visit_words([&]<class Word>(const Word* words, const Order<Word>& order) {
    const IsAmongSorted<Word> rule{words, member_lists, data_of<Word>(std::get<0>(sorted)),
                                   is_present, order};
    run.transform_items(lists, rule, ItemOutput<bool>{data_of<bool>(found), lists.items});
  });
  return found;
}

Tensor sort_backward(const Tensor& grad, const Saved& saved) {
  return scatter_rows(grad, saved[0], saved.size);
}
const Formula kSortGradient("sort", sort_backward);

// The gradient needs the index, so the values are then taken by it.
TensorPair sort_autograd(const Tensor& values, const Tensor& offsets,
                         const OptionalTensor& item_valid, bool descending, bool check) {
  if (!needs_gradient(values)) {
    return below_autograd([&] { return sort(values, offsets, item_valid, descending, check); });
  }
  SortCall{values, offsets, item_valid, descending, check}.arguments("sort");
  Tensor index;
  const auto [sorted, valid] = below_autograd([&] {
    index = sort_index(values, offsets, item_valid, descending, check);
    if (item_valid.has_value()) {
      index = index.masked_fill(std::get<0>(take(*item_valid, index, false)).logical_not(), -1);
    }
    return take(values, index, false);
  });
  return {attach_gradient(kSortGradient, values, sorted, {{index}, values.sym_size(0)}), valid};
}

TensorTriple topk_values_autograd(const Tensor& values, const Tensor& offsets, SymInt k,
                                  const OptionalTensor& item_valid, bool largest, bool check) {
  if (!needs_gradient(values)) {
    return below_autograd(
        [&] { return topk_values(values, offsets, k, item_valid, largest, check); });
  }
  SortCall{values, offsets, item_valid, largest, check}.arguments("topk_values");
  const auto [index, positions, new_offsets] = topk(values, offsets, k, item_valid, largest, check);
  const Tensor chosen = below_autograd([&] { return std::get<0>(take(values, index, false)); });
  return {attach_gradient(kSortGradient, values, chosen, {{index}, values.sym_size(0)}), positions,
          new_offsets};
}

Tensor searchsorted_kernel(const Tensor& values, const Tensor& offsets, const Tensor& sorted,
                           const Tensor& sorted_offsets, const OptionalTensor& sorted_valid,
                           bool right, bool check_order, bool check) {
  const OptionalTensor all_valid;
  const SortCall call{values, offsets, all_valid, false, check};
  const Arguments args = call.arguments("searchsorted");
  args.rank("sorted", sorted, 1);
  args.dtype("sorted", sorted, values.scalar_type());
  args.same_lists("offsets", offsets, "sorted_offsets", sorted_offsets);
  args.mask("sorted_valid", sorted_valid, sorted.sym_size(0), "sorted item");
  Tensor places = args.empty(values.sym_sizes(), at::kLong);
  if (args.is_meta()) {
    return places;
  }
  const Launcher run(args);
  const Lists lists = lists_view(offsets, values.size(0));
  const Lists sorted_lists = lists_view(sorted_offsets, sorted.size(0));
  const Tensor keys = sorted.to(call.sorted_dtype()).contiguous();
  const MaskView is_present = mask_view(sorted_valid);
  Readback readback(args, run, check || check_order);
  if (check) {
    readback.check_offsets("offsets", lists);
    readback.check_offsets("sorted_offsets", sorted_lists);
  }
  int64_t* const unsorted = check_order ? readback.flag_slot() : nullptr;
  call.visit_words([&]<class Word>(const Word* words, const Order<Word>& order) {
    const Word* const sorted_words = rows_view<Word>(keys).data;
    if (unsorted != nullptr) {
      const Tensor flags = args.empty(sorted.sym_sizes(), at::kBool);
      run.transform_items(sorted_lists, IsOutOfOrder<Word>{sorted_words, is_present, order},
                          ItemOutput<bool>{data_of<bool>(flags), sorted_lists.items});
      run.find_least(sorted_lists.items,
                     FirstFlaggedList{sorted_lists, data_of<bool>(flags), unsorted});
    }
    const int64_t list = readback.wait();
    args.require(unsorted == nullptr || list < 0,
                 "each list must be sorted, with NaN and then missing items last, but list ", list,
                 " is not");
    run.transform_items(
        lists, PlaceInSorted<Word>{words, sorted_lists, sorted_words, is_present, order, right},
        index_output(places));
  });
  return places;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string lists =
      "(Tensor values, Tensor offsets, Tensor? item_valid=None, *, bool descending=False, "
      "bool check=True) -> ";
  define<sort_kernel, sort_autograd>(library, "sort" + lists + "(Tensor values, Tensor valid)");
  define<index_kernel<true>>(library, "argsort" + lists + "Tensor");
  define<index_kernel<false>>(library, "sort_index" + lists + "Tensor");
  const std::string top =
      "(Tensor values, Tensor offsets, SymInt k, Tensor? item_valid=None, *, bool largest=True, "
      "bool check=True) -> ";
  const std::string places = "Tensor positions, Tensor offsets)";
  define<topk_kernel<false>>(library, "topk" + top + "(Tensor index, " + places);
  define<topk_kernel<true>, topk_values_autograd>(
      library, "topk_values" + top + "(Tensor values, " + places);
  define<run_starts_kernel>(library,
                            "run_starts(Tensor values, Tensor offsets, Tensor? item_valid=None, *, "
                            "bool check=True) -> Tensor");
  define<searchsorted_kernel>(
      library,
      "searchsorted(Tensor values, Tensor offsets, Tensor sorted, Tensor sorted_offsets, "
      "Tensor? sorted_valid=None, *, bool right=False, bool check_order=False, bool check=True) -> "
      "Tensor");
  define<isin_kernel>(library,
                      "isin_lists(Tensor values, Tensor offsets, Tensor members, "
                      "Tensor member_offsets, Tensor? member_valid=None, *, bool check=True) -> "
                      "Tensor");
}

TensorPair sort(const Tensor& values, const Tensor& offsets, const OptionalTensor& item_valid,
                bool descending, bool check) {
  return dispatch<sort_kernel>("sort", "", values, offsets, item_valid, descending, check);
}

Tensor argsort(const Tensor& values, const Tensor& offsets, const OptionalTensor& item_valid,
               bool descending, bool check) {
  return dispatch<index_kernel<true>>("argsort", "", values, offsets, item_valid, descending,
                                      check);
}

TensorTriple topk(const Tensor& values, const Tensor& offsets, SymInt k,
                  const OptionalTensor& item_valid, bool largest, bool check) {
  return dispatch<topk_kernel<false>>("topk", "", values, offsets, k, item_valid, largest, check);
}

TensorTriple topk_values(const Tensor& values, const Tensor& offsets, SymInt k,
                         const OptionalTensor& item_valid, bool largest, bool check) {
  return dispatch<topk_kernel<true>>("topk_values", "", values, offsets, k, item_valid, largest,
                                     check);
}

Tensor run_starts(const Tensor& values, const Tensor& offsets, const OptionalTensor& item_valid,
                  bool check) {
  return dispatch<run_starts_kernel>("run_starts", "", values, offsets, item_valid, check);
}

Tensor isin_lists(const Tensor& values, const Tensor& offsets, const Tensor& members,
                  const Tensor& member_offsets, const OptionalTensor& member_valid, bool check) {
  return dispatch<isin_kernel>("isin_lists", "", values, offsets, members, member_offsets,
                               member_valid, check);
}

Tensor searchsorted(const Tensor& values, const Tensor& offsets, const Tensor& sorted,
                    const Tensor& sorted_offsets, const OptionalTensor& sorted_valid, bool right,
                    bool check_order, bool check) {
  return dispatch<searchsorted_kernel>("searchsorted", "", values, offsets, sorted, sorted_offsets,
                                       sorted_valid, right, check_order, check);
}

Tensor sort_index(const Tensor& values, const Tensor& offsets, const OptionalTensor& item_valid,
                  bool descending, bool check) {
  return dispatch<index_kernel<false>>("sort_index", "", values, offsets, item_valid, descending,
                                       check);
}

}  // namespace torch_ops
