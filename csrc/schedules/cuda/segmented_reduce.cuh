// The segmented reduce: find the cuts, fold each tile, then finish the lists that span tiles.
#pragma once

#include "schedules/cuda/count_tiles.cuh"
#include "schedules/cuda/finish_spanning.cuh"
#include "schedules/cuda/reduce_tiles.cuh"
#include "schedules/cuda/schedules.h"

namespace torch_ops::cuda {

template <class Functor, class Item, bool kOneColumn>
__global__ void __launch_bounds__(kTileThreads,
                                  reduce_blocks_per_sm<typename InTile<Functor>::State>(kOneColumn))
    reduce_tiles_kernel(const __grid_constant__ ReducePlan plan,
                        const __grid_constant__ ReduceOutput out) {
  using Folded = FoldedTile<Functor, Item, kOneColumn>;
  __shared__ typename Folded::Shared shared;
  const Folded folded(plan, shared);
  const int64_t first_slot = folded.tile.first.list * folded.columns() + folded.first_column;
  folded.for_each_list([&](int segment, int column, const auto& state) {
    Functor::finish(state, out, first_slot + segment * folded.columns() + column);
  });
  if (folded.first_column == 0) {
    plan.note_spanning(folded.tile, folded.index);
  }
}

template <class Functor, class Item>
void reduce_items(const ReduceInput& in, const ReduceOutput& out) {
  ReducePlan plan = ReducePlan::of<Item, typename InTile<Functor>::State>(in);
  auto kernel = reduce_tiles_kernel<Functor, Item, false>;
  if (in.values.columns == 1) {
    if constexpr (CountsTruths<Functor>) {
      plan.tiling = RunningCounts::tiling(in);
      kernel = count_tiles_kernel<Functor, Item>;
    } else {
      kernel = reduce_tiles_kernel<Functor, Item, true>;
    }
  }
  if constexpr (kAddsFloats<Functor>) {
    kernel = in.weights == nullptr ? kernel : reduce_tiles_kernel<Weighted<Functor>, Item, true>;
  }
  if (plan.tiling.tiles == 1) {
    return launch(kernel, plan.blocks(), kTileThreads, plan, out);
  }
  const Scratch scratch = plan.prepare<typename Functor::State>();
  launch_early_if(plan.cuts != nullptr, kernel, plan.blocks(), kTileThreads, plan, out);
  finish_spanning<Functor>(plan, out);
}

template <class Reducer>
void segmented_reduce(const ReduceInput& in, const ReduceOutput& out) {
  visit_reader(typename Reducer::Items{}, in.values.dtype, [&]<class Item>(Tag<Item>) {
    reduce_items<typename Reducer::template Of<Item>, Item>(in, out);
  });
}

}  // namespace torch_ops::cuda
