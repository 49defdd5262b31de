// Operators that derive one description of lists from another, and the checks that containers make.
#include "lists/offset_rules.h"
#include "lists/output_buffer.h"
#include "op/expansion.h"
#include "op/operator.h"
#include "torch_ops/lists.h"

namespace torch_ops {
namespace {

void check_offsets_kernel(const Tensor& offsets, SymInt size) {
  const Arguments args("check_offsets", "offsets", offsets);
  args.offsets("offsets", offsets);
  if (!args.is_meta()) {
    check_offsets_now(args, Launcher(args), lists_view(offsets, size.expect_int()), true);
  }
}

void check_ranges_kernel(const Tensor& starts, const Tensor& stops, SymInt size) {
  const Arguments args("check_ranges", "starts", starts);
  args.bounds("stops", stops);
  args.length("stops", stops, args.bounds("starts", starts), "start");
  if (!args.is_meta()) {
    const Launcher run(args);
    Readback readback(args, run, true);
    readback.check({"starts", "stops"}, starts.size(0),
                   CheckRanges{index_view(starts), index_view(stops), size.expect_int()});
    readback.wait();
  }
}

void check_capacity_kernel(const Tensor& needed, SymInt capacity) {
  const Arguments args("check_capacity", "needed", needed);
  args.rank("needed", needed, 0);
  args.dtype("needed", needed, at::kLong);
  if (!args.is_meta()) {
    const Launcher run(args);
    Readback readback(args, run, true);
    readback.check({"needed"}, 1,
                   CheckCapacity{needed.const_data_ptr<int64_t>(), capacity.expect_int()});
    readback.wait();
  }
}

Tensor counts_to_offsets_kernel(const Tensor& counts, bool check) {
  const Arguments args("counts_to_offsets", "counts", counts);
  Tensor offsets = args.empty({args.bounds("counts", counts) + 1}, at::kLong);
  if (!args.is_meta()) {
    const Launcher run(args);
    Readback readback(args, run, check);
    readback.check({"counts"}, counts.size(0), CheckCounts{index_view(counts)});
    readback.wait();
    run.scan(counts.size(0), Counts{index_view(counts)}, {data_of(offsets)});
  }
  return offsets;
}

// `out` is undefined unless the caller gave a buffer.
Tensor run_flatten(const char* op, const Tensor& out, const Tensor& outer, const Tensor& inner,
                   bool check) {
  const Arguments args(op, "outer", outer);
  const SymInt entries = args.offsets("outer", outer) + 1;
  args.offsets("inner", inner);
  Tensor result = output_buffer(args, "out", out, entries, {&outer, &inner});
  if (args.is_meta()) {
    return result;
  }
  const Launcher run(args);
  const Lists inner_lists = lists_view(inner);
  Readback readback(args, run, check);
  readback.check_offsets("outer", lists_view(outer, inner_lists.count));
  readback.check_offsets("inner", inner_lists);
  readback.wait();
  run.for_each_cell(outer.size(0), 1,
                    FlattenOffsets{index_view(outer), inner_lists, data_of(result)});
  return result;
}

Tensor flatten_kernel(const Tensor& outer, const Tensor& inner, bool check) {
  return run_flatten("flatten_offsets", {}, outer, inner, check);
}

void flatten_into_kernel(const Tensor& out, const Tensor& outer, const Tensor& inner, bool check) {
  run_flatten("flatten_offsets_into", out, outer, inner, check);
}

Tensor regular_size_kernel(const Tensor& offsets, bool check) {
  const Arguments args("regular_size", "offsets", offsets);
  args.offsets("offsets", offsets);
  Tensor size = args.empty({}, at::kLong);
  if (args.is_meta()) {
    return size;
  }
  const Launcher run(args);
  const Lists lists = lists_view(offsets);
  Readback readback(args, run, check);
  readback.check_offsets("offsets", lists);
  readback.check({"offsets", "list 0"}, lists.count, CheckRegular{lists});
  run.for_each(1, DescribeLayout{lists, nullptr, data_of(size)});
  readback.wait();
  return size;
}

Tensor regular_layout_kernel(const Tensor& offsets) {
  const Arguments args("regular_layout", "offsets", offsets);
  args.offsets("offsets", offsets);
  Tensor layout = args.empty({4}, at::kLong);
  if (!args.is_meta()) {
    const Launcher run(args);
    const Lists lists = lists_view(offsets);
    const Tensor report = args.empty({static_cast<int64_t>(sizeof(Fault))}, at::kByte);
    run.find_fault(lists.count, CheckRegular{lists}, data_of<Fault>(report));
    run.for_each(1, DescribeLayout{lists, data_of<Fault>(report), data_of(layout)});
  }
  return layout;
}

Tensor max_length_kernel(const Tensor& offsets, bool check) {
  const Arguments args("max_length", "offsets", offsets);
  args.offsets("offsets", offsets);
  Tensor length = args.empty({}, at::kLong);
  if (!args.is_meta()) {
    const Launcher run(args);
    const Lists lists = lists_view(offsets);
    check_offsets_now(args, run, lists, check);
    run.find_least(lists.count, Longest{lists, data_of(length)});
  }
  return length;
}

TensorPair run_parents(const Tensor& offsets, const Capacity& capacity, bool check) {
  const Arguments args("parents", "offsets", offsets);
  args.offsets("offsets", offsets);
  Expansion out(args, 0, capacity);
  if (!args.is_meta()) {
    const Launcher run(args);
    const Lists lists = lists_view(offsets);
    Readback readback(args, run, check);
    readback.check_offsets("offsets", lists);
    run.for_each(1, VisibleSize{lists, out.scan_output(readback).total});
    out.allocate(readback);
    run.transform_items(
        lists, Parents{},
        ItemOutput<int64_t>{
            .data = data_of(out.items), .size = out.items.size(0), .outside = -1, .packed = true});
  }
  return {out.items, out.needed};
}

Tensor parents_kernel(const Tensor& offsets, bool check) {
  return std::get<0>(run_parents(offsets, {}, check));
}

TensorPair parents_bounded_kernel(const Tensor& offsets, SymInt capacity, bool check) {
  return run_parents(offsets, capacity, check);
}

Tensor local_index_kernel(const Tensor& offsets, SymInt size, bool check) {
  const Arguments args("local_index", "offsets", offsets);
  args.offsets("offsets", offsets);
  args.not_negative("size", size);
  Tensor out = args.empty({size}, at::kLong);
  if (!args.is_meta()) {
    const Launcher run(args);
    const Lists lists = lists_view(offsets, out.size(0));
    check_offsets_now(args, run, lists, check);
    run.transform_items(lists, LocalIndex{}, index_output(out));
  }
  return out;
}

TensorPair run_nonlocal_ranges(const char* op, const Tensor& starts_buffer,
                               const Tensor& stops_buffer, const Tensor& distincts,
                               const SymInt& groups) {
  const Arguments args(op, "distincts", distincts);
  args.rank("distincts", distincts, 1);
  args.signed_index("distincts", distincts);
  args.not_negative("groups", groups);
  const SymInt length = distincts.sym_size(0);
  args.require(length.sym_eq(0) | (groups.sym_gt(0) & (length % groups.max(1)).sym_eq(0)),
               "groups must divide the length of distincts, ", length, ", but is ", groups);
  const Tensor starts =
      output_buffer(args, "starts", starts_buffer, groups, {&distincts, &stops_buffer});
  const Tensor stops = output_buffer(args, "stops", stops_buffer, groups, {&distincts});
  if (!args.is_meta()) {
    const Launcher run(args);
    const int64_t count = groups.expect_int();
    const int64_t block = distincts.size(0) / greater<int64_t>(count, 1);
    run.segmented_reduce<UsedLength>(
        {{IndexView::regular(block), count, distincts.size(0)}, values_view(distincts), {}, false},
        {data_of(stops)});
    run.for_each(count, BlockRanges{block, data_of(starts), data_of(stops)});
  }
  return {starts, stops};
}

TensorPair nonlocal_ranges_kernel(const Tensor& distincts, SymInt groups) {
  return run_nonlocal_ranges("nonlocal_ranges", {}, {}, distincts, groups);
}

void nonlocal_ranges_into_kernel(const Tensor& starts, const Tensor& stops, const Tensor& distincts,
                                 SymInt groups) {
  run_nonlocal_ranges("nonlocal_ranges_into", starts, stops, distincts, groups);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string check = ", *, bool check=True) -> ";
  define<check_offsets_kernel>(library, "check_offsets(Tensor offsets, SymInt size) -> ()");
  define<check_ranges_kernel>(library,
                              "check_ranges(Tensor starts, Tensor stops, SymInt size) -> ()");
  define<check_capacity_kernel>(library, "check_capacity(Tensor needed, SymInt capacity) -> ()");
  define<counts_to_offsets_kernel>(library, "counts_to_offsets(Tensor counts" + check + "Tensor");
  define<flatten_kernel>(library, "flatten_offsets(Tensor outer, Tensor inner" + check + "Tensor");
  define<flatten_into_kernel>(
      library, "flatten_offsets_into(Tensor(a!) out, Tensor outer, Tensor inner" + check + "()");
  define<regular_size_kernel>(library, "regular_size(Tensor offsets" + check + "Tensor");
  define<regular_layout_kernel>(library, "regular_layout(Tensor offsets) -> Tensor");
  define<max_length_kernel>(library, "max_length(Tensor offsets" + check + "Tensor");
  define<parents_kernel>(library, "parents(Tensor offsets" + check + "Tensor", Size::kFromData);
  define<parents_bounded_kernel>(library, "parents.capacity(Tensor offsets, SymInt capacity" +
                                              check + "(Tensor parents, Tensor needed)");
  define<local_index_kernel>(library, "local_index(Tensor offsets, SymInt size" + check + "Tensor");
  define<nonlocal_ranges_kernel>(
      library, "nonlocal_ranges(Tensor distincts, SymInt groups) -> (Tensor starts, Tensor stops)");
  define<nonlocal_ranges_into_kernel>(library,
                                      "nonlocal_ranges_into(Tensor(a!) starts, Tensor(b!) stops, "
                                      "Tensor distincts, SymInt groups) -> ()");
}

void check_offsets(const Tensor& offsets, SymInt size) {
  dispatch<check_offsets_kernel>("check_offsets", "", offsets, size);
}

void check_ranges(const Tensor& starts, const Tensor& stops, SymInt size) {
  dispatch<check_ranges_kernel>("check_ranges", "", starts, stops, size);
}

void check_capacity(const Tensor& needed, SymInt capacity) {
  dispatch<check_capacity_kernel>("check_capacity", "", needed, capacity);
}

Tensor counts_to_offsets(const Tensor& counts, bool check) {
  return dispatch<counts_to_offsets_kernel>("counts_to_offsets", "", counts, check);
}

Tensor flatten_offsets(const Tensor& outer, const Tensor& inner, bool check) {
  return dispatch<flatten_kernel>("flatten_offsets", "", outer, inner, check);
}

void flatten_offsets_into(const Tensor& out, const Tensor& outer, const Tensor& inner, bool check) {
  dispatch<flatten_into_kernel>("flatten_offsets_into", "", out, outer, inner, check);
}

Tensor regular_size(const Tensor& offsets, bool check) {
  return dispatch<regular_size_kernel>("regular_size", "", offsets, check);
}

Tensor regular_layout(const Tensor& offsets) {
  return dispatch<regular_layout_kernel>("regular_layout", "", offsets);
}

Tensor max_length(const Tensor& offsets, bool check) {
  return dispatch<max_length_kernel>("max_length", "", offsets, check);
}

Tensor parents(const Tensor& offsets, bool check) {
  return dispatch<parents_kernel>("parents", "", offsets, check);
}

TensorPair parents_bounded(const Tensor& offsets, SymInt capacity, bool check) {
  return dispatch<parents_bounded_kernel>("parents", "capacity", offsets, capacity, check);
}

Tensor local_index(const Tensor& offsets, SymInt size, bool check) {
  return dispatch<local_index_kernel>("local_index", "", offsets, size, check);
}

TensorPair nonlocal_ranges(const Tensor& distincts, SymInt groups) {
  return dispatch<nonlocal_ranges_kernel>("nonlocal_ranges", "", distincts, groups);
}

void nonlocal_ranges_into(const Tensor& starts, const Tensor& stops, const Tensor& distincts,
                          SymInt groups) {
  dispatch<nonlocal_ranges_into_kernel>("nonlocal_ranges_into", "", starts, stops, distincts,
                                        groups);
}

}  // namespace torch_ops
