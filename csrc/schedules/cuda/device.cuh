// Small device-side tools that kernels share.
#pragma once

#include "schedules/cuda/launch.cuh"
#include "schedules/cuda/warp.cuh"

namespace torch_ops::cuda {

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
