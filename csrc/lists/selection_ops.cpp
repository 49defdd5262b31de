// Operators that pick items, or say which to pick.
#include "lists/selection_rules.h"
#include "lists/sum_by_index.h"
#include "op/autograd.h"
#include "op/expansion.h"
#include "op/operator.h"
#include "torch_ops/lists.h"

namespace torch_ops {
namespace {

TensorPair take_kernel(const Tensor& table, const Tensor& index, bool check) {
  const Arguments args("take", "table", table);
  args.values("table", table);
  args.signed_index("index", index);
  const Tensor out = args.empty_rows(index.sym_sizes(), table, table.scalar_type());
  const Tensor found = args.empty(index.sym_sizes(), at::kBool);
  if (args.is_meta()) {
    return {out, found};
  }
  const Launcher run(args);
  const Tensor flat = flat_index(index);
  Readback readback(args, run, check);
  readback.check({index.dim() == 1 ? "index" : "index.flatten()"}, flat.size(0),
                 CheckIndex{index_view(flat), table.size(0)});
  readback.wait();
  const Tensor rows = with_contiguous_rows(table);
  visit_word({&rows}, [&]<class Word>(Tag<Word>, int64_t words) {
    run.for_each_cell(flat.size(0), greater<int64_t>(words, 1),
                      Take<Word>{rows_view<Word>(rows), table.size(0), index_view(flat), words,
                                 data_of<Word>(out), data_of<bool>(found)});
  });
  return {out, found};
}

Tensor take_backward(const Tensor& grad, const Saved& saved) {
  const int64_t rank = saved[0].dim();
  const Tensor per_item = rank == 0 ? grad.unsqueeze(0) : grad.flatten(0, rank - 1);
  return sum_by_index(per_item, saved[0].flatten(), saved.size);
}
const Formula kTakeGradient("take", take_backward);

TensorPair take_autograd(const Tensor& table, const Tensor& index, bool check) {
  auto [out, found] = below_autograd([&] { return take(table, index, check); });
  if (!needs_gradient(table)) {
    return {out, found};
  }
  return {attach_gradient(kTakeGradient, table, out, {{index}, table.sym_size(0)}), found};
}

Expansion run_expand(const Tensor& starts, const Tensor& stops, const Capacity& capacity,
                     bool check) {
  const Arguments args("expand_ranges", "starts", starts);
  const SymInt count = args.bounds("starts", starts);
  args.bounds("stops", stops);
  args.length("stops", stops, count, "start");
  Expansion out(args, count, capacity);
  if (!args.is_meta()) {
    const Launcher run(args);
    const RangeLengths lengths{index_view(starts), index_view(stops)};
    Readback readback(args, run, check);
    readback.check({"starts", "stops"}, starts.size(0),
                   CheckRanges{lengths.starts, lengths.stops, kMaxIndex});
    out.fill(run, readback, lengths, RangeItems{lengths.starts}, int64_t{-1});
  }
  return out;
}

TensorPair expand_kernel(const Tensor& starts, const Tensor& stops, bool check) {
  return run_expand(starts, stops, {}, check).exact();
}

TensorTriple expand_bounded_kernel(const Tensor& starts, const Tensor& stops, SymInt capacity,
                                   bool check) {
  return run_expand(starts, stops, capacity, check).bounded();
}

Tensor match_kernel(const Tensor& offsets, const Tensor& other, SymInt size,
                    const OptionalTensor& list_valid, bool check) {
  const Arguments args("match_items", "offsets", offsets);
  const SymInt count = args.same_lists("offsets", offsets, "other", other);
  args.not_negative("size", size);
  args.mask("list_valid", list_valid, count, "list");
  Tensor out = args.empty({size}, at::kLong);
  if (args.is_meta()) {
    return out;
  }
  const Launcher run(args);
  const Lists lists = lists_view(offsets, out.size(0));
  const MatchItems rule{lists_view(other), mask_view(list_valid)};
  Readback readback(args, run, check);
  readback.check_offsets("offsets", lists);
  readback.check_offsets("other", rule.other);
  readback.check({"one operand", "that of the other"}, lists.count,
                 CheckSameLengths{lists, rule.other, rule.list_valid});
  readback.wait();
  run.transform_items(lists, rule, index_output(out));
  return out;
}

Tensor locate_kernel(const Tensor& offsets, const Tensor& positions, const Tensor& position_offsets,
                     const OptionalTensor& position_valid, bool check) {
  const Arguments args("locate_items", "offsets", offsets);
  args.same_lists("offsets", offsets, "position_offsets", position_offsets);
  args.rank("positions", positions, 1);
  args.signed_index("positions", positions);
  args.mask("position_valid", position_valid, positions.sym_size(0), "position");
  Tensor out = args.empty(positions.sym_sizes(), at::kLong);
  if (args.is_meta()) {
    return out;
  }
  const Launcher run(args);
  const Tensor flat = flat_index(positions);
  const Lists position_lists = lists_view(position_offsets, out.size(0));
  const LocateItems rule{lists_view(offsets), index_view(flat), mask_view(position_valid)};
  run.transform_items(position_lists, rule, index_output(out));
  Readback readback(args, run, check);
  readback.check_offsets("offsets", rule.lists);
  readback.check_offsets("position_offsets", position_lists);
  readback.check({"positions"}, out.size(0), CheckLocated{rule, position_lists, data_of(out)});
  readback.wait();
  return out;
}

Tensor locate_rows_kernel(const Tensor& positions, SymInt rows,
                          const OptionalTensor& position_valid, bool check) {
  const Arguments args("locate_rows", "positions", positions);
  args.rank("positions", positions, 1);
  args.signed_index("positions", positions);
  args.not_negative("rows", rows);
  args.mask("position_valid", position_valid, positions.sym_size(0), "position");
  Tensor out = args.empty(positions.sym_sizes(), at::kLong);
  if (args.is_meta()) {
    return out;
  }
  const Launcher run(args);
  const Tensor flat = flat_index(positions);
  Readback readback(args, run, check);
  const LocateRows rule{index_view(flat), mask_view(position_valid), rows.expect_int(),
                        data_of(out), readback.flag_slot()};
  run.for_each_cell(out.size(0), 1, rule);
  if (readback.wait() != 0) {
    Readback search(args, run, true);
    search.check({"positions"}, out.size(0), rule);
    search.wait();
  }
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string check = ", *, bool check=True) -> ";
  define<take_kernel, take_autograd>(
      library, "take(Tensor table, Tensor index" + check + "(Tensor values, Tensor found)");
  define<expand_kernel>(
      library,
      "expand_ranges(Tensor starts, Tensor stops" + check + "(Tensor index, Tensor offsets)",
      Size::kFromData);
  define<expand_bounded_kernel>(
      library, "expand_ranges.capacity(Tensor starts, Tensor stops, SymInt capacity" + check +
                   "(Tensor index, Tensor offsets, Tensor needed)");
  define<match_kernel>(
      library, "match_items(Tensor offsets, Tensor other, SymInt size, Tensor? list_valid=None" +
                   check + "Tensor");
  define<locate_rows_kernel>(
      library,
      "locate_rows(Tensor positions, SymInt rows, Tensor? position_valid=None" + check + "Tensor");
  define<locate_kernel>(library,
                        "locate_items(Tensor offsets, Tensor positions, Tensor position_offsets, "
                        "Tensor? position_valid=None" +
                            check + "Tensor");
}

TensorPair take(const Tensor& table, const Tensor& index, bool check) {
  return dispatch<take_kernel>("take", "", table, index, check);
}

TensorPair expand_ranges(const Tensor& starts, const Tensor& stops, bool check) {
  return dispatch<expand_kernel>("expand_ranges", "", starts, stops, check);
}

TensorTriple expand_ranges_bounded(const Tensor& starts, const Tensor& stops, SymInt capacity,
                                   bool check) {
  return dispatch<expand_bounded_kernel>("expand_ranges", "capacity", starts, stops, capacity,
                                         check);
}

Tensor match_items(const Tensor& offsets, const Tensor& other, SymInt size,
                   const OptionalTensor& list_valid, bool check) {
  return dispatch<match_kernel>("match_items", "", offsets, other, size, list_valid, check);
}

Tensor locate_rows(const Tensor& positions, SymInt rows, const OptionalTensor& position_valid,
                   bool check) {
  return dispatch<locate_rows_kernel>("locate_rows", "", positions, rows, position_valid, check);
}

Tensor locate_items(const Tensor& offsets, const Tensor& positions, const Tensor& position_offsets,
                    const OptionalTensor& position_valid, bool check) {
  return dispatch<locate_kernel>("locate_items", "", offsets, positions, position_offsets,
                                 position_valid, check);
}

}  // namespace torch_ops
