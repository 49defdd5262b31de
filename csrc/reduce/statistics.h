// Reducers whose result is a float: moments and exponential sums.
#pragma once

#include "reduce/extremes.h"

namespace torch_ops::reducers {

template <class T>
using Real = std::conditional_t<kIsComplex<T>, double, T>;

// Counts are kept as floats: they only ever divide, and a rounded one errs no more than the sum.
struct Mean {
  using Items = Types<float, double, Complex>;

  template <class T>
  struct Of {
    struct State {
      T sum;
      Real<T> count;
    };
    using Result = T;

    static TORCH_OPS_HD State identity() { return {0, 0}; }
    static TORCH_OPS_HD State add(State state, T item, int64_t /*position*/) {
      return combine(state, {item, 1});
    }
    static TORCH_OPS_HD State combine(State a, State b) {
      return {a.sum + b.sum, a.count + b.count};
    }
    static TORCH_OPS_HD void finish(State state, const ReduceOutput& out, int64_t slot) {
      // Selected, since 0 / 0 takes the slow path of a GPU's division.
      const bool empty = state.count == 0;
      const T mean = (empty ? T{1} : state.sum) / (empty ? 1 : state.count);
      out.store(slot, empty ? T{std::numeric_limits<Real<T>>::quiet_NaN()} : mean);
    }
  };
};

// 1 / count, for a count of at least 1, to about one unit in the last place.
template <class T>
TORCH_OPS_HD T reciprocal(T count) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, float>) {
    return __fdividef(1, count);
  }
#endif
  return 1 / count;
}

template <class T>
TORCH_OPS_HD T infinite_if_nan(T value) {
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
#ifdef __CUDA_ARCH__
  return fmin(value, kInfinity);
#else
  return value < kInfinity ? value : kInfinity;  // fmin would be a call
#endif
}

// Sums of deviations from a pivot: the first item of a short chain, and the mean once states are
// combined. That is as stable as Welford's update, without its division per item.
//
// The sums can overflow, into NaN as well as infinity. So it is the count that tells an overflow
// from bad data: an item that is not finite makes it NaN.
template <bool kRoot, class T, class Stored = Real<T>>
struct SpreadFunctor {
  using Result = Stored;
  using Count = Real<T>;
  struct State {
    T pivot;
    T sum;
    Count squares;
    Count count;
  };

  static TORCH_OPS_HD State identity() { return {0, 0, 0, 0}; }
  static TORCH_OPS_HD State add(State state, T item, int64_t /*position*/) {
    const T pivot = state.count == 0 ? item : state.pivot;
    const T deviation = item - pivot;
    return {pivot, state.sum + deviation, state.squares + squared_magnitude(deviation),
            state.count + (dot(item, 0) + 1)};
  }
  static TORCH_OPS_HD State combine(State a, State b) {
    if (a.count == 0 || b.count == 0) {
      return a.count == 0 ? b : a;
    }
    const Count count = a.count + b.count;
    const T pivot = a.pivot + (a.sum + b.sum + (b.pivot - a.pivot) * b.count) * reciprocal(count);
    a = around(pivot, a);
    b = around(pivot, b);
    return {pivot, a.sum + b.sum, a.squares + b.squares, count};
  }
  static TORCH_OPS_HD void finish(State state, const ReduceOutput& out, int64_t slot) {
    constexpr Count kInfinity = std::numeric_limits<Count>::infinity();
    const T mean = state.sum * reciprocal(greater<Count>(state.count, 1));
    const Count squares = infinite_if_nan(state.squares - dot(mean, state.sum));
    const Count freedom = state.count - static_cast<Count>(out.correction);
    Count variance = squares < 0 ? 0 : squares;
    variance *= freedom > 0 ? reciprocal(freedom) : kInfinity;
    variance = state.count > 0 ? variance : std::numeric_limits<Count>::quiet_NaN();
    out.store(slot, static_cast<Result>(kRoot ? std::sqrt(variance) : variance));
  }

 private:
  static TORCH_OPS_HD Count dot(T a, T b) {
    if constexpr (kIsComplex<T>) {
      return a.real * b.real + a.imag * b.imag;
    } else {
      return a * b;
    }
  }
  static TORCH_OPS_HD State around(T pivot, State state) {
    const T step = state.pivot - pivot;
    const T sum = state.sum + step * state.count;
    return {pivot, sum, state.squares + dot(step, state.sum + sum), state.count};
  }
};

template <bool kRoot>
struct Spread {
  using Items = Types<float, double, Complex>;

  template <class T>
  using Of = SpreadFunctor<kRoot, T>;
};

using Var = Spread<false>;
using Std = Spread<true>;

// The sum of exp(item - peak), where peak is the largest item, so that nothing overflows.
template <class T>
struct ExpSum {
  T peak;
  T sum;
};

template <class T>
struct ExpSumFunctor {
  using State = ExpSum<T>;

  static TORCH_OPS_HD State identity() { return {worst<true, T>(), 0}; }
  static TORCH_OPS_HD State add(State state, T item, int64_t /*position*/) {
    return combine(state, {item, 1});
  }
  static TORCH_OPS_HD State combine(State a, State b) {
    // Equal infinities have no difference.
    const T ratio = std::exp(a.peak == b.peak ? 0 : -std::abs(a.peak - b.peak));
    return a.peak < b.peak ? State{b.peak, a.sum * ratio + b.sum}
                           : State{a.peak, b.sum * ratio + a.sum};
  }
};

struct LogSumExp {
  using Items = Types<float, double>;

  template <class T>
  struct Of : ExpSumFunctor<T> {
    using Result = T;
    static TORCH_OPS_HD void finish(ExpSum<T> state, const ReduceOutput& out, int64_t slot) {
      out.store(slot, state.peak + std::log(state.sum));
    }
  };
};

// What softmax needs of each list. Peak and sum stay apart: adding a logarithm to a large peak
// would round it away.
template <class T>
struct alignas(2 * sizeof(T)) SoftmaxScale {
  T peak;
  T factor;
};

template <class T>
struct FindSoftmaxScale : ExpSumFunctor<T> {
  using Result = SoftmaxScale<T>;
  static TORCH_OPS_HD void finish(ExpSum<T> state, const ReduceOutput& out, int64_t slot) {
    // An infinite peak makes the whole list NaN, as in torch.
    const T factor = reciprocal(state.sum < 1 ? 1 : state.sum) + state.peak * 0;
    out.store(slot, Result{state.peak, factor});
  }
};

}  // namespace torch_ops::reducers

namespace torch_ops {

// As in torch, a float32 `std` on the CPU is finite even where its square is not.
template <bool kRoot>
struct OnCpu<reducers::SpreadFunctor<kRoot, float>> {
  using type = reducers::SpreadFunctor<kRoot, double, float>;
};

}  // namespace torch_ops
