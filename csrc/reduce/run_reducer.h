// From a call to its result: what every reducer shares on the host.
#pragma once

#include "op/launcher.h"
#include "op/tensor_views.h"
#include "reduce/across.h"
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
  kPosition,  // int64, and -1 where there is none
  kBool,
};

// What a reducer does with half types under autocast.
enum class Autocast : uint8_t { kKeep, kFloat32 };

// A reducer with its type erased, so that the host code around it is compiled once.
struct ErasedReducer {
  struct Dtypes {
    at::ScalarType item = at::ScalarType::Undefined;
    at::ScalarType result = at::ScalarType::Undefined;  // if the reducer cannot read the input
    int cpu_state_bytes = 0;
    int cuda_state_bytes = 0;
  };

  Dtypes (*dtypes)(Dtype);
  void (*run)(const Launcher&, const ReduceInput&, const ReduceOutput&);
  void (*run_across)(const Launcher&, const AcrossPass&);
};

struct ReducerSpec {
  const char* name;
  const ErasedReducer& reducer;
  Returns returns;
  Autocast autocast = Autocast::kKeep;
  bool writes_found = false;
};

// Null if there is none of that name.
const ReducerSpec* find_reducer(std::string_view name);

// (results, found). `found` is undefined unless the reducer writes it.
std::tuple<Tensor, Tensor> run_reducer(const char* op, const ReducerSpec& spec,
                                       const ReductionCall& call);

// Writes a result for each of `width` positions. Values must be as AcrossPass wants them.
void run_across(const Arguments& args, const Launcher& run, const ErasedReducer& reducer,
                const ReduceInput& in, const ReduceOutput& out, int64_t width);

}  // namespace torch_ops
