// The operators that reduce across lists, for which they are aligned on the left.
#include "op/autograd.h"
#include "op/operator.h"
#include "reduce/gradients.h"
#include "reduce/run_reducer.h"
#include "torch_ops/reduce.h"

namespace torch_ops {
namespace {

const ReducerSpec& spec_of(const Arguments& args, std::string_view reducer) {
  const ReducerSpec* const spec = find_reducer(reducer);
  args.require(spec != nullptr, "reducer must be the name of one, such as 'max', but is '", reducer,
               "'");
  return *spec;
}

// The sum of a truth per item, or per cell where NaN must be told apart.
Tensor count_across(const char* op, const ReductionCall& call) {
  const Arguments args = call.arguments(op);
  const Tensor& values = call.values;
  const Tensor present =
      call.skip_nan ? values.eq(values) : values.new_ones_symint(values.sym_sizes(), at::kBool);
  const ReductionCall counting{.values = present,
                               .offsets = call.offsets,
                               .item_valid = call.item_valid,
                               .check = call.check,
                               .width = call.width};
  return std::get<0>(run_reducer(op, spec_of(args, "sum"), counting));
}

TensorPair reduce_kernel(const Tensor& values, const Tensor& offsets, SymInt width,
                         std::string_view reducer, const OptionalTensor& item_valid,
                         const OptionalTensor& initial, double correction, bool skip_nan,
                         bool check) {
  constexpr const char* kOp = "reduce_across";
  const OptionalTensor some_offsets = offsets;
  const ReductionCall call{values,     some_offsets,          item_valid, check, skip_nan,
                           correction, or_undefined(initial), width};
  const Arguments args(kOp, "values", values);
  args.require(!initial.has_value() || reducer == "min" || reducer == "max",
               "initial is only for min and max, but the reducer is ", reducer);
  if (reducer == "count") {
    const Tensor counts = count_across(kOp, call);
    return {counts, call.empty_result(args, at::kBool).fill_(true)};
  }
  const ReducerSpec& spec = spec_of(args, reducer);
  args.require(!skip_nan || spec.reducer.dtypes(Dtype::kFloat).item != at::kBool,
               "skip_nan is not for ", reducer, ", which takes NaN as true");
  const auto [results, found] = run_reducer(kOp, spec, call);
  if (found.defined()) {
    return {results, found};
  }
  return {results, spec.returns == Returns::kPosition
                       ? results.ge(0)
                       : call.empty_result(args, at::kBool).fill_(true)};
}

TensorPair reduce_autograd(const Tensor& values, const Tensor& offsets, SymInt width,
                           std::string_view reducer, const OptionalTensor& item_valid,
                           const OptionalTensor& initial, double correction, bool skip_nan,
                           bool check) {
  refuse_gradient("reduce_across", "initial", or_undefined(initial));
  auto [results, found] = below_autograd([&] {
    return reduce_across(values, offsets, width, reducer, item_valid, initial, correction, skip_nan,
                         check);
  });
  if (needs_gradient(values) && !c10::isIntegralType(results.scalar_type(), true)) {
    results = gradients::attach(
        reducer, {values, offsets, item_valid, check, skip_nan, correction, {}, width}, results);
  }
  return {results, found};
}

TensorPair reduce_autocast(const Tensor& values, const Tensor& offsets, SymInt width,
                           std::string_view reducer, const OptionalTensor& item_valid,
                           const OptionalTensor& initial, double correction, bool skip_nan,
                           bool check) {
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  const ReducerSpec* const spec = find_reducer(reducer);
  const bool widens = spec != nullptr && spec->autocast == Autocast::kFloat32;
  return reduce_across(widens ? at_least_float32(values) : values, offsets, std::move(width),
                       reducer, item_valid, initial, correction, skip_nan, check);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string name = define<reduce_kernel, reduce_autograd>(
      library,
      "reduce_across(Tensor values, Tensor offsets, SymInt width, str reducer, "
      "Tensor? item_valid=None, Tensor? initial=None, *, float correction=1., "
      "bool skip_nan=False, bool check=True) -> (Tensor values, Tensor found)");
  for (const auto key : {c10::DispatchKey::AutocastCPU, c10::DispatchKey::AutocastCUDA}) {
    register_kernel(library, name, key, torch::CppFunction(reduce_autocast));
  }
  const std::string sum = define_schema(
      library,
      "sum_across(Tensor values, Tensor offsets, SymInt width, Tensor? item_valid=None, *, "
      "bool check=True) -> Tensor",
      Size::kFromShapes);
  register_kernel(library, sum, c10::DispatchKey::CompositeImplicitAutograd,
                  torch::CppFunction(sum_across));
}

TensorPair reduce_across(const Tensor& values, const Tensor& offsets, SymInt width,
                         std::string_view reducer, const OptionalTensor& item_valid,
                         const OptionalTensor& initial, double correction, bool skip_nan,
                         bool check) {
  return dispatch<reduce_kernel>("reduce_across", "", values, offsets, width, reducer, item_valid,
                                 initial, correction, skip_nan, check);
}

Tensor sum_across(const Tensor& values, const Tensor& offsets, SymInt width,
                  const OptionalTensor& item_valid, bool check) {
  return std::get<0>(
      reduce_across(values, offsets, std::move(width), "sum", item_valid, {}, 1, false, check));
}

}  // namespace torch_ops
