// One call of an operator that takes `values`, `offsets` and `item_valid`.
#pragma once

#include "core/views.h"
#include "op/arguments.h"

namespace torch_ops {

class Launcher;

struct ReductionCall {
  const Tensor& values;
  const OptionalTensor& offsets;  // absent: all of `values` is one list
  const OptionalTensor& item_valid;
  bool check;
  bool skip_nan = false;
  double correction = 0;
  Tensor initial{};
  std::optional<SymInt> width{};  // for a reduction across the lists: how many positions

  // Checks shapes, dtypes and devices.
  Arguments arguments(const char* op) const;

  // `[N, *]`; `[*]` without offsets; `[width, *]` across lists.
  Tensor empty_result(const Arguments& args, at::ScalarType dtype) const;

  // Checks the offsets' contents, if asked to.
  Lists checked_lists(const Arguments& args, const Launcher& run) const;
};

void require_floating(const Arguments& args, const Tensor& values);

// Half types as float32. Kernels that write a value per item are built only for the full widths.
Tensor at_least_float32(const Tensor& tensor);

// As `sum`: bool and integers give int64, except that uint64 stays.
at::ScalarType total_dtype(at::ScalarType dtype);

}  // namespace torch_ops
