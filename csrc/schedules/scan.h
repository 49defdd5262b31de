// The output of the scan schedule, which turns lengths into offsets.
#pragma once

#include "core/host_device.h"

namespace torch_ops {

struct ScanOutput {
  int64_t* offsets;              // [count + 1], from 0
  int64_t capacity = kMaxIndex;  // offsets are clamped to it
  int64_t* total = nullptr;      // optional: the last offset before clamping

  // For i in [1, count].
  TORCH_OPS_HD void store(int64_t i, int64_t offset) const {
    offsets[i] = lesser(offset, capacity);
  }

  TORCH_OPS_HD void finish(int64_t last_offset) const {
    offsets[0] = 0;
    if (total != nullptr) {
      *total = last_offset;
    }
  }
};

}  // namespace torch_ops
