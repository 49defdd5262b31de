// Gives the CPU schedule the vector kernels of the reducers that have one.
#pragma once

#include "common/bytes.h"
#include "common/cpu/segmented_reduce.h"
#include "reduce/cpu/vector_kernels.h"
#include "reduce/extremes.h"

namespace torch_ops::cpu {

template <class T, class State, VectorKernel<T, State> VectorKernels<T>::* kKernel>
struct FoldWith {
  static void fold(const T* items, int readable, const int* bounds, int segments, State* states) {
    const VectorKernels<T>* kernels = nullptr;
    if constexpr (std::is_same_v<T, float>) {
      kernels = &instruction_set().float32;
    } else {
      kernels = &instruction_set().float64;
    }
    (kernels->*kKernel)(items, readable, bounds, segments, states);
  }

  static void shift([[maybe_unused]] State& state, [[maybe_unused]] int64_t carried) {
    if constexpr (std::is_same_v<State, Located<T>>) {
      state.position += state.position < 0 ? 0 : carried;
    }
  }
};

template <std::floating_point T>
struct VectorFold<reducers::Sum::Of<T>> : FoldWith<T, T, &VectorKernels<T>::sum> {};

template <std::floating_point T>
struct VectorFold<reducers::Min::Of<T>> : FoldWith<T, Found<T>, &VectorKernels<T>::min> {};

template <std::floating_point T>
struct VectorFold<reducers::Max::Of<T>> : FoldWith<T, Found<T>, &VectorKernels<T>::max> {};

template <std::floating_point T>
struct VectorFold<reducers::ArgMin::Of<T>> : FoldWith<T, Located<T>, &VectorKernels<T>::argmin> {};

template <std::floating_point T>
struct VectorFold<reducers::ArgMax::Of<T>> : FoldWith<T, Located<T>, &VectorKernels<T>::argmax> {};

// Truths are counted eight at a time, so that a list of no more takes no branch on its length.
template <class T, class State>
struct CountTruths {
  static void fold(const T* items, int readable, const int* bounds, int segments, State* states) {
    const auto* const bytes = reinterpret_cast<const uint8_t*>(items);
    for (int k = 0; k < segments; ++k) {
      State count = 0;
      int at = bounds[k];
      do {
        const uint64_t word = load_words<1>(bytes, readable, at, bounds[k + 1]).at[0];
        count += nonzero_bytes(word) * 0x0101010101010101 >> 56;
      } while ((at += 8) < bounds[k + 1]);
      states[k] = count;
    }
  }

  static void shift(State& /*state*/, int64_t /*carried*/) {}
};

template <std::derived_from<Bool> T>
struct VectorFold<reducers::Sum::Of<T>> : CountTruths<T, uint64_t> {};

template <>
struct VectorFold<reducers::Any::Of<Truth>> : CountTruths<Truth, uint32_t> {};

}  // namespace torch_ops::cpu
