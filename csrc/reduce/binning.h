// Histograms with no floating-point atomics: each part of the items fills bins of its own, which
// are then summed. So the result repeats bit for bit, and a popular bin costs no more than another.
#pragma once

#include "core/views.h"
#include "reduce/exact.h"

namespace torch_ops {

// Bin i holds [edges[i], edges[i + 1]), and the last holds its right edge too.
template <class Edge>
class Bins {
  using Distance = decltype(Edge{} - Edge{});

 public:
  TORCH_OPS_HD Bins(const Edge* edges, int count)
      : edges_(edges),
        count_(count),
        lowest_(edges[0]),
        highest_(edges[count]),
        density_(static_cast<Distance>(count) / (highest_ - lowest_)) {}

  // -1 for a value in none. Where bins are equally wide, the guess is right but for rounding. The
  // result is in range whatever the edges are.
  TORCH_OPS_HD int find(Edge value) const {
    const Distance place = (value - lowest_) * density_;
    const bool is_inside = place >= 0 && place < static_cast<Distance>(count_);
    const int guess = is_inside ? static_cast<int>(place) : count_ - 1;
    if (!(lowest_ <= value && value <= highest_)) {
      return -1;
    }
    const bool is_from_left = edges_[guess] <= value;
    const bool is_before_right = value < edges_[guess + 1];
    return (is_from_left & is_before_right) ? guess : bisect(value);
  }

 private:
  TORCH_OPS_HD int bisect(Edge value) const {
    int low = 0;
    TORCH_OPS_NO_UNROLL
    for (int high = count_ - 1; low < high;) {
      const int middle = high - (high - low) / 2;
      if (edges_[middle] <= value) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    return low;
  }

  const Edge* edges_;
  int count_;
  Edge lowest_;
  Edge highest_;
  Distance density_;  // bins per unit, were they equally wide
};

// Each item's bin, or -1.
struct FindBins {
  Lists lists;
  ExactView values;
  MaskView valid;
  const Exact* edges;
  int bins;
  int64_t* out;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD void operator()(int64_t item) const {
    const bool is_present = lists.visible().contains(item) && valid[item];
    out[item] = is_present ? Bins<Exact>(edges, bins).find(values[item]) : -1;
  }
};

// Edges as float64. Rounded inwards, they put every float into the bin that the exact ones do.
// Rounded outwards, they leave out no number that those hold.
struct RoundEdges {
  ExactView edges;
  int64_t bins;
  bool inwards;
  double* out;

  TORCH_OPS_HD void operator()(int64_t edge) const {
    out[edge] = edges[edge].rounded(inwards == (edge < bins));
  }
};

template <class Value, class Weight>
struct Binning {
  using Edge = std::conditional_t<std::is_integral_v<Value>, Exact, double>;

  Lists lists;
  const Value* values;
  const Weight* weights;  // null: each item counts 1
  MaskView valid;
  const Edge* edges;
  int bins;
  int64_t parts;
  double* totals;  // [parts, bins]

  TORCH_OPS_HD Range items_of(int64_t part) const {
    const Range visible = lists.visible();
    const int64_t size = ceil_div<int64_t>(ceil_div(visible.size(), parts), 32) * 32;
    const int64_t begin = visible.begin + part * size;
    return Range::within(begin, begin + size, visible.end);
  }
};

namespace cuda {

inline constexpr int kMostBins = 1 << 10;

template <class Value, class Weight>
void fill_bins(const Binning<Value, Weight>& binning);

}  // namespace cuda
}  // namespace torch_ops
