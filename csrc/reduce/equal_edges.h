// The edges of bins of equal width, and the range of the finite items that they span by default.
#pragma once

#include <cmath>

#include "reduce/extremes.h"

namespace torch_ops {

namespace reducers {

// With no finite item, 0 and 1.
struct FiniteEnds {
  using Items = Types<float, double>;

  template <class T>
  struct Of {
    struct State {
      T low;
      T high;
    };
    using Result = State;

    static TORCH_OPS_HD State identity() { return {worst<false, T>(), worst<true, T>()}; }
    static TORCH_OPS_HD State add(State state, T item, int64_t /*position*/) {
      const T finite = item * 0 + item;  // NaN for an infinity, and so passed over too
      return combine(state, {finite, finite});
    }
    static TORCH_OPS_HD State combine(State a, State b) {
      return {least(a.low, b.low), -least(-a.high, -b.high)};
    }
    static TORCH_OPS_HD void finish(State state, const ReduceOutput& out, int64_t slot) {
      out.store(slot, state.low <= state.high ? state : Result{0, 1});
    }

   private:
    // `a` if `b` is NaN, in one instruction on either device.
    static TORCH_OPS_HD T least(T a, T b) {
#ifdef __CUDA_ARCH__
      return std::fmin(a, b);
#else
      return b < a ? b : a;
#endif
    }
  };
};

}  // namespace reducers

// Rounded as NumPy's are, which decides the bin of an item that lies on an edge.
template <class T>
struct EqualEdges {
  const T* ends;  // the low and the high one
  int64_t bins;
  T* edges;

  TORCH_OPS_HD void operator()(int64_t edge) const {
    const T margin = ends[0] == ends[1] ? 0.5 : 0;
    const T low = ends[0] - margin;
    const T high = ends[1] + margin;
    const T scale = high - low < std::numeric_limits<T>::infinity() ? 1 : 2;
    const T width = (high / scale - low / scale) / static_cast<T>(bins);
    const volatile T rise = static_cast<T>(edge) * width;  // rounded before it is added
    edges[edge] = edge < bins ? (rise + low / scale) * scale : high;
  }
};

}  // namespace torch_ops
