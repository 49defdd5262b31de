// The edges of bins of equal width, and the range of the finite items that they span by default.
#pragma once

#include <cmath>

#include "reduce/exact.h"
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
TORCH_OPS_HD T equal_edge(T first, T last, int64_t bins, int64_t edge) {
  const T margin = first == last ? 0.5 : 0;
  const T low = first - margin;
  const T high = last + margin;
  const T scale = high - low < std::numeric_limits<T>::infinity() ? 1 : 2;
  const T width = (high / scale - low / scale) / static_cast<T>(bins);
  const volatile T rise = static_cast<T>(edge) * width;  // rounded before it is added
  return edge < bins ? (rise + low / scale) * scale : high;
}

template <class T>
struct EqualEdges {
  const T* ends;  // the low and the high one
  int64_t bins;
  T* edges;

  TORCH_OPS_HD void operator()(int64_t edge) const {
    edges[edge] = equal_edge(ends[0], ends[1], bins, edge);
  }
};

// For items that are 64-bit integers. Between integers that are too large for float64 to keep
// apart, an edge is the least integer of its bin. Otherwise the edges are NumPy's.
struct ExactEqualEdges {
  ExactView ends;  // in the wrong order if there was no item to take them from
  bool are_of_items;
  int64_t bins;
  Exact* edges;

  TORCH_OPS_HD void operator()(int64_t edge) const {
    const bool has_none = are_of_items && ends[1] < ends[0];
    edges[edge] = has_none ? between({0, 0}, {1, 0}, edge) : between(ends[0], ends[1], edge);
  }

 private:
  TORCH_OPS_HD Exact between(Exact low, Exact high, int64_t edge) const {
    if (greater(std::fabs(low.nearest), std::fabs(high.nearest)) < 0x1p52) {
      return {equal_edge(low.nearest, high.nearest, bins, edge), 0};
    }
    if (high <= low) {  // a range of 1 around them, as in NumPy
      const double share = static_cast<double>(edge) / static_cast<double>(bins);
      return Exact::sum(low.nearest, low.rest + (share - 0.5));
    }
    if (low.is_integer() && high.is_integer()) {
      const __int128 width = high.integer() - low.integer();
      return Exact::of(low.integer() + (width * edge + bins - 1) / bins);
    }
    const Exact inner{equal_edge(low.nearest, high.nearest, bins, edge), 0};
    return edge == 0 ? low : edge == bins ? high : clamp(inner, low, high);
  }
};

}  // namespace torch_ops
