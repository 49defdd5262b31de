// Turns a reduction along an outer axis into one along the last: items get the slot of the result
// that they belong to, and are sorted by it. Every reducer and gradient then works unchanged,
// at any depth. One level of lists needs no sort (across.h).
#include <ATen/TensorOperators.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/searchsorted.h>
#include <ATen/ops/where.h>

#include "op/operator.h"
#include "op/readback.h"
#include "op/tensor_views.h"
#include "torch_ops/lists.h"
#include "torch_ops/reduce.h"

namespace torch_ops {
namespace {

// Entries outside [0, groups) sort to either end, where no list holds them.
TensorPair group_index_kernel(const Tensor& index, SymInt groups) {
  const Arguments args("group_index", "index", index);
  args.rank("index", index, 1);
  args.signed_index("index", index);
  args.not_negative("groups", groups);
  if (args.is_meta()) {
    return {args.empty(index.sym_sizes(), at::kLong), args.empty({groups + 1}, at::kLong)};
  }
  // A radix sort makes a pass per byte of its keys.
  const int64_t count = groups.expect_int();
  const at::ScalarType narrowest = count <= INT8_MAX    ? at::kChar
                                   : count <= INT16_MAX ? at::kShort
                                   : count <= INT32_MAX ? at::kInt
                                                        : at::kLong;
  const Tensor keys = index.to(at::kLong).clamp(-1, count).to(narrowest);
  const auto [sorted, order] = keys.sort(std::optional<bool>(true));
  const Tensor firsts = at::arange(count + 1, order.options()).to(narrowest);
  return {order, at::searchsorted(sorted, firsts)};
}

TensorTriple align_lists_kernel(const Tensor& offsets, const Tensor& slots, SymInt slot_count,
                                SymInt size, std::optional<SymInt> width, bool check) {
  const Arguments args("align_lists", "offsets", offsets);
  args.rank("slots", slots, 1);
  args.signed_index("slots", slots);
  args.length("slots", slots, args.offsets("offsets", offsets), "list");
  args.not_negative("slot_count", slot_count);
  args.not_negative("size", size);
  args.not_negative("width", width.value_or(0));
  if (args.is_meta()) {
    return {args.empty({size}, at::kLong), args.empty({slot_count + 1}, at::kLong),
            args.empty({}, at::kLong)};
  }
  const Launcher run(args);
  const Lists lists = lists_view(offsets, size.expect_int());
  const Tensor slot_of = flat_index(slots);
  const int64_t merged_count = slot_count.expect_int();
  Readback readback(args, run, check);
  readback.check_offsets("offsets", lists);
  readback.check({"slots"}, lists.count, CheckIndex{index_view(slot_of), merged_count});
  readback.wait();

  const auto largest = [zero = offsets.new_zeros({}, at::kLong)](const Tensor& values,
                                                                 const OptionalTensor& bounds,
                                                                 const OptionalTensor& valid) {
    return std::get<0>(max(values, bounds, valid, zero, false, false));
  };
  const Tensor lengths =
      count(args.empty({1}, at::kBool).expand({lists.items}), offsets, {}, false, false);
  Tensor longest;
  if (merged_count == 1) {
    longest = largest(lengths, {}, slot_of == 0).unsqueeze(0);
  } else {
    const auto [order, groups] = group_index(slot_of, merged_count);
    longest = largest(std::get<0>(take(lengths, order, false)), groups, {});
  }
  const Tensor merged = width.has_value()
                            ? at::arange(merged_count + 1, lengths.options()) * width->expect_int()
                            : counts_to_offsets(longest, false);

  // Counted from 1 until the end, so that the zero of an unused item becomes -1.
  const auto [starts, placed] = take(merged.slice(0, 0, -1), slot_of, false);
  const Tensor bases = broadcast(at::where(placed, starts + 1, 0), offsets, size, {}, false);
  const Tensor positions = local_index(offsets, size, false);
  Tensor dropped = bases == 0;
  if (width.has_value()) {
    dropped.logical_or_(positions >= width->expect_int());
  }
  return {bases.add_(positions).sub_(1).masked_fill_(dropped, -1), merged,
          largest(longest, {}, {})};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  define<group_index_kernel>(
      library, "group_index(Tensor index, SymInt groups) -> (Tensor order, Tensor offsets)");
  define<align_lists_kernel>(
      library,
      "align_lists(Tensor offsets, Tensor slots, SymInt slot_count, SymInt size, SymInt? "
      "width=None, "
      "*, bool check=True) -> (Tensor item_slots, Tensor offsets, Tensor needed)");
}

TensorPair group_index(const Tensor& index, SymInt groups) {
  return dispatch<group_index_kernel>("group_index", "", index, groups);
}

TensorTriple align_lists(const Tensor& offsets, const Tensor& slots, SymInt slot_count, SymInt size,
                         std::optional<SymInt> width, bool check) {
  return dispatch<align_lists_kernel>("align_lists", "", offsets, slots, slot_count, size, width,
                                      check);
}

}  // namespace torch_ops
