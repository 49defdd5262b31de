// Running sums within lists.
#include <ATen/ops/view_as_real.h>

#include "common/autograd.h"
#include "common/launcher.h"
#include "common/operator.h"
#include "common/tensor_views.h"
#include "reduce/gradients.h"
#include "reduce/item_rules.h"
#include "torch_ops/reduce.h"

namespace torch_ops {
namespace {

// `pass` describes the level's input and output; its tails and carries are filled in here.
template <class Item, class Sum>
void run_level(const Arguments& args, const Launcher& run, RunningSums<Item, Sum> pass,
               int64_t rows) {
  const int64_t chunks = ceil_div(rows, pass.kChunk);
  Tensor carries;
  if (chunks > 1) {
    carries = args.empty({chunks, pass.columns}, kScalarType<Sum>);
    Sum* const sums = data_of<Sum>(carries);
    pass.tails = sums;
    run.for_each(chunks * pass.columns, pass);
    const RunningSums<Sum, Sum> above{
        pass.lists, pass.reverse, pass.level + 1, pass.columns, {sums, pass.columns},
        {},         nullptr,      nullptr,        sums};
    run_level(args, run, above, chunks);
    pass.tails = nullptr;
    pass.carries = sums;
  }
  run.for_each(chunks * pass.columns, pass);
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
  const Tensor out = wide.new_zeros(wide.sizes());
  const Tensor rows = with_contiguous_rows(wide.is_complex() ? at::view_as_real(wide) : wide);
  const auto start = [&]<class Item, class Sum>(Tag<Item>, Tag<Sum>) {
    const RunningSums<Item, Sum> pass{lists,
                                      reverse,
                                      0,
                                      columns_of(rows),
                                      rows_view<Item>(rows),
                                      mask_view(item_valid),
                                      nullptr,
                                      nullptr,
                                      data_of<Item>(out)};
    run_level(args, run, pass, lists.items);
  };
  if (rows.scalar_type() == at::kFloat) {
    start(Tag<float>{}, Tag<double>{});
  } else if (rows.scalar_type() == at::kDouble) {
    start(Tag<double>{}, Tag<double>{});
  } else {
    start(Tag<uint64_t>{}, Tag<uint64_t>{});
  }
  return out.to(dtype);
}

Tensor cumsum_autograd(const Tensor& values, const OptionalTensor& offsets,
                       const OptionalTensor& item_valid, bool reverse, bool check) {
  Tensor out = below_autograd([&] { return cumsum(values, offsets, item_valid, reverse, check); });
  if (!needs_gradient(values)) {
    return out;
  }
  return gradients::attach("cumsum", reverse ? gradients::kReverseCumsum : gradients::kCumsum,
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
