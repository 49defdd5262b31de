// The sum over lists of the items at each position, which mostly needs no sort (outer_axis.cpp).
#include <ATen/ops/view_as_complex.h>
#include <ATen/ops/view_as_real.h>
#include <ATen/ops/where.h>

#include "op/autograd.h"
#include "op/launcher.h"
#include "op/operator.h"
#include "op/tensor_views.h"
#include "reduce/item_rules.h"
#include "reduce/reduction_call.h"
#include "torch_ops/lists.h"
#include "torch_ops/reduce.h"

namespace torch_ops {
namespace {

// Visiting every position of every list beats sorting, up to this many visits per item and list.
constexpr int64_t kMostVisits = 16;

// -1 for an item that is missing or in no list.
Tensor positions_of(const Tensor& offsets, const SymInt& size, const OptionalTensor& item_valid) {
  const Tensor positions = local_index(offsets, size, false);
  return item_valid.has_value() ? at::where(*item_valid, positions, -1) : positions;
}

// `values` are real, of 32 bits or more. Gives [chunks, width, *].
Tensor sums_of_chunks(const Arguments& args, const Launcher& run, const Lists& lists,
                      const Tensor& values, const OptionalTensor& item_valid, int64_t width) {
  const int64_t chunks = ceil_div<int64_t>(lists.count, SumAcrossChunks<float>::kChunk);
  Tensor sums = args.empty_rows({chunks, width}, values, values.scalar_type());
  const Tensor rows = with_contiguous_rows(values);
  visit_summed(values.scalar_type(), [&]<class T>(Tag<T>) {
    run.for_each(sums.numel(),
                 SumAcrossChunks<T>{lists, rows_view<T>(rows), mask_view(item_valid),
                                    columns_of(rows), columns_of(sums), data_of<T>(sums)});
  });
  return sums;
}

Tensor sum_across_kernel(const Tensor& values, const Tensor& offsets, SymInt width,
                         const OptionalTensor& item_valid, bool check) {
  const OptionalTensor some_offsets = offsets;
  const ReductionCall call{values, some_offsets, item_valid, check};
  const Arguments args = call.arguments("sum_across");
  args.not_negative("width", width);
  const at::ScalarType dtype = total_dtype(values.scalar_type());
  if (args.is_meta()) {
    return args.empty_rows({width}, values, dtype);
  }
  const Launcher run(args);
  const Lists lists = call.checked_lists(args, run);
  const int64_t visits = saturating_multiply(lists.count, width.expect_int());
  if (lists.items == 0 || visits / kMostVisits > lists.items + lists.count) {
    const auto [order, groups] = group_index(positions_of(offsets, lists.items, item_valid), width);
    return sum(std::get<0>(take(values, order, false)), groups, {}, false, false);
  }
  const Tensor wide = at_least_float32(values.to(dtype));
  const Tensor chunks =
      sums_of_chunks(args, run, lists, wide.is_complex() ? at::view_as_real(wide) : wide,
                     item_valid, width.expect_int());
  const Tensor sums = chunks.size(0) == 1 ? chunks[0] : sum(chunks, {}, {}, false, false);
  return (wide.is_complex() ? at::view_as_complex(sums) : sums).to(dtype);
}

Tensor sum_across_backward(const Tensor& grad, const Saved& saved) {
  return std::get<0>(take(grad, positions_of(saved[0], saved.size, if_defined(saved[1])), false));
}
const Formula kSumAcrossGradient("sum_across", sum_across_backward);

Tensor sum_across_autograd(const Tensor& values, const Tensor& offsets, SymInt width,
                           const OptionalTensor& item_valid, bool check) {
  Tensor out =
      below_autograd([&] { return sum_across(values, offsets, width, item_valid, check); });
  if (!needs_gradient(values)) {
    return out;
  }
  return attach_gradient(kSumAcrossGradient, values, out,
                         {{offsets, or_undefined(item_valid)}, values.sym_size(0)});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  autocast_to_float32(
      library,
      define<sum_across_kernel, sum_across_autograd>(
          library,
          "sum_across(Tensor values, Tensor offsets, SymInt width, Tensor? item_valid=None, *, "
          "bool check=True) -> Tensor"));
}

Tensor sum_across(const Tensor& values, const Tensor& offsets, SymInt width,
                  const OptionalTensor& item_valid, bool check) {
  return dispatch<sum_across_kernel>("sum_across", "", values, offsets, width, item_valid, check);
}

}  // namespace torch_ops
