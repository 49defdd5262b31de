#include "schedules/cuda/runtime.h"

#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>

namespace torch_ops::cuda {

CUstream_st* current_stream() { return c10::cuda::getCurrentCUDAStream().stream(); }

bool is_capturing() {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(current_stream(), &status));
  return status != cudaStreamCaptureStatusNone;
}

int multiprocessors() {
  int count = 0;
  check(
      cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, c10::cuda::current_device()));
  return count;
}

void check(int error) {
  if (error == cudaSuccess) {
    return;
  }
  (void)cudaGetLastError();  // or the next launch would be blamed for it
  TORCH_CHECK(error != cudaErrorNoKernelImageForDevice,
              "torch_ops was not built for this GPU. Rebuild it with TORCH_CUDA_ARCH_LIST set to "
              "the GPU's compute capability.");
  TORCH_CHECK(false,
              "torch_ops: CUDA error: ", cudaGetErrorString(static_cast<cudaError_t>(error)));
}

void check_launch() { check(cudaGetLastError()); }

// Through c10, so that torch.cuda.set_sync_debug_mode sees it.
void synchronize() { c10::cuda::stream_synchronize(current_stream()); }

// The cudaMallocAsync backend gives null for no bytes, and aborts when that is freed.
Scratch::Scratch(size_t bytes)
    : data_(bytes > 0 ? c10::cuda::CUDACachingAllocator::raw_alloc(bytes) : nullptr) {}

Scratch::~Scratch() {
  if (data_ != nullptr) {
    c10::cuda::CUDACachingAllocator::raw_delete(data_);
  }
}

}  // namespace torch_ops::cuda
