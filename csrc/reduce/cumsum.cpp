// Running sums within lists.
#include <ATen/ops/view_as_real.h>

#include "op/autograd.h"
#include "op/launcher.h"
#include "op/operator.h"
#include "op/tensor_views.h"
#include "reduce/gradients.h"
#include "reduce/running_sums.h"
#include "torch_ops/reduce.h"

namespace torch_ops {
namespace cpu {

template <class Item, class Sum>
void sum_chunks(const RunningSums<Item, Sum>& pass) {
  for_each(pass.chunks() * pass.columns, pass);
}

}  // namespace cpu

namespace {

// `pass` describes the level's input and output.
template <class Item, class Sum>
void run_level(const Arguments& args, const Launcher& run, RunningSums<Item, Sum> pass) {
  const int64_t chunks = pass.chunks();
  Tensor carries;
  if (chunks > 1) {
    carries = args.empty({chunks, pass.columns}, kScalarType<Sum>);
    const Tensor starts = args.empty({chunks}, at::kByte);
    Sum* const sums = data_of<Sum>(carries);
    RunningSums<Item, Sum> first = pass;
    first.tails = sums;
    first.chunks_start = data_of<uint8_t>(starts);
    TORCH_OPS_ON_DEVICE(run, sum_chunks(first));
    const Lists one_list{IndexView::regular(chunks), 1, chunks};
    run_level<Sum, Sum>(
        args, run,
        {one_list, false, first.chunks_start, pass.columns, {sums, pass.columns}, {}, sums});
    pass.carries = sums;
  }
  TORCH_OPS_ON_DEVICE(run, sum_chunks(pass));
}

Tensor cumsum_kernel(const Tensor& values, const OptionalTensor& offsets,
                     const OptionalTensor& item_valid, bool reverse, bool check) {
  const ReductionCall call{values, offsets, item_valid, check};
  const Arguments args = call.arguments("cumsum");
  const at::ScalarType dtype = total_dtype(values.scalar_type());
  if (args.is_meta()) {
    return args.empty(values.sym_sizes(), dtype);
  }
  const Launcher run(args);
  const Lists lists = call.checked_lists(args, run);
  const Tensor wide = at_least_float32(values.to(dtype));
  const Tensor out = args.empty(wide.sym_sizes(), wide.scalar_type());
  if (out.numel() > 0) {
    const Tensor rows = with_contiguous_rows(wide.is_complex() ? at::view_as_real(wide) : wide);
    const Tensor starts = args.empty({lists.items}, at::kByte).zero_();
    run.for_each_cell(lists.count, 1, MarkStarts{lists, reverse, data_of<uint8_t>(starts)});
    visit_summed(rows.scalar_type(), [&]<class Item>(Tag<Item>) {
      using Sum = std::conditional_t<std::is_same_v<Item, float>, double, Item>;
      run_level<Item, Sum>(args, run,
                           {lists, reverse, data_of<uint8_t>(starts), columns_of(rows),
                            rows_view<Item>(rows), mask_view(item_valid), data_of<Item>(out)});
    });
  }
  return out.to(dtype);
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

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  autocast_to_float32(library,
                      define<cumsum_kernel, cumsum_autograd>(
                          library,
                          "cumsum(Tensor values, Tensor? offsets, Tensor? item_valid=None, "
                          "*, bool reverse=False, bool check=True) -> Tensor"));
}

Tensor cumsum(const Tensor& values, const OptionalTensor& offsets, const OptionalTensor& item_valid,
              bool reverse, bool check) {
  return dispatch<cumsum_kernel>("cumsum", "", values, offsets, item_valid, reverse, check);
}

}  // namespace torch_ops
