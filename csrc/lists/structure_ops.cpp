// Operators that each state one fact of structure, so that a traced graph shows it as one node.
#include "lists/structure_rules.h"
#include "op/autograd.h"
#include "op/operator.h"
#include "op/readback.h"
#include "op/tensor_views.h"
#include "torch_ops/lists.h"

namespace torch_ops {
namespace {

Tensor visible_items_kernel(const Tensor& offsets, SymInt size, const OptionalTensor& item_valid,
                            bool check) {
  const Arguments args("visible_items", "offsets", offsets);
  args.offsets("offsets", offsets);
  args.not_negative("size", size);
  args.mask("item_valid", item_valid, size, "item");
  Tensor out = args.empty({size}, at::kBool);
  if (!args.is_meta()) {
    const Launcher run(args);
    const Lists lists = lists_view(offsets, out.size(0));
    check_offsets_now(args, run, lists, check);
    run.for_each_cell(out.size(0), 1,
                      VisibleItems{lists, mask_view(item_valid), data_of<bool>(out)});
  }
  return out;
}

Tensor replace_hidden_kernel(const Tensor& values, const Tensor& visible) {
  const Arguments args("replace_hidden", "values", values);
  const SymInt count = args.values("values", values);
  args.mask("visible", visible, count, "row");
  Tensor out = args.empty_rows({count}, values, values.scalar_type());
  if (args.is_meta()) {
    return out;
  }
  const Launcher run(args);
  const Tensor first = args.empty({}, at::kLong);
  run.find_least(out.size(0), FirstVisible{mask_view(visible), data_of(first)});
  const Tensor rows = with_contiguous_rows(values);
  const Tensor ones = rows.new_ones({1, columns_of(rows)});
  visit_word({&rows, &ones}, [&]<class Word>(Tag<Word>, int64_t words) {
    run.for_each_cell(out.size(0), words,
                      ReplaceHidden<Word>{rows_view<Word>(rows), mask_view(visible), data_of(first),
                                          rows_view<Word>(ones), words, data_of<Word>(out)});
  });
  return out;
}

Tensor replace_hidden_backward(const Tensor& grad, const Saved& saved) {
  Tensor visible = saved[0];
  while (visible.dim() < grad.dim()) {
    visible = visible.unsqueeze(-1);
  }
  return grad.where(visible, 0);
}
const Formula kReplaceHiddenGradient("replace_hidden", replace_hidden_backward);

Tensor replace_hidden_autograd(const Tensor& values, const Tensor& visible) {
  Tensor out = below_autograd([&] { return replace_hidden(values, visible); });
  return needs_gradient(values) ? attach_gradient(kReplaceHiddenGradient, values, out, {{visible}})
                                : out;
}

TensorPair hide_lists_kernel(const Tensor& offsets, const Tensor& keep, SymInt size, bool check) {
  const Arguments args("hide_lists", "offsets", offsets);
  const SymInt count = args.offsets("offsets", offsets);
  args.mask("keep", keep, count, "list");
  args.not_negative("size", size);
  const Tensor starts = args.empty({count + 2}, at::kLong);
  const Tensor stops = args.empty({count + 2}, at::kLong);
  if (!args.is_meta()) {
    const Launcher run(args);
    const Lists lists = lists_view(offsets, size.expect_int());
    check_offsets_now(args, run, lists, check);
    run.for_each(starts.size(0),
                 KeptRanges{lists, mask_view(keep), data_of(starts), data_of(stops)});
  }
  return {starts, stops};
}

Tensor hides_items_kernel(const Tensor& offsets, const Tensor& keep, bool check) {
  const Arguments args("hides_items", "offsets", offsets);
  args.mask("keep", keep, args.offsets("offsets", offsets), "list");
  Tensor out = args.empty({}, at::kBool);
  if (!args.is_meta()) {
    const Launcher run(args);
    const Lists lists = lists_view(offsets);
    check_offsets_now(args, run, lists, check);
    run.find_least(lists.count, HidesItems{lists, mask_view(keep), data_of<bool>(out)});
  }
  return out;
}

Tensor trim_lists_kernel(const Tensor& offsets, const Tensor& outer, bool check) {
  const Arguments args("trim_lists", "offsets", offsets);
  Tensor out = args.empty({args.offsets("offsets", offsets) + 1}, at::kLong);
  args.offsets("outer", outer);
  if (!args.is_meta()) {
    const Launcher run(args);
    const Lists lists = lists_view(offsets);
    const Lists outer_lists = lists_view(outer, lists.count);
    Readback readback(args, run, check);
    readback.check_offsets("offsets", lists);
    readback.check_offsets("outer", outer_lists);
    readback.wait();
    run.for_each(out.size(0), TrimLists{lists, outer_lists, data_of(out)});
  }
  return out;
}

Tensor checked_index_kernel(const Tensor& index, SymInt rows, const OptionalTensor& index_valid,
                            bool check) {
  const Arguments args("checked_index", "index", index);
  args.rank("index", index, 1);
  args.signed_index("index", index);
  args.not_negative("rows", rows);
  args.mask("index_valid", index_valid, index.sym_size(0), "entry");
  Tensor out = args.empty(index.sym_sizes(), at::kLong);
  if (!args.is_meta()) {
    const Launcher run(args);
    const Tensor flat = flat_index(index);
    const CheckedIndex rule{index_view(flat), mask_view(index_valid), rows.expect_int(),
                            data_of(out)};
    Readback readback(args, run, check);
    readback.check({"index"}, out.size(0), CheckPresentIndex{{rule.index, rule.rows}, rule.valid});
    readback.wait();
    run.for_each(out.size(0), rule);
  }
  return out;
}

Tensor packed_offsets_kernel(const Tensor& offsets, const OptionalTensor& keep, bool check) {
  const Arguments args("packed_offsets", "offsets", offsets);
  const SymInt count = args.offsets("offsets", offsets);
  args.mask("keep", keep, count, "list");
  Tensor out = args.empty({count + 1}, at::kLong);
  if (!args.is_meta()) {
    const Launcher run(args);
    const Lists lists = lists_view(offsets);
    check_offsets_now(args, run, lists, check);
    run.scan(lists.count, KeptLengths{lists, mask_view(keep)}, {data_of(out)});
  }
  return out;
}

Tensor product_offsets_kernel(const Tensor& offsets, const Tensor& other, SymInt size, bool check) {
  const Arguments args("product_offsets", "offsets", offsets);
  args.same_lists("offsets", offsets, "other", other);
  args.not_negative("size", size);
  if (args.is_meta()) {
    return args.empty({size + 1}, at::kLong);
  }
  const Launcher run(args);
  const Tensor counts = args.empty({size}, at::kLong);
  const Lists lists = lists_view(offsets, counts.size(0));
  const PartnerLength rule{lists_view(other)};
  Readback readback(args, run, check);
  readback.check_offsets("offsets", lists);
  readback.check_offsets("other", rule.partners);
  readback.wait();
  run.transform_items(lists, rule, ItemOutput<int64_t>{data_of(counts), counts.size(0)});
  return counts_to_offsets(counts, false);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string check = ", *, bool check=True) -> ";
  define<visible_items_kernel>(
      library,
      "visible_items(Tensor offsets, SymInt size, Tensor? item_valid=None" + check + "Tensor");
  define<replace_hidden_kernel, replace_hidden_autograd>(
      library, "replace_hidden(Tensor values, Tensor visible) -> Tensor");
  define<hide_lists_kernel>(library, "hide_lists(Tensor offsets, Tensor keep, SymInt size" + check +
                                         "(Tensor starts, Tensor stops)");
  define<hides_items_kernel>(library, "hides_items(Tensor offsets, Tensor keep" + check + "Tensor");
  define<trim_lists_kernel>(library, "trim_lists(Tensor offsets, Tensor outer" + check + "Tensor");
  define<checked_index_kernel>(
      library,
      "checked_index(Tensor index, SymInt rows, Tensor? index_valid=None" + check + "Tensor");
  define<packed_offsets_kernel>(
      library, "packed_offsets(Tensor offsets, Tensor? keep=None" + check + "Tensor");
  define<product_offsets_kernel>(
      library, "product_offsets(Tensor offsets, Tensor other, SymInt size" + check + "Tensor");
}

Tensor visible_items(const Tensor& offsets, SymInt size, const OptionalTensor& item_valid,
                     bool check) {
  return dispatch<visible_items_kernel>("visible_items", "", offsets, size, item_valid, check);
}

Tensor replace_hidden(const Tensor& values, const Tensor& visible) {
  return dispatch<replace_hidden_kernel>("replace_hidden", "", values, visible);
}

TensorPair hide_lists(const Tensor& offsets, const Tensor& keep, SymInt size, bool check) {
  return dispatch<hide_lists_kernel>("hide_lists", "", offsets, keep, size, check);
}

Tensor hides_items(const Tensor& offsets, const Tensor& keep, bool check) {
  return dispatch<hides_items_kernel>("hides_items", "", offsets, keep, check);
}

Tensor trim_lists(const Tensor& offsets, const Tensor& outer, bool check) {
  return dispatch<trim_lists_kernel>("trim_lists", "", offsets, outer, check);
}

Tensor checked_index(const Tensor& index, SymInt rows, const OptionalTensor& index_valid,
                     bool check) {
  return dispatch<checked_index_kernel>("checked_index", "", index, rows, index_valid, check);
}

Tensor packed_offsets(const Tensor& offsets, const OptionalTensor& keep, bool check) {
  return dispatch<packed_offsets_kernel>("packed_offsets", "", offsets, keep, check);
}

Tensor product_offsets(const Tensor& offsets, const Tensor& other, SymInt size, bool check) {
  return dispatch<product_offsets_kernel>("product_offsets", "", offsets, other, size, check);
}

}  // namespace torch_ops
