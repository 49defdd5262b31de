#include "schedules/cuda/runtime.h"

#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAStream.h>

#include "schedules/cuda/driver.h"

namespace torch_ops::cuda {
namespace {

// Null if the stream has none. The query fails in a thread that has no context yet, and the runtime
// gives such a thread the whole device.
CUgreenCtx green_context_of(CUstream stream) {
  static auto* const query = driver_function<decltype(cuStreamGetGreenCtx)>("cuStreamGetGreenCtx");
  CUgreenCtx context = nullptr;
  return query != nullptr && query(stream, &context) == CUDA_SUCCESS ? context : nullptr;
}

}  // namespace

CUstream_st* current_stream() { return c10::cuda::getCurrentCUDAStream().stream(); }

bool is_capturing() {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(current_stream(), &status));
  return status != cudaStreamCaptureStatusNone;
}

int multiprocessors() {
  if (CUgreenCtx context = green_context_of(current_stream())) {
    static auto* const query =
        driver_function<decltype(cuGreenCtxGetDevResource)>("cuGreenCtxGetDevResource");
    CUdevResource share{};
    const CUresult error = query(context, &share, CU_DEV_RESOURCE_TYPE_SM);
    TORCH_CHECK(error == CUDA_SUCCESS, "torch_ops: CUDA driver error ", static_cast<int>(error),
                " on asking for a green context's multiprocessors");
    return static_cast<int>(share.sm.smCount);
  }
  int count = 0;
  check(
      cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, c10::cuda::current_device()));
  return count;
}

int compute_capability() {
  int major = 0;
  int minor = 0;
  const c10::DeviceIndex device = c10::cuda::current_device();
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device));
  check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device));
  return 10 * major + minor;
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
