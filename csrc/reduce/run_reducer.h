// From a call to its result: what every reducer shares on the host.
#pragma once

#include "op/launcher.h"
#include "op/tensor_views.h"
#include "reduce/reduction_call.h"
#include "schedules/cuda/schedules.h"

namespace torch_ops {

// The result's dtype, by the input's.
enum class Returns : uint8_t {
  kTotal,  // see total_dtype
  kSame,
  kSameFloat,  // and only real floats are accepted
  kFloat,      // bool and integers give float64
  kRealFloat,  // the same, and complex gives real
  kInt64,
  kBool,
};

// A reducer with its type erased, so that the host code around it is compiled once.
struct ErasedReducer {
  struct Dtypes {
    at::ScalarType item = at::ScalarType::Undefined;
    at::ScalarType result = at::ScalarType::Undefined;  // if the reducer cannot read the input
  };

  Dtypes (*dtypes)(Dtype);
  void (*run)(const Launcher&, const ReduceInput&, const ReduceOutput&);
};

template <class Reducer>
inline constexpr ErasedReducer kErased{
    [](Dtype dtype) {
      ErasedReducer::Dtypes dtypes;
      visit_reader(typename Reducer::Items{}, dtype, [&]<class Item>(Tag<Item>) {
        dtypes = {kScalarType<Item>, kScalarType<typename Reducer::template Of<Item>::Result>};
      });
      return dtypes;
    },
    [](const Launcher& run, const ReduceInput& in, const ReduceOutput& out) {
      run.segmented_reduce<Reducer>(in, out);
    }};

// (results, found). `found` is undefined unless asked for.
std::tuple<Tensor, Tensor> run_reducer(const char* op, const ErasedReducer& reducer,
                                       Returns returns, const ReductionCall& call,
                                       bool with_found = false);

}  // namespace torch_ops
