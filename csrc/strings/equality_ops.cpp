// Whether two columns of strings are equal, row by row.
#include "op/operator.h"
#include "op/tensor_views.h"
#include "strings/column.h"
#include "strings/equality.h"

namespace torch_ops {
namespace {

StringsView repeated(StringsView only, int64_t count) {
  only.starts.step = only.stops.step = only.valid.stride = 0;
  only.count = count;
  return only;
}

Tensor run_equal(Strings strings, Strings others, bool check) {
  const Arguments args("equal_strings", "data", strings.data);
  const StringColumn column(args, std::move(strings));
  const StringColumn other(args, std::move(others), Role::kOther);
  args.require(other.rows().sym_eq(column.rows()) | other.rows().sym_eq(1),
               "the other column must have one row, or as many as the first, ", column.rows(),
               ", but has ", other.rows());
  Tensor out = args.empty({column.rows()}, at::kBool);
  if (args.is_meta()) {
    return out;
  }
  const Launcher run(args);
  Readback readback(args, run, check);
  column.check_bounds(readback);
  other.check_bounds(readback);
  readback.wait();
  CompareStrings rule{column.view(), other.view(), data_of<bool>(out)};
  if (rule.theirs.count == 1) {
    rule.theirs = repeated(rule.theirs, rule.ours.count);
  }
  // The schedule goes by the first buffer, and needs fewer launches for a small one.
  if (rule.theirs.size < rule.ours.size) {
    std::swap(rule.ours, rule.theirs);
  }
  for_each_key(run, rule);
  return out;
}

Tensor equal_kernel(const Tensor& data, const Tensor& offsets, const Tensor& other_data,
                    const Tensor& other_offsets, const OptionalTensor& valid,
                    const OptionalTensor& other_valid, bool check) {
  return run_equal({data, offsets, {}, valid}, {other_data, other_offsets, {}, other_valid}, check);
}

Tensor equal_view_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                         const Tensor& other_data, const Tensor& other_starts,
                         const Tensor& other_stops, const OptionalTensor& valid,
                         const OptionalTensor& other_valid, bool check) {
  return run_equal({data, starts, stops, valid},
                   {other_data, other_starts, other_stops, other_valid}, check);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string rest =
      "Tensor? valid=None, Tensor? other_valid=None, *, bool check=True) -> Tensor";
  define<equal_kernel>(
      library,
      "equal_strings(Tensor data, Tensor offsets, Tensor other_data, Tensor other_offsets, " +
          rest);
  define<equal_view_kernel>(
      library,
      "equal_strings.view(Tensor data, Tensor starts, Tensor stops, Tensor other_data, "
      "Tensor other_starts, Tensor other_stops, " +
          rest);
}

Tensor equal_strings(const Strings& strings, const Strings& others, bool check) {
  if (strings.stops.has_value() || others.stops.has_value()) {
    return dispatch<equal_view_kernel>("equal_strings", "view", strings.data, starts_of(strings),
                                       stops_of(strings), others.data, starts_of(others),
                                       stops_of(others), strings.valid, others.valid, check);
  }
  return dispatch<equal_kernel>("equal_strings", "", strings.data, strings.bounds, others.data,
                                others.bounds, strings.valid, others.valid, check);
}

}  // namespace torch_ops
