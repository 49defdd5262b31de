// A thread fills the bins of one part after another.
#pragma once

#include <algorithm>

#include "reduce/binning.h"
#include "schedules/cpu/parallel.h"

namespace torch_ops::cpu {

template <class Value, class Weight>
void fill_bins(const Binning<Value, Weight>& shared) {
  parallel_for(shared.parts, 1, [&](int64_t begin, int64_t end) {
    const Binning<Value, Weight> in = shared;
    const Bins bins(in.edges, in.bins);
    for (int64_t part = begin; part < end; ++part) {
      double* const totals = in.totals + part * in.bins;
      std::fill_n(totals, in.bins, 0);
      const Range items = in.items_of(part);
      for (int64_t item = items.begin; item < items.end; ++item) {
        if (const int bin = bins.find(comparable(in.values[item])); bin >= 0 && in.valid[item]) {
          totals[bin] += in.weights == nullptr ? Weight{1} : in.weights[item];
        }
      }
    }
  });
}

}  // namespace torch_ops::cpu
