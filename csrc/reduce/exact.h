// Numbers that compare exactly, whether they were int64, uint64 or floats.
#pragma once

#include <cmath>
#include <type_traits>

#include "core/host_device.h"

namespace torch_ops {

// The nearest float64, and what that leaves. Two float64 columns of a tensor have this layout.
struct Exact {
  double nearest;
  double rest;

  static TORCH_OPS_HD Exact sum(double a, double b) {
    const double nearest = a + b;
    const double of_b = nearest - a;
    return {nearest, std::isfinite(nearest) ? (a - (nearest - of_b)) + (b - of_b) : 0};
  }

  // Of up to 85 bits.
  template <class Integer>
  static TORCH_OPS_HD Exact of(Integer number) {
    return sum(static_cast<double>(static_cast<int64_t>(number >> 32)) * 0x1p32,
               static_cast<uint32_t>(number));
  }

  // Whether it is an integer that `integer` can give and `of` can take, with room for a difference.
  TORCH_OPS_HD bool is_integer() const {
    return std::fabs(nearest) <= 0x1p80 && std::floor(nearest) == nearest &&
           std::floor(rest) == rest;
  }

  TORCH_OPS_HD __int128 integer() const {
    const double upper = std::floor(nearest * 0x1p-32);
    return __int128{static_cast<int64_t>(upper)} * (int64_t{1} << 32) +
           static_cast<int64_t>(nearest - upper * 0x1p32) + static_cast<int64_t>(rest);
  }

  TORCH_OPS_HD double rounded(bool up) const {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    const bool moves = up ? rest > 0 : rest < 0;
    return moves ? std::nextafter(nearest, up ? kInfinity : -kInfinity) : nearest;
  }

  // With no branch, since integers often lie on an edge. The first difference is exact wherever it
  // is small enough for the second to matter.
  friend TORCH_OPS_HD bool operator<(Exact a, Exact b) {
    return a.nearest - b.nearest < b.rest - a.rest;
  }
  friend TORCH_OPS_HD bool operator<=(Exact a, Exact b) {
    const bool is_greater = b < a;
    return (a.nearest <= b.nearest) & !is_greater;
  }

  // Rounded.
  friend TORCH_OPS_HD double operator-(Exact a, Exact b) {
    return (a.nearest - b.nearest) + (a.rest - b.rest);
  }
};

// A float stays as it is.
template <class Number>
TORCH_OPS_HD auto comparable(Number number) {
  if constexpr (std::is_integral_v<Number>) {
    const auto nearest = static_cast<double>(number);
    return std::fabs(nearest) < 0x1p53 ? Exact{nearest, 0} : Exact::of(number);
  } else {
    return number;
  }
}

// A contiguous array of numbers, in any of the forms that tensors have.
struct ExactView {
  enum class Kind : uint8_t { kFloat64, kInt64, kUInt64, kSumsOfTwo };

  const void* data;
  Kind kind;

  TORCH_OPS_HD Exact operator[](int64_t i) const {
    const auto* const floats = static_cast<const double*>(data);
    switch (kind) {
      case Kind::kInt64:
        return Exact::of(static_cast<const int64_t*>(data)[i]);
      case Kind::kUInt64:
        return Exact::of(static_cast<const uint64_t*>(data)[i]);
      case Kind::kSumsOfTwo:
        return Exact::sum(floats[2 * i], floats[2 * i + 1]);
      default:
        return {floats[i], 0};
    }
  }
};

struct CopyExact {
  ExactView numbers;
  Exact* out;

  TORCH_OPS_HD void operator()(int64_t i) const { out[i] = numbers[i]; }
};

}  // namespace torch_ops
