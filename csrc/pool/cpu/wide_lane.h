// Pooling wide rows on the CPU, with its vector instructions.
//
// Everything here is forced inline: what is not would be compiled for the baseline, and not AVX2.
#pragma once

#include "pool/pool_rules.h"
#include "schedules/cpu/prefetch.h"

namespace torch_ops {

// Up to a whole row.
class WideLane {
 public:
  static constexpr int kMostColumns = 256;
  static constexpr int kRowsInFlight = 1;
  static constexpr bool kIsWide = true;

  explicit WideLane(int64_t columns_left)
      : width_(static_cast<int>(lesser<int64_t>(columns_left, kMostColumns))) {}

  int width() const { return width_; }

  // In steps of a fixed size: a plain loop would become a `memset` or `memcpy`, which start slowly.
  template <class Body>
  TORCH_OPS_HD void each_column(const Body& body) const {
    constexpr int kStep = 8;
    int column = 0;
    for (; column + kStep <= width_; column += kStep) {
#ifndef __clang__
#pragma GCC ivdep
#endif
      for (int at = 0; at < kStep; ++at) {
        body(column + at);
      }
    }
    for (int at = 0; at < kStep - 1 && column + at < width_; ++at) {
      body(column + at);
    }
  }

  template <class T>
  TORCH_OPS_HD const T* load(const T* from) const {
    return from;
  }

  template <class T, class ValueAt>
  TORCH_OPS_HD void store(T* to, const ValueAt& value_at) const {
    each_column([&](int column) { to[column] = value_at(column); });
  }

 private:
  int width_;
};

template <class T, int kBytes = 32>
struct VectorOf {
  using type __attribute__((vector_size(kBytes))) = T;
};

// In the type that T is computed in.
template <class T>
TORCH_OPS_HD auto load_vector(const T* from) {
  using Vector = typename VectorOf<Computed<T>>::type;
  if constexpr (kIsHalf<T>) {
    using Bits = VectorOf<int32_t>::type;
    VectorOf<uint16_t, 16>::type narrow;
    memcpy(&narrow, from, sizeof(narrow));
    const Bits bits = __builtin_convertvector(narrow, Bits);
    if constexpr (std::is_same_v<T, BFloat16>) {
      return reinterpret_cast<Vector>(bits << 16);
    } else {
      const Bits size = bits & 0x7fff;
      const Bits subnormal =
          reinterpret_cast<Bits>(__builtin_convertvector(size, Vector) * 0x1p-24F);
      const Bits other = (size << 13) + (size >= 0x7c00 ? 224 << 23 : 112 << 23);
      return reinterpret_cast<Vector>((size < 0x400 ? subnormal : other) | ((bits ^ size) << 16));
    }
  } else {
    Vector vector;
    memcpy(&vector, from, sizeof(vector));
    return vector;
  }
}

// Calls `body(row, i)` with the row, from `column` on, of each id i that names one, and returns
// how many did. It prefetches `bytes` of rows even past the end of the bag, since the same thread
// goes on with the next.
template <class T, class Body>
TORCH_OPS_HD int64_t each_row(const Pooling& job, Range ids, int64_t column, int bytes,
                              const Body& body) {
  constexpr int kIdsAhead = 32;
  const T* const first_row = job.row_at<T>(0, column);
  const uint64_t rows = job.ids.rows;
  const uint64_t row_bytes = job.table_stride * sizeof(T);
  int64_t skipped = 0;
  for (int64_t i = ids.begin; i < ids.end; ++i) {
    const uint64_t later = job.ids.index[lesser(i + kIdsAhead, job.bags.items - 1)];
    const uintptr_t address = reinterpret_cast<uintptr_t>(first_row) + later * row_bytes;
    for (int line = 0; line < bytes; line += cpu::kCacheLine) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside any object
      __builtin_prefetch(reinterpret_cast<const void*>(address + line));
    }
    const int64_t row = job.ids[i];
    if (static_cast<uint64_t>(row) < rows) [[likely]] {
      body(first_row + row * job.table_stride, i);
    } else {
      ++skipped;
    }
  }
  return ids.size() - skipped;
}

// Adds columns of the rows to `sums`: kVectors at a time, which stay in registers, and then fewer.
// Returns the number of rows, if there is a column.
template <class T, int kVectors>
TORCH_OPS_HD int64_t sum_rows(const Pooling& job, Range ids, Range columns, Computed<T>* sums) {
  using Vector = typename VectorOf<Computed<T>>::type;
  constexpr int64_t kLength = sizeof(Vector) / sizeof(Computed<T>);
  constexpr int64_t kBlock = kVectors * kLength;
  int64_t count = 0;
  for (; columns.size() >= kBlock; columns.begin += kBlock, sums += kBlock) {
    Vector block[kVectors];
    TORCH_OPS_UNROLL
    for (int at = 0; at < kVectors; ++at) {
      block[at] = load_vector(sums + at * kLength);
    }
    const auto add_all = [&](const auto& weight_at) __attribute__((always_inline)) {
      return each_row<T>(job, ids, columns.begin, kBlock * sizeof(T),
                         [&](const T* row, int64_t i) __attribute__((always_inline)) {
                           const Computed<T> weight = weight_at(i);
                           TORCH_OPS_UNROLL
                           for (int at = 0; at < kVectors; ++at) {
                             block[at] += weight * load_vector(row + at * kLength);
                           }
                         });
    };
    count = job.weights == nullptr ? add_all([](int64_t) { return Computed<T>{1}; })
                                   : add_all([&](int64_t i) { return job.weight_at<T>(i); });
    TORCH_OPS_UNROLL
    for (int at = 0; at < kVectors; ++at) {
      const Vector sum = block[at];
      memcpy(sums + at * kLength, &sum, sizeof(sum));
    }
  }
  if (columns.size() == 0) {
    return count;
  }
  if constexpr (kVectors > 1) {
    return sum_rows<T, kVectors / 2>(job, ids, columns, sums);
  } else {
    return each_row<T>(job, ids, columns.begin, 1,
                       [&](const T* row, int64_t i) __attribute__((always_inline)) {
                         const Computed<T> weight = job.weight_at<T>(i);
                         for (int at = 0; at < kLength - 1 && at < columns.size(); ++at) {
                           sums[at] += weight * static_cast<Computed<T>>(row[at]);
                         }
                       });
  }
}

template <class T, bool kLargest>
TORCH_OPS_HD void add_rows(Pooled<T, WideLane, kLargest>& state, const Pooling& job, Range ids,
                           int64_t column) {
  const int width = state.lane.width();
  if constexpr (kLargest) {
    each_row<T>(job, ids, column, width * sizeof(T),
                [&](const T* row, int64_t i) __attribute__((always_inline)) {
                  state.add(row, job.weight_at<T>(i), 1, [i](int) { return i; });
                });
  } else {
    constexpr int kBlockVectors = 8;  // half of AVX2's registers
    state.count += sum_rows<T, kBlockVectors>(job, ids, {column, column + width}, state.values);
  }
}

}  // namespace torch_ops
