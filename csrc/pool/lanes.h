// A lane is the stretch of a row's columns that one thread works on.
#pragma once

#include "core/numbers.h"

namespace torch_ops {

#define TORCH_OPS_FOR_EACH_TABLE_TYPE(X) X(Half) X(BFloat16) X(float) X(double)

TORCH_OPS_HD Half half_from(float value) {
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

// Rounds to nearest, ties to even.
template <class T>
TORCH_OPS_HD T stored_as(Computed<T> value) {
  if constexpr (std::is_same_v<T, Half>) {
    return half_from(value);
  } else if constexpr (kIsHalf<T>) {
    return T::from(value);
  } else {
    return value;
  }
}

// A fixed number of columns, which move as one aligned word.
template <int kColumns>
struct PacketLane {
  static constexpr int kMostColumns = kColumns;
  static constexpr int kRowsInFlight = 4;
  static constexpr bool kPrefetches = false;

  template <class T>
  struct alignas(lesser<size_t>(sizeof(T) * kColumns, 16)) Packet {
    T columns[kColumns];
    TORCH_OPS_HD T operator[](int column) const { return columns[column]; }
  };

  explicit TORCH_OPS_HD PacketLane(int64_t /*columns_left*/) {}

  static TORCH_OPS_HD constexpr int width() { return kColumns; }

  template <class T>
  TORCH_OPS_HD Packet<T> load(const T* from) const {
    return *reinterpret_cast<const Packet<T>*>(from);
  }

  template <class T, class ValueAt>
  TORCH_OPS_HD void store(T* to, const ValueAt& value_at) const {
    Packet<T> packet;
    for (int column = 0; column < kColumns; ++column) {
      packet.columns[column] = value_at(column);
    }
    *reinterpret_cast<Packet<T>*>(to) = packet;
  }
};

using ColumnLane = PacketLane<1>;

// For rows that are made of aligned words of 16 bytes.
template <class T>
using WordLane = PacketLane<16 / sizeof(T)>;

// Up to a whole row, for the CPU's vector instructions.
class WideLane {
 public:
  static constexpr int kMostColumns = 256;
  static constexpr int kRowsInFlight = 1;
  static constexpr bool kPrefetches = true;

  explicit TORCH_OPS_HD WideLane(int64_t columns_left)
      : width_(static_cast<int>(lesser<int64_t>(columns_left, kMostColumns))) {}

  TORCH_OPS_HD int width() const { return width_; }

  template <class T>
  TORCH_OPS_HD const T* load(const T* from) const {
    return from;
  }

  template <class T, class ValueAt>
  TORCH_OPS_HD void store(T* to, const ValueAt& value_at) const {
    for (int column = 0; column < width_; ++column) {
      to[column] = value_at(column);
    }
  }

 private:
  int width_;
};

}  // namespace torch_ops
