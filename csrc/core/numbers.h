// The number types of kernels. c10's own cannot be used, since CUDA sources include no torch
// header.
#pragma once

#include <cmath>
#include <type_traits>

#include "core/host_device.h"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

namespace torch_ops {

struct Bool {
  uint8_t byte;
  TORCH_OPS_HD operator bool() const { return byte != 0; }
};

// Any number, seen only as zero or not.
struct Truth : Bool {};

struct Half {
  uint16_t bits;

  // Rounds to nearest, ties to even.
  static TORCH_OPS_HD Half from(float value) {
#ifdef __CUDA_ARCH__
    return {__half_as_ushort(__float2half_rn(value))};
#else
    const auto wide = bit_cast<uint32_t>(value);
    const uint32_t size = wide & 0x7fffffffU;
    // Adding 0.5 leaves a subnormal's rounded bits at the end.
    const uint32_t subnormal = bit_cast<uint32_t>(bit_cast<float>(size) + 0.5F) - 0x3f000000U;
    const uint32_t normal = (size - (112U << 23) + 0xfffU + ((size >> 13) & 1U)) >> 13;
    const uint32_t magnitude = size > 0x7f800000U    ? 0x7e00U
                               : size >= 0x47800000U ? 0x7c00U
                               : size < 0x38800000U  ? subnormal
                                                     : normal;
    return {static_cast<uint16_t>(magnitude | ((wide >> 16) & 0x8000U))};
#endif
  }

  TORCH_OPS_HD operator float() const {
#ifdef __CUDA_ARCH__
    return __half2float(__ushort_as_half(bits));
#else
    const uint32_t shifted = (bits & 0x7fffU) << 13;
    const uint32_t exponent = bits & 0x7c00U;
    const float magnitude = exponent == 0        ? static_cast<float>(bits & 0x3ffU) * 0x1p-24F
                            : exponent == 0x7c00 ? bit_cast<float>(shifted | 0x7f800000U)
                                                 : bit_cast<float>(shifted + (112U << 23));
    return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
#endif
  }
};

struct BFloat16 {
  uint16_t bits;

  // Rounds to nearest, ties to even.
  static TORCH_OPS_HD BFloat16 from(float value) {
    const auto wide = bit_cast<uint32_t>(value);
    const uint32_t rounded = wide + 0x7fffU + ((wide >> 16) & 1U);
    return {static_cast<uint16_t>(value != value ? 0x7fc0U : rounded >> 16)};
  }
  TORCH_OPS_HD operator float() const { return bit_cast<float>(uint32_t{bits} << 16); }
};

// Ordered by real, then imaginary part.
struct Complex {
  double real;
  double imag;

  Complex() = default;
  TORCH_OPS_HD constexpr Complex(double real, double imag = 0) : real(real), imag(imag) {}

  friend TORCH_OPS_HD Complex operator+(Complex a, Complex b) {
    return {a.real + b.real, a.imag + b.imag};
  }
  friend TORCH_OPS_HD Complex operator-(Complex a, Complex b) {
    return {a.real - b.real, a.imag - b.imag};
  }
  friend TORCH_OPS_HD Complex operator*(Complex a, Complex b) {
    return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
  }
  friend TORCH_OPS_HD Complex operator*(Complex a, double b) { return {a.real * b, a.imag * b}; }
  friend TORCH_OPS_HD Complex operator/(Complex a, double b) { return {a.real / b, a.imag / b}; }
  friend TORCH_OPS_HD bool operator==(Complex a, Complex b) {
    return a.real == b.real && a.imag == b.imag;
  }
  friend TORCH_OPS_HD bool operator!=(Complex a, Complex b) { return !(a == b); }
  friend TORCH_OPS_HD bool operator<(Complex a, Complex b) {
    return a.real < b.real || (a.real == b.real && a.imag < b.imag);
  }
};

// Storage only: arithmetic is done on Complex.
struct ComplexFloat {
  float real;
  float imag;
  TORCH_OPS_HD operator Complex() const { return {real, imag}; }
};

template <class T>
inline constexpr bool kIsHalf = std::is_same_v<T, Half> || std::is_same_v<T, BFloat16>;

template <class T>
inline constexpr bool kIsComplex = std::is_same_v<T, Complex> || std::is_same_v<T, ComplexFloat>;

template <class T>
inline constexpr bool kHasNan = std::is_floating_point_v<T> || kIsHalf<T> || kIsComplex<T>;

// The type that arithmetic on a stored T is done in.
template <class T>
using Computed =
    std::conditional_t<kIsHalf<T>, float, std::conditional_t<kIsComplex<T>, Complex, T>>;

template <class T>
TORCH_OPS_HD bool is_nan(T value) {
  if constexpr (kHasNan<T>) {
    const Computed<T> number = value;
    return number != number;
  } else {
    return false;
  }
}

template <class T>
TORCH_OPS_HD auto squared_magnitude(T value) {
  if constexpr (kIsComplex<T>) {
    return value.real * value.real + value.imag * value.imag;
  } else {
    return value * value;
  }
}

}  // namespace torch_ops
