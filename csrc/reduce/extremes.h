// Reducers that compare items. NaN beats every number, in both directions.
#pragma once

#include "reduce/totals.h"

namespace torch_ops::reducers {

using OrderedItems = Types<int32_t, int64_t, uint64_t, float, double, Complex>;

// The value of T that every other beats.
template <bool kLargest, class T>
TORCH_OPS_HD constexpr T worst() {
  if constexpr (kIsComplex<T>) {
    return {worst<kLargest, double>(), worst<kLargest, double>()};
  } else if constexpr (kHasNan<T>) {
    return kLargest ? -std::numeric_limits<T>::infinity() : std::numeric_limits<T>::infinity();
  } else if constexpr (std::is_same_v<T, Bool>) {
    return {!kLargest};
  } else {
    return kLargest ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
  }
}

// Strictly: nothing beats its equal, and no NaN beats another.
template <bool kLargest, class T>
TORCH_OPS_HD bool beats(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return !(kLargest ? a <= b : a >= b) && b == b;
  } else {
    return !is_nan(b) && (is_nan(a) || (kLargest ? b < a : a < b));
  }
}

template <bool kLargest, class T>
TORCH_OPS_HD T better(T a, T b) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, float>) {
    if constexpr (kLargest) {
      asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    } else {
      asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    }
    return a;
  }
#endif
  return beats<kLargest>(b, a) ? b : a;
}

template <class T>
struct Found {
  T value;
  int32_t found;
};

template <bool kLargest>
struct Extreme {
  using Items = OrderedItems;

  template <class T>
  struct Of {
    using State = Found<T>;
    using Result = T;

    static TORCH_OPS_HD State identity() { return {worst<kLargest, T>(), 0}; }
    static TORCH_OPS_HD State add(State state, T item, int64_t /*position*/) {
      return {better<kLargest>(state.value, item), 1};
    }
    static TORCH_OPS_HD State combine(State a, State b) {
      return {better<kLargest>(a.value, b.value), a.found | b.found};
    }
    static TORCH_OPS_HD void finish(State state, const ReduceOutput& out, int64_t slot) {
      if (out.initial != nullptr) {
        state.value = better<kLargest>(state.value, *static_cast<const T*>(out.initial));
      }
      out.store(slot, state.value);
      out.found[slot] = state.found != 0;
    }
  };
};

using Min = Extreme<false>;
using Max = Extreme<true>;

template <class T, class Position = int64_t>
struct Located {
  T value;
  Position position;  // -1 until there is an item
};

template <bool kLargest, class T, class Position = int64_t>
struct Locate {
  using State = Located<T, Position>;
  using Result = int64_t;

  static TORCH_OPS_HD State identity() { return {worst<kLargest, T>(), -1}; }
  static TORCH_OPS_HD State add(State state, T item, Position position) {
    const bool wins = (state.position < 0) | beats<kLargest>(item, state.value);
    return {wins ? item : state.value, wins ? position : state.position};
  }
  static TORCH_OPS_HD State combine(State a, State b) {
    // As unsigned, the -1 of an empty state comes after every position.
    using Unsigned = std::make_unsigned_t<Position>;
    const bool earlier = static_cast<Unsigned>(b.position) < static_cast<Unsigned>(a.position);
    const bool wins =
        earlier ? !beats<kLargest>(a.value, b.value) : beats<kLargest>(b.value, a.value);
    return {wins ? b.value : a.value, wins ? b.position : a.position};
  }
  static TORCH_OPS_HD void finish(State state, const ReduceOutput& out, int64_t slot) {
    out.store(slot, state.position);
  }
};

template <bool kLargest>
struct ArgExtreme {
  using Items = OrderedItems;

  template <class T>
  using Of = Locate<kLargest, T>;
};

using ArgMin = ArgExtreme<false>;
using ArgMax = ArgExtreme<true>;

struct PeakToPeak {
  using Items = Types<int64_t, uint64_t, float, double>;

  template <class T>
  struct Of {
    struct State {
      T low;
      T high;
    };
    using Result = T;

    static TORCH_OPS_HD State identity() { return {worst<false, T>(), worst<true, T>()}; }
    static TORCH_OPS_HD State add(State state, T item, int64_t /*position*/) {
      return combine(state, {item, item});
    }
    static TORCH_OPS_HD State combine(State a, State b) {
      return {better<false>(a.low, b.low), better<true>(a.high, b.high)};
    }
    static TORCH_OPS_HD void finish(State state, const ReduceOutput& out, int64_t slot) {
      using Wide = Accumulator<T>;
      const bool found = !(state.high < state.low);
      const Wide span = static_cast<Wide>(state.high) - static_cast<Wide>(state.low);
      out.store(slot, found ? total_from<T>(span) : T{0});
      out.found[slot] = found;
    }
  };
};

// How many items equal the extreme, and so share its gradient.
template <bool kLargest, class T>
struct CountTies {
  struct State {
    T value;
    T count;  // exact far beyond the point where a share of the gradient would show it
  };
  using Result = T;

  static TORCH_OPS_HD State identity() { return {worst<kLargest, T>(), 0}; }
  static TORCH_OPS_HD State add(State state, T item, int64_t /*position*/) {
    return combine(state, {item, 1});
  }
  static TORCH_OPS_HD State combine(State a, State b) {
    const T value = better<kLargest>(a.value, b.value);
    return {value, (a.value == value ? a.count : 0) + (b.value == value ? b.count : 0)};
  }
  static TORCH_OPS_HD void finish(State state, const ReduceOutput& out, int64_t slot) {
    out.store(slot, state.count);
  }
};

}  // namespace torch_ops::reducers

namespace torch_ops {

template <bool kLargest, class T>
struct InTile<reducers::Locate<kLargest, T>> : reducers::Locate<kLargest, T, int32_t> {
  static TORCH_OPS_HD reducers::Located<T> widen(reducers::Located<T, int32_t> state,
                                                 int64_t origin) {
    return {state.value, state.position < 0 ? -1 : origin + state.position};
  }
};

}  // namespace torch_ops
