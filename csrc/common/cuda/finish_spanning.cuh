// The last pass of the segmented reduce, which finishes the lists that span tiles.
#pragma once

#include "common/cuda/reduce_plan.cuh"

namespace torch_ops::cuda {

inline constexpr int kSpanThreads = 512;
inline constexpr int kSpanColumnShift = 3;  // a block takes up to 8 columns: one sector of floats
inline constexpr int kSpanForThread = 8;    // up to this many tiles, a thread folds the tails
inline constexpr int kSpanForWarp = 512;    // and up to this many a warp; then the whole block

// The first `keep` lanes get the warp's states combined, each those of its own residue modulo
// `keep`. All lanes take part.
template <class Functor, class State>
__device__ __forceinline__ State combine_lanes(State state, int keep) {
#pragma unroll 1
  for (int distance = kWarp / 2; distance >= keep; distance /= 2) {
    state = Functor::combine(state, shuffle_down(state, distance));
  }
  return state;
}

// A thread stands for one column of one tile, and a block for 1 << column_shift columns. A block's
// tiles are too few for two lists longer than kSpanForWarp to end in them.
template <class Functor>
__global__ void __launch_bounds__(kSpanThreads)
    finish_spanning_kernel(const __grid_constant__ ReducePlan plan,
                           const __grid_constant__ ReduceOutput out, int column_shift,
                           unsigned column_blocks) {
  using State = typename Functor::State;
  static_assert(kSpanThreads <= kSpanForWarp);
  __shared__ State partials[kSpanThreads / kWarp][1 << kSpanColumnShift];
  __shared__ int64_t longest;
  const int64_t columns = plan.in.values.columns;
  const int keep = 1 << column_shift;
  const int lane = threadIdx.x % kWarp;
  const int64_t own_column = int64_t{blockIdx.x % column_blocks} * keep + threadIdx.x % keep;
  const int64_t column = lesser(own_column, columns - 1);
  const int64_t own_tile =
      (int64_t{blockIdx.x / column_blocks} * kSpanThreads + threadIdx.x) >> column_shift;
  const int64_t own_span = own_tile < plan.tiling.tiles ? plan.spanning[own_tile].tiles_before : 0;

  // The tails before `tile`, shared among `threads` threads.
  const auto fold_tails = [&](int64_t tile, int64_t span, int thread, int threads) {
    return fold_states<Functor>(static_cast<const State*>(plan.tails) + column, columns,
                                tile - span + (thread >> column_shift), tile,
                                threads >> column_shift);
  };
  const auto finish = [&](int64_t tile, const State& before) {
    if (own_column < columns) {
      const State head = static_cast<const State*>(plan.heads)[tile * columns + column];
      Functor::finish(Functor::combine(before, head), out,
                      plan.spanning[tile].list * columns + column);
    }
  };

  if (own_span > 0 && own_span <= kSpanForThread) {
    finish(own_tile, fold_tails(own_tile, own_span, 0, keep));
  }

  const bool leads = threadIdx.x % keep == 0;
  unsigned queue =
      __ballot_sync(kAllLanes, leads && own_span > kSpanForThread && own_span <= kSpanForWarp);
  for (; queue != 0; queue &= queue - 1) {
    const int64_t tile = __shfl_sync(kAllLanes, own_tile, lowest_one(queue));
    const int64_t span = __shfl_sync(kAllLanes, own_span, lowest_one(queue));
    const State state = combine_lanes<Functor>(fold_tails(tile, span, lane, kWarp), keep);
    if (lane < keep) {
      finish(tile, state);
    }
  }

  if (leads && own_span > kSpanForWarp) {
    longest = own_tile;
  }
  if (!__syncthreads_or(own_span > kSpanForWarp)) {
    return;
  }
  State state = fold_tails(longest, plan.spanning[longest].tiles_before, threadIdx.x, kSpanThreads);
  state = combine_lanes<Functor>(state, keep);
  if (lane < keep) {
    partials[threadIdx.x / kWarp][lane] = state;
  }
  __syncthreads();
  if (threadIdx.x < keep) {
#pragma unroll 1
    for (int warp = 1; warp < kSpanThreads / kWarp; ++warp) {
      state = Functor::combine(state, partials[warp][lane]);
    }
    finish(longest, state);
  }
}

template <class Functor>
void finish_spanning(const ReducePlan& plan, const ReduceOutput& out) {
  const int64_t columns = plan.in.values.columns;
  int column_shift = 0;
  while (column_shift < kSpanColumnShift && (1 << column_shift) < columns) {
    ++column_shift;
  }
  const unsigned column_blocks = blocks_for(columns, 1 << column_shift);
  const int64_t tile_blocks = blocks_for(plan.tiling.tiles, kSpanThreads >> column_shift);
  launch(finish_spanning_kernel<Functor>, blocks_for(tile_blocks * column_blocks, 1), kSpanThreads,
         plan, out, column_shift, column_blocks);
}

}  // namespace torch_ops::cuda
