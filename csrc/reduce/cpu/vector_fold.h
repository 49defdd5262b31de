// Gives the CPU schedule the vector kernels of the reducers that have one.
#pragma once

#include "core/bytes.h"
#include "reduce/cpu/vector_kernels.h"
#include "reduce/extremes.h"
#include "schedules/cpu/segmented_reduce.h"

namespace torch_ops::cpu {

template <class T>
const VectorKernels<T>& vector_kernels() {
  if constexpr (std::is_same_v<T, float>) {
    return instruction_set().float32;
  } else {
    return instruction_set().float64;
  }
}

template <std::floating_point T>
struct VectorFold<reducers::Sum::Of<T>> {
  static T fold(const SegmentBatch<T>& one, int64_t /*carried*/) {
    T sum;
    vector_kernels<T>().sum(one, &sum, nullptr);
    return sum;
  }

  static void finish(const SegmentBatch<T>& batch, const ReduceOutput& out, int64_t slot) {
    vector_kernels<T>().sum(batch, static_cast<T*>(out.results) + slot, nullptr);
  }
};

template <bool kLargest, class T>
struct FoldExtremes {
  static VectorKernel<T> kernel() {
    return kLargest ? vector_kernels<T>().max : vector_kernels<T>().min;
  }

  static reducers::Found<T> fold(const SegmentBatch<T>& one, int64_t /*carried*/) {
    reducers::Found<T> state{0, one.bounds[0] != one.bounds[1]};
    kernel()(one, &state.value, nullptr);
    return state;
  }

  static void finish(const SegmentBatch<T> batch, const ReduceOutput& out, int64_t slot) {
    T* const values = static_cast<T*>(out.results) + slot;
    kernel()(batch, values, nullptr);
    bool* const __restrict found = out.found + slot;
    for (int k = 0; k < batch.count; ++k) {
      found[k] = batch.bounds[k] != batch.bounds[k + 1];
    }
    for (int k = 0; out.initial != nullptr && k < batch.count; ++k) {
      values[k] = reducers::better<kLargest>(values[k], *static_cast<const T*>(out.initial));
    }
  }
};

template <std::floating_point T>
struct VectorFold<reducers::Min::Of<T>> : FoldExtremes<false, T> {};

template <std::floating_point T>
struct VectorFold<reducers::Max::Of<T>> : FoldExtremes<true, T> {};

template <bool kLargest, std::floating_point T>
struct VectorFold<reducers::Locate<kLargest, T>> {
  static VectorKernel<T> kernel() {
    return kLargest ? vector_kernels<T>().argmax : vector_kernels<T>().argmin;
  }

  static reducers::Located<T> fold(const SegmentBatch<T>& one, int64_t carried) {
    reducers::Located<T> state;
    kernel()(one, &state.value, &state.position);
    count_missing_items(one, &state.position);
    state.position += state.position < 0 ? 0 : carried;
    return state;
  }

  static void finish(const SegmentBatch<T>& batch, const ReduceOutput& out, int64_t slot) {
    std::array<T, kSegmentBatch> values;
    int64_t* const positions = static_cast<int64_t*>(out.results) + slot;
    kernel()(batch, values.data(), positions);
    count_missing_items(batch, positions);
  }

 private:
  static void count_missing_items(const SegmentBatch<T>& batch, int64_t* positions) {
    for (int k = 0; batch.rows != nullptr && k < batch.count; ++k) {
      if (positions[k] >= 0) {
        positions[k] = batch.rows[batch.bounds[k] + positions[k]] - batch.row_bounds[k];
      }
    }
  }
};

// Truths are counted eight at a time, so that a list of no more takes no branch on its length.
template <class Functor, class T>
struct CountTruths {
  using State = typename Functor::State;

  static State fold(const SegmentBatch<T>& one, int64_t /*carried*/) { return count(one, 0); }

  static void finish(const SegmentBatch<T> batch, const ReduceOutput out, int64_t slot) {
    for (int k = 0; k < batch.count; ++k) {
      Functor::finish(count(batch, k), out, slot + k);
    }
  }

 private:
  static TORCH_OPS_HD State count(const SegmentBatch<T>& batch, int k) {
    const auto* const bytes = reinterpret_cast<const uint8_t*>(batch.items);
    const int end = batch.bounds[k + 1];
    int at = batch.bounds[k];
    State truths = 0;
    do {
      const uint64_t word = load_words<1>(bytes, batch.readable, at, end).at[0];
      truths += nonzero_bytes(word) * 0x0101010101010101 >> 56;
    } while ((at += 8) < end);
    return truths;
  }
};

template <std::derived_from<Bool> T>
struct VectorFold<reducers::Sum::Of<T>> : CountTruths<reducers::Sum::Of<T>, T> {};

template <>
struct VectorFold<reducers::Any::Of<Truth>> : CountTruths<reducers::Any::Of<Truth>, Truth> {};

}  // namespace torch_ops::cpu
