// Moving items along their lists.
#include "lists/shift_rules.h"
#include "op/autograd.h"
#include "op/operator.h"
#include "op/readback.h"
#include "op/tensor_views.h"
#include "torch_ops/lists.h"

namespace torch_ops {
namespace {

Tensor shift_kernel(const Tensor& values, const Tensor& offsets, SymInt n, bool wrap, bool check) {
  constexpr int64_t kFarthest = int64_t{1} << 62;
  const Arguments args("shift", "values", values);
  Tensor out = args.empty_rows({args.values("values", values)}, values, values.scalar_type());
  args.offsets("offsets", offsets);
  if (args.is_meta()) {
    return out;
  }
  const int64_t distance = n.expect_int();
  args.require(-kFarthest <= distance && distance <= kFarthest,
               "n must be at most 2^62 either way, but is ", distance);
  const Launcher run(args);
  const Lists lists = lists_view(offsets, out.size(0));
  check_offsets_now(args, run, lists, check);
  const Tensor rows = with_contiguous_rows(values);
  visit_word({&rows}, [&]<class Word>(Tag<Word>, int64_t words) {
    const ItemOutput<Word> items{data_of<Word>(out), lists.items, words};
    if (wrap) {
      run.transform_items(lists, RolledItem<Word>{lists, rows_view<Word>(rows), distance}, items);
    } else {
      run.transform_items(lists, ShiftedItem<Word>{lists, rows_view<Word>(rows), distance}, items);
    }
  });
  return out;
}

// The saved size is `n`.
Tensor shift_backward(const Tensor& grad, const Saved& saved) {
  return shift(grad, saved[0], -saved.size, saved.options[0] != 0, false);
}

const Formula kShiftGradient("shift", shift_backward);

Tensor shift_autograd(const Tensor& values, const Tensor& offsets, SymInt n, bool wrap,
                      bool check) {
  Tensor out = below_autograd([&] { return shift(values, offsets, n, wrap, check); });
  return needs_gradient(values)
             ? attach_gradient(kShiftGradient, values, out, {{offsets}, n, {wrap ? 1.0 : 0.0}})
             : out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  define<shift_kernel, shift_autograd>(
      library,
      "shift(Tensor values, Tensor offsets, SymInt n, *, bool wrap=False, bool check=True) -> "
      "Tensor");
}

Tensor shift(const Tensor& values, const Tensor& offsets, SymInt n, bool wrap, bool check) {
  return dispatch<shift_kernel>("shift", "", values, offsets, n, wrap, check);
}

}  // namespace torch_ops
