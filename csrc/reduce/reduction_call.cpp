#include "reduce/reduction_call.h"

#include "op/readback.h"
#include "op/tensor_views.h"

namespace torch_ops {

Arguments ReductionCall::arguments(const char* op) const {
  const Arguments args(op, "values", values);
  args.mask("item_valid", item_valid, args.values("values", values), "item");
  if (!dtype_of(values.scalar_type()).has_value()) {
    args.require(false,
                 "values must be bool, an integer, a float of 16 bits or more, or complex, but is ",
                 dtype_name(values.scalar_type()));
  }
  if (offsets.has_value()) {
    args.offsets("offsets", *offsets);
  }
  if (width.has_value()) {
    args.not_negative("width", *width);
  }
  if (initial.defined()) {
    args.rank("initial", initial, 0);
    args.dtype("initial", initial, values.scalar_type());
  }
  return args;
}

Tensor ReductionCall::empty_result(const Arguments& args, at::ScalarType dtype) const {
  if (width.has_value()) {
    return args.empty_rows({*width}, values, dtype);
  }
  return offsets.has_value() ? args.empty_rows({offsets->sym_size(0) - 1}, values, dtype)
                             : args.empty_rows({}, values, dtype);
}

Lists ReductionCall::checked_lists(const Arguments& args, const Launcher& run) const {
  const int64_t items = values.size(0);
  if (!offsets.has_value()) {
    return {IndexView::regular(items), 1, items};
  }
  const Lists lists = lists_view(*offsets, items);
  check_offsets_now(args, run, lists, check);
  return lists;
}

void require_floating(const Arguments& args, const Tensor& values) {
  if (!values.is_floating_point()) {
    args.require(false, "values must be a real floating-point type, but is ",
                 dtype_name(values.scalar_type()));
  }
}

Tensor at_least_float32(const Tensor& tensor) {
  return c10::isReducedFloatingType(tensor.scalar_type()) ? tensor.to(at::kFloat) : tensor;
}

at::ScalarType total_dtype(at::ScalarType dtype) {
  return c10::isIntegralType(dtype, true) && dtype != at::kUInt64 ? at::kLong : dtype;
}

}  // namespace torch_ops
