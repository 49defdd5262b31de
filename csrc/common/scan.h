// The output of the scan schedule, which turns lengths into offsets.
#pragma once

#include "common/host_device.h"

namespace torch_ops {

struct ScanOutput {
  int64_t* offsets;              // [count + 1], from 0
  int64_t capacity = kMaxIndex;  // offsets are clamped to it
  int64_t* total = nullptr;      // optional: the last offset before clamping

  TORCH_OPS_HD void store(int64_t i, int64_t count, int64_t offset) const {
    offsets[i] = lesser(offset, capacity);
    if (i == count && total != nullptr) {
      *total = offset;
    }
  }
};

}  // namespace torch_ops
