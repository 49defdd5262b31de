// Basics for code that both the host compiler and nvcc build. No torch header may be included here.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>

#ifdef __CUDACC__
#define TORCH_OPS_HD __host__ __device__ __forceinline__
#define TORCH_OPS_HD_OUTLINED __host__ __device__ __noinline__
#define TORCH_OPS_UNROLL _Pragma("unroll")
#define TORCH_OPS_NO_UNROLL _Pragma("unroll 1")
#else
#define TORCH_OPS_HD inline __attribute__((always_inline))
#define TORCH_OPS_HD_OUTLINED
#define TORCH_OPS_UNROLL _Pragma("GCC unroll 16")
#define TORCH_OPS_NO_UNROLL
#endif

// For a host function that only prefetches: GCC deletes a call to one that it does not inline.
#define TORCH_OPS_PREFETCHES inline __attribute__((always_inline))

namespace torch_ops {

inline constexpr int64_t kMaxIndex = std::numeric_limits<int64_t>::max();

template <class T>
TORCH_OPS_HD constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
TORCH_OPS_HD constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

// `low` wins if the bounds cross.
template <class T>
TORCH_OPS_HD constexpr T clamp(T value, T low, T high) {
  return greater(lesser(value, high), low);
}

template <class T>
TORCH_OPS_HD constexpr T ceil_div(T a, T b) {
  return (a + b - 1) / b;
}

// Sizes computed from data stop at kMaxIndex, which callers treat as "too large", and never wrap.
// Both operands must be non-negative.
TORCH_OPS_HD int64_t saturating_add(int64_t a, int64_t b) {
  const auto sum = static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
  return sum < 0 ? kMaxIndex : sum;
}

TORCH_OPS_HD int64_t saturating_multiply(int64_t a, int64_t b) {
  const bool surely_fits = ((a | b) >> 31) == 0;
  return surely_fits || b == 0 || a <= kMaxIndex / b ? a * b : kMaxIndex;
}

template <class To, class From>
TORCH_OPS_HD To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

TORCH_OPS_HD int count_ones(uint64_t bits) {
#ifdef __CUDA_ARCH__
  return __popcll(bits);
#else
  // The baseline x86-64 has no popcnt, and the builtin would call into libgcc.
  bits -= (bits >> 1) & 0x5555555555555555;
  bits = (bits & 0x3333333333333333) + ((bits >> 2) & 0x3333333333333333);
  return static_cast<int>((((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101) >> 56);
#endif
}

// `bits` must not be zero.
TORCH_OPS_HD int lowest_one(uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __ffs(static_cast<int>(bits)) - 1;
#else
  return __builtin_ctz(bits);
#endif
}

// The same.
TORCH_OPS_HD int highest_one(uint32_t bits) {
#ifdef __CUDA_ARCH__
  return 31 - __clz(static_cast<int>(bits));
#else
  return 31 - __builtin_clz(bits);
#endif
}

template <class T>
struct Tag {
  using type = T;
};

template <class... T>
struct Types {};

}  // namespace torch_ops
