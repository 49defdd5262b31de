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

}  // namespace

std::tuple<Tensor, Tensor> run_reducer(const char* op, const ErasedReducer& reducer,
                                       Returns returns, const ReductionCall& call,
                                       bool with_found) {
  const Arguments args = call.arguments(op);
  const at::ScalarType input = call.values.scalar_type();
  if (returns == Returns::kSameFloat) {
    require_floating(args, call.values);
  }
  const ErasedReducer::Dtypes native = reducer.dtypes(dtype_of(input).value_or(Dtype::kFloat));
  if (native.result == at::ScalarType::Undefined) {
    args.require(false, "values must be real, but is ", dtype_name(input));
  }
  const at::ScalarType dtype = result_dtype(returns, input);
  const Tensor results = call.empty_result(args, args.is_meta() ? dtype : native.result);
  const Tensor found = with_found ? call.empty_result(args, at::kBool) : Tensor();
  if (args.is_meta()) {
    return {results, found};
  }

  const Launcher run(args);
  const Lists lists = call.checked_lists(args, run);
  const Tensor matrix = as_matrix(call.values);
  const Tensor initial = call.initial.defined() ? call.initial.to(native.item) : Tensor();
  reducer.run(run, {lists, values_view(matrix), mask_view(call.item_valid), call.skip_nan},
              {results.mutable_data_ptr(), with_found ? data_of<bool>(found) : nullptr,
               initial.defined() ? initial.const_data_ptr() : nullptr, call.correction});
  return {native.result == dtype ? results : narrowed(results, dtype), found};
}

}  // namespace torch_ops
