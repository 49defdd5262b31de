// A pass of the reduction across lists (reduce/across.h) on the CPU.
#pragma once

#include <algorithm>
#include <array>

#include "reduce/across.h"
#include "schedules/cpu/parallel.h"

namespace torch_ops::cpu {

// Of a block, whose states stay in the nearest cache.
inline constexpr int64_t kAcrossCells = 512;

template <class Functor, class Item>
void fold_across(const AcrossPass& pass, int64_t chunk, Range cells) {
  const Range inputs = pass.inputs_of(chunk);
  if (!pass.is_needed(inputs)) {
    return;
  }
  const ReduceInput in = pass.in;
  const int64_t columns = in.values.columns;
  std::array<typename Functor::State, kAcrossCells> states;
  std::fill_n(states.begin(), cells.size(), Functor::identity());
  for (int64_t input = inputs.begin; input < inputs.end; ++input) {
    const int64_t list = pass.members[input];
    const Range rows = pass.rows_of(list);
    const int64_t first = rows.begin * columns + cells.begin;
    const int64_t count = lesser(rows.end * columns - first, cells.size());
    for (int64_t k = 0; k < count; ++k) {
      const Item item = static_cast<const Item*>(in.values.data)[first + k];
      const bool is_missing =
          in.valid.exists() && !in.valid[columns == 1 ? first + k : (first + k) / columns];
      if (!is_missing && !(in.skip_nan && is_nan(item))) {
        states[k] = Functor::add(states[k], item, list);
      }
    }
  }
  for (int64_t k = 0; k < cells.size(); ++k) {
    pass.store<Functor>(chunk, cells.begin + k, states[k]);
  }
}

template <class Functor>
void combine_across(const AcrossPass& pass, int64_t chunk, Range cells) {
  for (int64_t cell = cells.begin; cell < cells.end; ++cell) {
    pass.combine<Functor>(chunk, cell);
  }
}

template <class Reducer>
void reduce_across(const AcrossPass& pass) {
  const int64_t blocks = ceil_div(pass.cells, kAcrossCells);
  const int64_t grain = ceil_div(kGrain, AcrossPass::kChunk * lesser(pass.cells, kAcrossCells));
  visit_reader(typename Reducer::Items{}, pass.in.values.dtype, [&]<class Item>(Tag<Item>) {
    using Functor = typename OnCpu<typename Reducer::template Of<Item>>::type;
    parallel_for(pass.chunks() * blocks, grain, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t chunk = task / blocks;
        const int64_t first = task % blocks * kAcrossCells;
        const Range cells = Range::within(first, first + kAcrossCells, pass.cells);
        if (pass.level == 0) {
          fold_across<Functor, Item>(pass, chunk, cells);
        } else {
          combine_across<Functor>(pass, chunk, cells);
        }
      }
    });
  });
}

}  // namespace torch_ops::cpu
