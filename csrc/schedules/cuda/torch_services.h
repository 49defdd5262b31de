// What the CUDA library needs from PyTorch. It includes no header of torch's and links to none of
// its libraries, so that one build serves every version. op/torch_services.cpp defines these, in
// the library that is built for one version. All act on the current device.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

struct CUstream_st;

#pragma GCC visibility push(default)
namespace torch_ops::cuda {

int current_device();
CUstream_st* current_stream();

// Waits for all the work on the current stream.
void synchronize();

struct Allocation {
  void* data = nullptr;
  std::unique_ptr<void, void (*)(void*)> owner{nullptr, nullptr};
};

// From PyTorch's allocator, for at least one byte.
Allocation allocate(size_t bytes);

// Throws a c10::Error.
[[noreturn]] void fail(const std::string& message);

}  // namespace torch_ops::cuda
#pragma GCC visibility pop
