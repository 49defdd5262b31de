// Exchanges between the lanes of a warp.
#pragma once

#include <cuda_runtime.h>

#include "core/host_device.h"

namespace torch_ops::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = ~0U;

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

// The sum of this lane's value and those of the `reach` lanes before it. All lanes take part.
template <class Sum>
__device__ __forceinline__ Sum sum_back(Sum sum, int reach) {
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const Sum earlier = shuffle_up(sum, distance);
    if (distance <= reach) {
      sum += earlier;
    }
  }
  return sum;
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

}  // namespace torch_ops::cuda
