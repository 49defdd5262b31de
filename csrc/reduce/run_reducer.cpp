#include "reduce/run_reducer.h"

namespace torch_ops {
namespace {

at::ScalarType result_dtype(Returns returns, at::ScalarType input) {
  const at::ScalarType as_float = c10::isIntegralType(input, true) ? at::kDouble : input;
  switch (returns) {
    case Returns::kTotal:
      return total_dtype(input);
    case Returns::kFloat:
      return as_float;
    case Returns::kRealFloat:
      return c10::toRealValueType(as_float);
    case Returns::kInt64:
    case Returns::kPosition:
      return at::kLong;
    case Returns::kBool:
      return at::kBool;
    default:
      return input;
  }
}

// A kernel for a wider type leaves that type's identity in an empty list, so integers saturate.
Tensor narrowed(const Tensor& results, at::ScalarType dtype) {
  visit_dtype(dtype_of(dtype).value_or(Dtype::kFloat), [&]<class T>(Tag<T>) {
    if constexpr (std::is_same_v<T, Bool>) {
      results.clamp_(0, 1);
    } else if constexpr (std::is_integral_v<T> && sizeof(T) < sizeof(int64_t)) {
      results.clamp_(int64_t{std::numeric_limits<T>::min()},
                     int64_t{std::numeric_limits<T>::max()});
    }
  });
  return results.to(dtype);
}

// On CUDA, torch compares floats over twice as fast as it casts them.
Tensor converted(const Tensor& values, at::ScalarType dtype) {
  return dtype == at::kBool && values.is_floating_point() ? values.ne(0) : values.to(dtype);
}

}  // namespace

std::tuple<Tensor, Tensor> run_reducer(const char* op, const ReducerSpec& spec,
                                       const ReductionCall& call) {
  const Arguments args = call.arguments(op);
  const at::ScalarType input = call.values.scalar_type();
  if (spec.returns == Returns::kSameFloat) {
    require_floating(args, call.values);
  }
  const ErasedReducer::Dtypes native = spec.reducer.dtypes(dtype_of(input).value_or(Dtype::kFloat));
  if (native.result == at::ScalarType::Undefined) {
    args.require(false, "values must be real, but is ", dtype_name(input));
  }
  const at::ScalarType dtype = result_dtype(spec.returns, input);
  const Tensor results = call.empty_result(args, args.is_meta() ? dtype : native.result);
  const Tensor found = spec.writes_found ? call.empty_result(args, at::kBool) : Tensor();
  if (args.is_meta()) {
    return {results, found};
  }

  const Launcher run(args);
  const Lists lists = call.checked_lists(args, run);
  const bool is_across = call.width.has_value();
  const Tensor matrix =
      as_matrix(is_across ? converted(call.values, native.item).contiguous() : call.values);
  const Tensor initial = call.initial.defined() ? call.initial.to(native.item) : Tensor();
  const ReduceInput in{lists, values_view(matrix), mask_view(call.item_valid), call.skip_nan};
  const ReduceOutput out{results.mutable_data_ptr(), data_or_null<bool>(found),
                         initial.defined() ? initial.const_data_ptr() : nullptr, call.correction};
  if (is_across) {
    run_across(args, run, spec.reducer, in, out, results.size(0));
  } else {
    spec.reducer.run(run, in, out);
  }
  return {native.result == dtype ? results : narrowed(results, dtype), found};
}

}  // namespace torch_ops
