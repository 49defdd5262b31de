#include "schedules/cuda/runtime.h"

#include <cuda_runtime_api.h>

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
    check_driver(query(context, &share, CU_DEV_RESOURCE_TYPE_SM),
                 "asking for a green context's multiprocessors");
    return static_cast<int>(share.sm.smCount);
  }
  int count = 0;
  check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, current_device()));
  return count;
}

int compute_capability() {
  int major = 0;
  int minor = 0;
  const int device = current_device();
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device));
  check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device));
  return 10 * major + minor;
}

void check(int error) {
  if (error == cudaSuccess) {
    return;
  }
  (void)cudaGetLastError();  // or the next launch would be blamed for it
  if (error == cudaErrorNoKernelImageForDevice) {
    fail(
        "torch_ops was not built for this GPU. Build it from source, with TORCH_CUDA_ARCH_LIST set "
        "to the GPU's compute capability.");
  }
  if (error == cudaErrorInsufficientDriver) {
    fail("torch_ops was built with CUDA " + std::to_string(CUDART_VERSION / 1000) +
         ", for which this NVIDIA driver is too old. Update the driver, or build torch_ops from "
         "source with an nvcc of torch's CUDA version.");
  }
  fail(std::string("torch_ops: CUDA error: ") +
       cudaGetErrorString(static_cast<cudaError_t>(error)));
}

void check_launch() { check(cudaGetLastError()); }

}  // namespace torch_ops::cuda
