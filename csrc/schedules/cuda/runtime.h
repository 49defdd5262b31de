// What CUDA sources need from PyTorch, without its headers. Everything acts on the current device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

struct CUstream_st;

namespace torch_ops::cuda {

CUstream_st* current_stream();
bool is_capturing();

// Those that the current stream may use: under a green context, only a share of the device's.
int multiprocessors();

// Such as 90 for 9.0.
int compute_capability();

// Throws unless `error`, a cudaError_t, is cudaSuccess.
void check(int error);
void check_launch();

// Waits for all the work on the current stream.
void synchronize();

// Memory from PyTorch's allocator. It may be released while kernels on the current stream use it.
// For no bytes it is null.
class Scratch {
 public:
  explicit Scratch(size_t bytes);
  ~Scratch();
  Scratch(Scratch&& other) noexcept : data_(std::exchange(other.data_, nullptr)) {}
  Scratch& operator=(Scratch&&) = delete;

  template <class T>
  T* as(size_t byte_offset = 0) const {
    return reinterpret_cast<T*>(static_cast<char*>(data_) + byte_offset);
  }

 private:
  void* data_;
};

}  // namespace torch_ops::cuda
