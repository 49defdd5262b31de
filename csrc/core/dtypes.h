// Run-time dtypes, and how a kernel built for one item type reads the narrower ones.
#pragma once

#include "core/numbers.h"

namespace torch_ops {

// X(name, type): each name is also that of the at::ScalarType.
#define TORCH_OPS_FOR_EACH_DTYPE(X) \
  X(Bool, Bool)                     \
  X(Char, int8_t)                   \
  X(Short, int16_t)                 \
  X(Int, int32_t)                   \
  X(Long, int64_t)                  \
  X(Byte, uint8_t)                  \
  X(UInt16, uint16_t)               \
  X(UInt32, uint32_t)               \
  X(UInt64, uint64_t)               \
  X(Half, Half)                     \
  X(BFloat16, BFloat16)             \
  X(Float, float)                   \
  X(Double, double)                 \
  X(ComplexFloat, ComplexFloat)     \
  X(ComplexDouble, Complex)

enum class Dtype : uint8_t {
#define TORCH_OPS_ENUMERATE(name, type) k##name,
  TORCH_OPS_FOR_EACH_DTYPE(TORCH_OPS_ENUMERATE)
#undef TORCH_OPS_ENUMERATE
};

// Calls `body(Tag<Stored>{})`.
#ifdef __CUDACC__
#pragma nv_exec_check_disable
#endif
template <class Body>
TORCH_OPS_HD void visit_dtype(Dtype dtype, Body&& body) {
  switch (dtype) {
#define TORCH_OPS_VISIT(name, type) \
  case Dtype::k##name:              \
    return body(Tag<type>{});
    TORCH_OPS_FOR_EACH_DTYPE(TORCH_OPS_VISIT)
#undef TORCH_OPS_VISIT
  }
}

// Whether a kernel for Item can read Stored. Exact, except that double takes every integer, for the
// reducers whose result is a float anyway.
template <class Item, class Stored>
constexpr bool can_read() {
  constexpr bool kInteger = std::is_integral_v<Stored> || std::is_same_v<Stored, Bool>;
  if constexpr (std::is_same_v<Item, Stored> || std::is_same_v<Item, Truth>) {
    return true;
  } else if constexpr (std::is_integral_v<Item>) {
    return kInteger && std::is_signed_v<Item> && sizeof(Stored) < sizeof(Item);
  } else if constexpr (std::is_same_v<Item, double>) {
    return kInteger;
  } else {
    return std::is_same_v<Item, Computed<Stored>>;
  }
}

template <class Item, class Stored>
TORCH_OPS_HD Item read_as(Stored stored) {
  if constexpr (std::is_same_v<Item, Stored>) {
    return stored;
  } else if constexpr (!std::is_same_v<Item, Truth>) {
    const Item item = static_cast<Computed<Stored>>(stored);
    return item;
  } else if constexpr (std::is_same_v<Stored, Bool>) {
    return Truth{stored};
  } else {
    return Truth{{static_cast<Computed<Stored>>(stored) != Computed<Stored>(0)}};
  }
}

// Calls `body(Tag<Item>{})` for the first of `Items` that can read `dtype`, if any can.
template <class... Items, class Body>
bool visit_reader(Types<Items...> /*items*/, Dtype dtype, Body&& body) {
  const auto attempt = [&]<class Item>(Tag<Item> item) {
    bool reads = false;
    visit_dtype(dtype, [&]<class Stored>(Tag<Stored>) { reads = can_read<Item, Stored>(); });
    if (reads) {
      body(item);
    }
    return reads;
  };
  return (attempt(Tag<Items>{}) || ...);
}

// A strided [rows, columns] matrix of any dtype.
struct Values {
  const void* data;
  Dtype dtype;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;

  // Whether the stored bytes can be taken as Items, with no conversion.
  template <class Item>
  bool stores() const {
    bool same = false;
    visit_dtype(dtype, [&]<class Stored>(Tag<Stored>) {
      same = std::is_same_v<Item, Stored> || (std::is_same_v<Item, Truth> && sizeof(Stored) == 1);
    });
    return same;
  }
};

}  // namespace torch_ops
