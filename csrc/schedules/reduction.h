// What the segmented-reduce schedules of both devices take, and the steps that they share.
//
// A reducer is a struct with
//   Items     the item types that it is built for; a dtype runs as the first that can read it
//   Of<Item>  the functor, all static:
//     State, Result
//     identity()
//     add(state, item, position)   positions are within the list, and rise from call to call
//     combine(state, state)        associative and commutative, up to rounding
//     finish(state, output, slot)  writes the result of one list and column
//
// A rule for reduce_and_map has
//   Item, Functor                  a float type, and a reducer's functor for it
//   of_list(list, column, result)  what the list's items need to know, no larger than a State
//   operator()(that, item)         the item's new value
#pragma once

#include "core/dtypes.h"
#include "core/views.h"

namespace torch_ops {

struct ReduceInput {
  Lists lists;
  Values values;
  MaskView valid;
  bool skip_nan;
  const void* weights = nullptr;  // only for kAddsFloats: a factor per row. With it, `values` is
                                  // one column, and both are contiguous Items
};

// Whether a functor only adds floats up, so that it can take products, and 0 for a missing item.
template <class Functor>
inline constexpr bool kAddsFloats = false;

struct ReduceOutput {
  void* results;                  // contiguous [lists, columns]
  bool* found = nullptr;          // the same shape, for reducers that can find nothing
  const void* initial = nullptr;  // one Item
  double correction = 0;

  template <class Result>
  TORCH_OPS_HD void store(int64_t slot, Result result) const {
    static_cast<Result*>(results)[slot] = result;
  }
};

// The functor that folds within a tile on CUDA, where positions count from the tile's start and fit
// in 32 bits. One that uses positions must specialize this, and others may, for a smaller state.
// If a count of the true or the false items makes a state, `bool kCounted` says of which.
template <class Functor>
struct InTile : Functor {
  // To Functor::State. Row 0 of the tile is at position `origin` of the list.
  static TORCH_OPS_HD auto widen(typename Functor::State state, int64_t /*origin*/) {
    return state;
  }
};

// The functor that the CPU runs, where float64 is cheap. One may specialize this for a wider state.
template <class Functor>
struct OnCpu {
  using type = Functor;
};

template <class Rule>
using ResultOf = typename Rule::Functor::Result;

// Combines states[i] for i = first, first + step, ... below `last`. Three levels of short chains
// keep the rounding error of a float sum from growing with the count.
template <class Functor, class State>
TORCH_OPS_HD State fold_states(const State* states, int64_t first, int64_t last, int64_t step) {
  constexpr int kInner = sizeof(State) <= 4 ? 16 : sizeof(State) <= 16 ? 8 : 4;
  constexpr int kMiddle = 32;
  State total = Functor::identity();
  for (int64_t i = first; i < last;) {
    State middle = Functor::identity();
    for (int m = 0; m < kMiddle && i < last; ++m, i += kInner * step) {
      State loaded[kInner];  // all at once, however few there are
      TORCH_OPS_UNROLL
      for (int k = 0; k < kInner; ++k) {
        loaded[k] = states[i + k * step < last ? i + k * step : i];
      }
      TORCH_OPS_UNROLL
      for (int k = 1; k < kInner; ++k) {
        loaded[0] = i + k * step < last ? Functor::combine(loaded[0], loaded[k]) : loaded[0];
      }
      middle = Functor::combine(middle, loaded[0]);
    }
    total = Functor::combine(total, middle);
  }
  return total;
}

}  // namespace torch_ops
