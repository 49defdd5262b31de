// Relaxed integer atomics for rules that run on either device.
#pragma once

#include "core/host_device.h"

namespace torch_ops {

template <class T>
TORCH_OPS_HD T atomic_load(const T* at) {
#ifdef __CUDA_ARCH__
  return *static_cast<const volatile T*>(at);
#else
  return __atomic_load_n(at, __ATOMIC_RELAXED);
#endif
}

// Stores `desired` if `*at` is `expected`. Returns what was there.
TORCH_OPS_HD uint32_t atomic_exchange_if(uint32_t* at, uint32_t expected, uint32_t desired) {
#ifdef __CUDA_ARCH__
  return atomicCAS(at, expected, desired);
#else
  __atomic_compare_exchange_n(at, &expected, desired, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
#endif
}

// The plain read first spares a contended address all the updates that would change nothing.
template <class T>
TORCH_OPS_HD void atomic_raise(T* at, T value) {
  T seen = atomic_load(at);
#ifdef __CUDA_ARCH__
  if (seen < value) {
    if constexpr (sizeof(T) == 8) {
      atomicMax(reinterpret_cast<long long*>(at), static_cast<long long>(value));
    } else {
      atomicMax(at, value);
    }
  }
#else
  while (seen < value &&
         !__atomic_compare_exchange_n(at, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
#endif
}

TORCH_OPS_HD void atomic_lower(uint32_t* at, uint32_t value) {
  uint32_t seen = atomic_load(at);
#ifdef __CUDA_ARCH__
  if (seen > value) {
    atomicMin(at, value);
  }
#else
  while (seen > value &&
         !__atomic_compare_exchange_n(at, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
#endif
}

TORCH_OPS_HD void atomic_increment(int64_t* at) {
#ifdef __CUDA_ARCH__
  // One update for all the lanes that hit the same counter.
  const unsigned peers = __match_any_sync(__activemask(), reinterpret_cast<uintptr_t>(at));
  if (static_cast<int>(threadIdx.x % 32) == lowest_one(peers)) {
    atomicAdd(reinterpret_cast<unsigned long long*>(at),
              static_cast<unsigned long long>(__popc(peers)));
  }
#else
  __atomic_fetch_add(at, 1, __ATOMIC_RELAXED);
#endif
}

}  // namespace torch_ops
