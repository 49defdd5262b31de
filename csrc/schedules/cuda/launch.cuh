// Launching kernels on the current stream.
#pragma once

#include <cuda_runtime.h>

#include "core/host_device.h"
#include "schedules/cuda/runtime.h"

namespace torch_ops::cuda {

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, int threads, const Arguments&... arguments) {
  kernel<<<grid, threads, 0, current_stream()>>>(arguments...);
  check_launch();
}

// How many of a kernel's blocks fit on the multiprocessors of the current stream.
template <class... Parameters>
int64_t blocks_at_once(void (*kernel)(Parameters...), int threads) {
  int per_multiprocessor = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_multiprocessor, kernel, threads, 0));
  return per_multiprocessor * multiprocessors();
}

// For a kernel with a barrier across its grid, all of whose blocks must be resident at once.
template <class... Parameters, class... Arguments>
void launch_cooperatively(void (*kernel)(Parameters...), dim3 grid, int threads,
                          const Arguments&... arguments) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeCooperative;
  attribute.val.cooperative = 1;
  const cudaLaunchConfig_t config{grid, dim3(threads), 0, current_stream(), &attribute, 1};
  check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

// Whether the kernels for the current device know the two functions below.
bool can_launch_early();

// If `early`, a kernel's blocks take their places while the kernel before it is still running,
// which hides the gap between the two. Each thread must call `wait_for_previous_kernel` before it
// touches what that kernel does, and must not read any of it through an IndexView or another
// `__ldg`.
template <class... Parameters, class... Arguments>
void launch_early_if(bool early, void (*kernel)(Parameters...), dim3 grid, int threads,
                     const Arguments&... arguments) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attribute.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{
      grid, dim3(threads), 0, current_stream(), &attribute, early && can_launch_early() ? 1U : 0U};
  check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

__device__ __forceinline__ void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

__device__ __forceinline__ void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

// A count beyond the grid's limit becomes 0, which fails the launch and cannot skip work silently.
inline unsigned blocks_for(int64_t count, int64_t per_block) {
  const int64_t blocks = ceil_div(count, per_block);
  return blocks <= INT32_MAX ? static_cast<unsigned>(blocks) : 0;
}

// The most blocks of 256 threads, up to `wanted`, that a kernel may promise to fit on a
// multiprocessor.
constexpr int resident_blocks(int wanted) {
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
  return wanted;
#else
  return lesser(wanted, 3);  // shared memory allows no more
#endif
}

}  // namespace torch_ops::cuda
