// Histograms with no atomics: each part of the items fills bins of its own, which are then summed.
// So the result repeats bit for bit, and a popular bin costs no more than any other.
#pragma once

#include "schedules/rules.h"

namespace torch_ops {

// Bin i holds [edges[i], edges[i + 1]), and the last holds its right edge too.
struct Bins {
  const double* edges;
  int64_t count;

  // Bins per unit, were they equally wide.
  TORCH_OPS_HD double density() const {
    return static_cast<double>(count) / (edges[count] - edges[0]);
  }

  // For a value from the first edge to the last. Where bins are equally wide, the guess is right
  // but for rounding. The result is in range whatever the edges are.
  TORCH_OPS_HD int64_t find(double value, double density) const {
    const double place = (value - edges[0]) * density;
    const bool is_inside = place >= 0 && place < static_cast<double>(count);
    const int64_t guess = is_inside ? static_cast<int64_t>(place) : count - 1;
    if (edges[guess] <= value && value < edges[guess + 1]) {
      return guess;
    }
    int64_t low = 0;
    for (int64_t high = count - 1; low < high;) {
      const int64_t middle = high - (high - low) / 2;
      if (edges[middle] <= value) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    return low;
  }
};

// Fills one part's row of `totals`. A team of `lanes` parts shares a stretch of the visible items
// and takes them in turn, so that a warp reads adjacent ones.
template <class Value, class Weight>
struct FillBins {
  Lists lists;
  const Value* values;
  const Weight* weights;  // null: each item counts 1
  MaskView valid;
  Bins bins;
  int64_t lanes;
  int64_t items_per_part;
  double* totals;  // [parts, bins], zero at first

  TORCH_OPS_HD void operator()(int64_t part) const {
    const Range visible = lists.visible();
    const int64_t begin = visible.begin + part / lanes * lanes * items_per_part;
    const int64_t end = lesser(begin + lanes * items_per_part, visible.end);
    const double lowest = bins.edges[0];
    const double highest = bins.edges[bins.count];
    const double density = bins.density();
    double* const own = totals + part * bins.count;
    for (int64_t item = begin + part % lanes; item < end; item += lanes) {
      const double value = values[item];
      if (value >= lowest && value <= highest && valid[item]) {
        own[bins.find(value, density)] += weights == nullptr ? Weight{1} : weights[item];
      }
    }
  }
};

}  // namespace torch_ops
