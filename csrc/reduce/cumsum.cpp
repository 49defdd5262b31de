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
namespace {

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
    visit_summed(rows.scalar_type(), [&]<class Item>(Tag<Item>) {
      const RunningSums<Item> sums{
          lists,   rows_view<Item>(rows), columns_of(rows), mask_view(item_valid),
          reverse, data_of<Item>(out)};
      TORCH_OPS_ON_DEVICE(run, running_sums(sums));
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
