// The gradients of the operators that take `values`, `offsets` and `item_valid`.
#pragma once

#include "reduce/reduction_call.h"

namespace torch_ops::gradients {

struct Context;

struct Rule {
  enum Traits : uint8_t { kLinear = 0, kUsesValues = 1, kUsesResult = 2, kPerItem = 4 };

  Tensor (*formula)(const Tensor& grad, const Context& context);
  int traits;  // whatever uses values or the result refuses double backward
};

extern const Rule kSum, kProd, kMean, kVar, kStd, kLogSumExp, kMin, kMax, kPeakToPeak, kSoftmax,
    kCumsum, kReverseCumsum;

// Returns `result`, now a function of the call's values.
Tensor attach(const char* op, const Rule& rule, const ReductionCall& call, const Tensor& result);

// The operator behind kMin and kMax.
Tensor extreme_backward(const Tensor& grad, const Tensor& values, const Tensor& result,
                        const Tensor& offsets, const OptionalTensor& item_valid, bool largest,
                        bool skip_nan);

}  // namespace torch_ops::gradients
