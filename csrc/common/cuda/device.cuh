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

// The most blocks of 256 threads, up to `wanted`, that a kernel may promise to fit on a multiprocessor.
constexpr int resident_blocks(int wanted) {
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
  return wanted;
#else
  return lesser(wanted, 3);  // shared memory allows no more
#endif
}

// Division by a multiplication, exact while dividend * divisor < 2^31.
struct SmallDivisor {
  int value;
  unsigned reciprocal;

  static TORCH_OPS_HD SmallDivisor of(int value) {
    return {value, 0x7fffffffU / static_cast<unsigned>(value) + 1};
  }

  friend __device__ int operator/(int dividend, SmallDivisor divisor) {
    return static_cast<int>(__umulhi(2 * dividend, divisor.reciprocal));
  }
};

// A value in shared memory, aligned to move in few instructions.
template <class T>
struct alignas(lesser<size_t>(sizeof(T) & (0 - sizeof(T)), 16)) Slot {
  T value;
};

// Applies one of the __shfl_sync family to each word of `value`.
template <class T, class Shuffle>
__device__ __forceinline__ T shuffle_words(T value, Shuffle shuffle) {
  unsigned words[ceil_div(sizeof(T), sizeof(unsigned))] = {};
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (unsigned& word : words) {
    word = shuffle(word);
  }
  memcpy(&value, words, sizeof(T));
  return value;
}

// All lanes of the warp take part in these two.
template <class T>
__device__ __forceinline__ T shuffle_down(T value, int distance) {
  return shuffle_words(value, [=](unsigned word) { return __shfl_down_sync(kAllLanes, word, distance); });
}

template <class T>
__device__ __forceinline__ T shuffle_up(T value, int distance) {
  return shuffle_words(value, [=](unsigned word) { return __shfl_up_sync(kAllLanes, word, distance); });
}

// All lanes take part, and get the sum.
__device__ __forceinline__ int warp_sum(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(kAllLanes, value);
#else
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(kAllLanes, value, distance);
  }
  return value;
#endif
}

__device__ __forceinline__ void prefetch(const void* global) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(global));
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
