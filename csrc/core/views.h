// Small copyable views of tensors, for rules on either device. They own nothing.
#pragma once

#include <array>

#include "core/host_device.h"

namespace torch_ops {

// A strided 1-D array of integers whose width is a run-time fact. A kernel must not write to what
// it reads through one.
struct IndexView {
  enum class Kind : uint8_t { kInt64, kInt32, kUInt32, kRegular };

  const void* data;
  int64_t step;  // in bytes
  Kind kind;

  // 0, step, 2 * step, ... with nothing in memory.
  static IndexView regular(int64_t step) { return {nullptr, step, Kind::kRegular}; }

  TORCH_OPS_HD int64_t operator[](int64_t i) const {
#ifdef __CUDA_ARCH__
    // In halves, which the compiler predicates. Loads of two widths would get a branch each, and
    // then no two would overlap.
    const uint64_t at = reinterpret_cast<uintptr_t>(data) + i * step;
    const uint32_t low = kind == Kind::kRegular ? at : __ldg(reinterpret_cast<const uint32_t*>(at));
    const uint32_t high = kind == Kind::kRegular ? at >> 32
                          : kind == Kind::kInt32 ? static_cast<int32_t>(low) >> 31
                                                 : 0;
    const uint32_t stored_high =
        kind == Kind::kInt64 ? __ldg(reinterpret_cast<const uint32_t*>(at) + 1) : 0;
    return static_cast<int64_t>(uint64_t{high | stored_high} << 32 | low);
#else
    if (kind == Kind::kRegular) {
      return i * step;
    }
    const void* const at = static_cast<const char*>(data) + i * step;
    if (kind == Kind::kInt64) {
      return *static_cast<const int64_t*>(at);
    }
    const uint32_t narrow = *static_cast<const uint32_t*>(at);
    return kind == Kind::kInt32 ? int64_t{static_cast<int32_t>(narrow)} : int64_t{narrow};
#endif
  }

  TORCH_OPS_PREFETCHES void prefetch(int64_t i) const {
    __builtin_prefetch(static_cast<const char*>(data) + i * step);
  }
};

// A strided array of bools. An absent mask is true everywhere.
struct MaskView {
  const uint8_t* data = nullptr;
  int64_t stride = 0;

  TORCH_OPS_HD bool exists() const { return data != nullptr; }
  TORCH_OPS_HD bool operator[](int64_t i) const { return data == nullptr || data[i * stride] != 0; }
};

struct Range {
  int64_t begin;
  int64_t end;

  // The part of [begin, end) inside a buffer of `size`. Kernels read bounds through this, which is
  // what makes unchecked offsets memory-safe.
  static TORCH_OPS_HD Range within(int64_t begin, int64_t end, int64_t size) {
    const int64_t first = clamp<int64_t>(begin, 0, size);
    return {first, clamp(end, first, size)};
  }

  TORCH_OPS_HD int64_t size() const { return end - begin; }
  TORCH_OPS_HD bool contains(int64_t i) const { return begin <= i && i < end; }
};

// The item at `position` of a list, or -1 if it has none there. It takes no branch.
TORCH_OPS_HD int64_t index_at(Range list, int64_t position) {
  const auto at = static_cast<uint64_t>(position);
  const uint64_t outside = at >= static_cast<uint64_t>(list.size()) ? 1 : 0;
  return static_cast<int64_t>((list.begin + at) | (0 - outside));
}

// `count` lists over a buffer of `items`, which is kMaxIndex where no buffer is involved.
struct Lists {
  IndexView offsets;
  int64_t count;
  int64_t items;

  TORCH_OPS_HD Range operator[](int64_t list) const {
    return Range::within(offsets[list], offsets[list + 1], items);
  }
  TORCH_OPS_HD Range visible() const { return Range::within(offsets[0], offsets[count], items); }

  // The list that holds `item`, by bisection: -1 before the first and `count` after the last.
  TORCH_OPS_HD int64_t owner(int64_t item) const {
    int64_t low = 0;
    for (int64_t high = count + 1; low < high;) {
      const int64_t middle = low + (high - low) / 2;
      if (offsets[middle] <= item) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low - 1;
  }
};

// A matrix whose rows are contiguous.
template <class T>
struct Rows {
  const T* data;
  int64_t stride;

  TORCH_OPS_HD T operator()(int64_t row, int64_t column) const {
    return data[row * stride + column];
  }
};

// Operators that only move values treat a row as a few opaque words, whatever its dtype.
struct alignas(16) Word16 {
  uint64_t low;
  uint64_t high;
};

#define TORCH_OPS_FOR_EACH_WORD(X) X(uint8_t) X(uint16_t) X(uint32_t) X(uint64_t) X(Word16)

// Where a per-item rule is being asked for a value.
struct Place {
  int64_t item;      // in the buffer
  int64_t position;  // in its list
  int64_t column;
};

// The contiguous [size, columns] output of a per-item rule.
template <class T>
struct ItemOutput {
  T* data;
  int64_t size;
  int64_t columns = 1;
  T outside{};          // for the rows that no list holds
  bool packed = false;  // row 0 is the first visible item, wherever offsets start
  bool fills_outside = true;
};

template <class Rule, class T>
struct ItemJob {
  Rule rule;
  ItemOutput<T> out;
};

}  // namespace torch_ops
