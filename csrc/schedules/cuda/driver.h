// Functions of the CUDA driver, for host code.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include "schedules/cuda/torch_services.h"

namespace torch_ops::cuda {

// The library must load where there is no driver, and so does not link it. Null in a driver that is
// too old for the function.
template <class Function>
Function* driver_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name));
}

inline void check_driver(CUresult error, const char* doing) {
  if (error != CUDA_SUCCESS) {
    fail("torch_ops: CUDA driver error " + std::to_string(error) + " on " + doing);
  }
}

}  // namespace torch_ops::cuda
