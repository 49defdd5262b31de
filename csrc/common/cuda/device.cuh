// Small device-side tools that kernels share.
#pragma once

#include <cuda_runtime.h>

#include "common/cuda/runtime.h"
#include "common/host_device.h"

namespace torch_ops::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = ~0U;

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), dim3 grid, int threads, const Arguments&... arguments) {
  kernel<<<grid, threads, 0, current_stream()>>>(arguments...);
  check_launch();
}

// A count beyond the grid's limit becomes 0, which fails the launch and cannot skip work silently.
inline unsigned blocks_for(int64_t count, int64_t per_block) {
  const int64_t blocks = ceil_div(count, per_block);
  return blocks <= INT32_MAX ? static_cast<unsigned>(blocks) : 0;
}

// Division by a multiplication, exact while dividend * divisor < 2^31.
class SmallDivisor {
 public:
  TORCH_OPS_HD explicit SmallDivisor(int divisor)
      : reciprocal_(0x7fffffffU / static_cast<unsigned>(divisor) + 1) {}

  friend __device__ int operator/(int dividend, SmallDivisor divisor) {
    return static_cast<int>(__umulhi(2 * dividend, divisor.reciprocal_));
  }

 private:
  unsigned reciprocal_;
};

// All lanes of the warp take part.
template <class T>
__device__ __forceinline__ T shuffle_down(T value, int distance) {
  unsigned words[ceil_div(sizeof(T), sizeof(unsigned))] = {};
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (unsigned& word : words) {
    word = __shfl_down_sync(kAllLanes, word, distance);
  }
  memcpy(&value, words, sizeof(T));
  return value;
}

// 16 aligned bytes, asynchronously where the GPU can. `wait_for_copies` and a barrier publish them.
__device__ __forceinline__ void copy_to_shared(void* shared, const void* global) {
#if __CUDA_ARCH__ >= 800
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(shared));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(global) : "memory");
#else
  *static_cast<uint4*>(shared) = *static_cast<const uint4*>(global);
#endif
}

__device__ __forceinline__ void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

}  // namespace torch_ops::cuda
