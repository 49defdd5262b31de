// A lane is the stretch of a row's columns that one thread works on.
#pragma once

#include "core/bytes.h"
#include "core/numbers.h"

namespace torch_ops {

#define TORCH_OPS_FOR_EACH_TABLE_TYPE(X) X(Half) X(BFloat16) X(float) X(double)

// Rounds to nearest, ties to even.
template <class T>
TORCH_OPS_HD T stored_as(Computed<T> value) {
  if constexpr (kIsHalf<T>) {
    return T::from(value);
  } else {
    return value;
  }
}

// A fixed number of columns, which move as one aligned word.
template <int kColumns>
struct PacketLane {
  static constexpr int kMostColumns = kColumns;
  static constexpr int kRowsInFlight = 3;  // on sm_90, more cost more warps than they make up for
  static constexpr bool kIsWide = false;

  template <class T>
  struct alignas(lesser<size_t>(sizeof(T) * kColumns, 16)) Packet {
    T columns[kColumns];
    TORCH_OPS_HD T operator[](int column) const { return columns[column]; }
  };

  explicit TORCH_OPS_HD PacketLane(int64_t /*columns_left*/) {}

  template <class Body>
  TORCH_OPS_HD void each_column(const Body& body) const {
    TORCH_OPS_UNROLL
    for (int column = 0; column < kColumns; ++column) {
      body(column);
    }
  }

  template <class T>
  TORCH_OPS_HD Packet<T> load(const T* from) const {
    return *reinterpret_cast<const Packet<T>*>(from);
  }

  template <class T, class ValueAt>
  TORCH_OPS_HD void store(T* to, const ValueAt& value_at) const {
    Packet<T> packet;
    each_column([&](int column) { packet.columns[column] = value_at(column); });
    store_whole(reinterpret_cast<Packet<T>*>(to), packet);
  }
};

using ColumnLane = PacketLane<1>;

// For rows that are made of aligned words of 16 bytes.
template <class T>
using WordLane = PacketLane<16 / sizeof(T)>;

}  // namespace torch_ops
