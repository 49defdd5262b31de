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

// All lanes of the warp take part in these three.
template <class T>
__device__ __forceinline__ T shuffle(T value, int lane) {
  return shuffle_words(value, [=](unsigned word) { return __shfl_sync(kAllLanes, word, lane); });
}
template <class T>
__device__ __forceinline__ T shuffle_down(T value, int distance) {
  return shuffle_words(value,
                       [=](unsigned word) { return __shfl_down_sync(kAllLanes, word, distance); });
}

template <class T>
__device__ __forceinline__ T shuffle_up(T value, int distance) {
  return shuffle_words(value,
                       [=](unsigned word) { return __shfl_up_sync(kAllLanes, word, distance); });
}

// All lanes take part in these, and get the result.
#if __CUDA_ARCH__ >= 800
__device__ __forceinline__ unsigned warp_sum(unsigned value) {
  return __reduce_add_sync(kAllLanes, value);
}
__device__ __forceinline__ unsigned warp_max(unsigned value) {
  return __reduce_max_sync(kAllLanes, value);
}
__device__ __forceinline__ unsigned warp_or(unsigned value) {
  return __reduce_or_sync(kAllLanes, value);
}
#else
template <class Combine>
__device__ __forceinline__ unsigned across_warp(unsigned value, Combine combine) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}
__device__ __forceinline__ unsigned warp_sum(unsigned value) {
  return across_warp(value, [](unsigned a, unsigned b) { return a + b; });
}
__device__ __forceinline__ unsigned warp_max(unsigned value) {
  return across_warp(value, [](unsigned a, unsigned b) { return greater(a, b); });
}
__device__ __forceinline__ unsigned warp_or(unsigned value) {
  return across_warp(value, [](unsigned a, unsigned b) { return a | b; });
}
#endif

// The whole 16-byte words of a stretch of memory, where one instruction can ask for them.
__device__ __forceinline__ void prefetch_stretch([[maybe_unused]] const void* first,
                                                 [[maybe_unused]] int bytes) {
#if __CUDA_ARCH__ >= 900
  const int skipped = static_cast<int>(0 - reinterpret_cast<uintptr_t>(first)) & 15;
  if (bytes - skipped >= 16) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(
                     static_cast<const char*>(first) + skipped),
                 "r"((bytes - skipped) & ~15));
  }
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
