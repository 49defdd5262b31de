// Functions of the CUDA driver, for host code.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

namespace torch_ops::cuda {

// The library must load where there is no driver, and so does not link it. Null in a driver that is
// too old for the function.
template <class Function>
Function* driver_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name));
}

}  // namespace torch_ops::cuda
