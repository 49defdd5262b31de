// Reducers that fold items into one number. schedules/reduction.h defines what a reducer is.
#pragma once

#include <concepts>

#include "schedules/reduction.h"

namespace torch_ops::reducers {

// Integers accumulate as uint64, which wraps where a signed overflow would be undefined.
template <class T>
using Accumulator = std::conditional_t<kHasNan<T>, Computed<T>, uint64_t>;

template <class T>
using Total = std::conditional_t<kHasNan<T> || std::is_same_v<T, uint64_t>, T, int64_t>;

template <class T>
TORCH_OPS_HD Total<T> total_from(Accumulator<T> state) {
  if constexpr (std::is_same_v<T, BFloat16>) {
    return BFloat16::from(state);
  } else {
    return static_cast<Total<T>>(state);
  }
}

struct Sum {
  using Items = Types<Bool, int32_t, int64_t, uint64_t, BFloat16, float, double, Complex>;

  template <class T>
  struct Of {
    using State = Accumulator<T>;
    using Result = Total<T>;

    static TORCH_OPS_HD State identity() { return 0; }
    static TORCH_OPS_HD State add(State state, T item, int64_t /*position*/) {
      return state + static_cast<State>(item);
    }
    static TORCH_OPS_HD State combine(State a, State b) { return a + b; }
    static TORCH_OPS_HD void finish(State state, const ReduceOutput& out, int64_t slot) {
      out.store(slot, total_from<T>(state));
    }
  };
};

struct Prod {
  using Items = Types<int64_t, uint64_t, float, double, Complex>;

  template <class T>
  struct Of : Sum::Of<T> {
    using State = Accumulator<T>;

    static TORCH_OPS_HD State identity() { return 1; }
    static TORCH_OPS_HD State add(State state, T item, int64_t /*position*/) {
      return state * static_cast<State>(item);
    }
    static TORCH_OPS_HD State combine(State a, State b) { return a * b; }
  };
};

struct CountNonzero : Sum {
  using Items = Types<Truth>;
};

// Looks for an item whose truth is kSought.
template <bool kSought>
struct Search {
  using Items = Types<Truth>;

  template <class T>
  struct Of {
    using State = uint32_t;
    using Result = Bool;
    static constexpr bool kCounted = kSought;

    static TORCH_OPS_HD State identity() { return 0; }
    static TORCH_OPS_HD State add(State state, T item, int64_t /*position*/) {
      return state | (kSought ? item.byte : item.byte == 0);
    }
    static TORCH_OPS_HD State combine(State a, State b) { return a | b; }
    static TORCH_OPS_HD void finish(State state, const ReduceOutput& out, int64_t slot) {
      out.store(slot, Bool{(state != 0) == kSought});
    }
  };
};

using Any = Search<true>;
using All = Search<false>;

}  // namespace torch_ops::reducers

namespace torch_ops {

template <std::floating_point T>
inline constexpr bool kAddsFloats<reducers::Sum::Of<T>> = true;

template <std::derived_from<Bool> T>
struct InTile<reducers::Sum::Of<T>> {
  using State = uint32_t;
  static constexpr bool kCounted = true;

  static TORCH_OPS_HD State identity() { return 0; }
  static TORCH_OPS_HD State add(State state, T item, int /*position*/) {
    return state + lesser<State>(item.byte, 1);
  }
  static TORCH_OPS_HD State combine(State a, State b) { return a + b; }
  static TORCH_OPS_HD uint64_t widen(State state, int64_t /*origin*/) { return state; }
};

}  // namespace torch_ops
