// Reading offsets in few instructions and registers, where only their low 32 bits matter.
#pragma once

#include "core/views.h"

namespace torch_ops::cuda {

// Walks through entries first, first + step, ..., in the same way for every dtype.
class LowOffsets {
 public:
  __device__ __forceinline__ LowOffsets(const IndexView& offsets, int64_t first, int step)
      : stored_(offsets.kind != IndexView::Kind::kRegular),
        at_(reinterpret_cast<uintptr_t>(offsets.data) + first * offsets.step),
        step_(step * offsets.step) {}

  // The next one if it is `wanted`, and else `otherwise`.
  __device__ __forceinline__ uint32_t next(bool wanted, uint32_t otherwise) {
    uint32_t offset = wanted ? static_cast<uint32_t>(at_) : otherwise;
    if (wanted && stored_) {
      offset = __ldg(reinterpret_cast<const uint32_t*>(at_));
    }
    at_ += step_;
    return offset;
  }

 private:
  bool stored_;
  uint64_t at_;
  uint64_t step_;
};

}  // namespace torch_ops::cuda
