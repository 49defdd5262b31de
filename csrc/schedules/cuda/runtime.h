// The CUDA runtime, for code that need not include its headers. All acts on the current device.
#pragma once

#include <cstddef>
#include <cstdint>

#include "schedules/cuda/torch_services.h"

namespace torch_ops::cuda {

bool is_capturing();

// Those that the current stream may use: under a green context, only a share of the device's.
int multiprocessors();

// Such as 90 for 9.0.
int compute_capability();

// Throws unless `error`, a cudaError_t, is cudaSuccess.
void check(int error);
void check_launch();

// Memory from PyTorch's allocator. It may be released while kernels on the current stream use it.
// For no bytes it is null.
class Scratch {
 public:
  // The cudaMallocAsync backend gives null for no bytes, and aborts when that is freed.
  explicit Scratch(size_t bytes) : memory_(bytes > 0 ? allocate(bytes) : Allocation{}) {}

  template <class T>
  T* as(size_t byte_offset = 0) const {
    return reinterpret_cast<T*>(static_cast<char*>(memory_.data) + byte_offset);
  }

 private:
  Allocation memory_;
};

}  // namespace torch_ops::cuda
