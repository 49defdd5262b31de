// The last pass of the segmented reduce, which finishes the lists that span tiles.
#pragma once

#include "schedules/cuda/reduce_plan.cuh"

namespace torch_ops::cuda {

inline constexpr int kSpanThreads = 512;
inline constexpr int kSpanForThread = 4;  // up to this many tiles, a thread folds the tails
inline constexpr int kSpanForWarp = 512;  // and up to this many a warp; then the whole block

// With few tiles and many columns, a block per column would have next to nothing to do, so threads
// take every span.
inline bool is_short_and_wide(const ReducePlan& plan) {
  return plan.tiling.tiles <= 64 && plan.in.values.columns >= 1024;
}

// The first of `lanes` lanes gets their states combined. All lanes of the warp take part.
template <class Functor, class State>
__device__ __forceinline__ State combine_lanes(State state, int lanes) {
#pragma unroll 1
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    state = Functor::combine(state, shuffle_down(state, distance));
  }
  return state;
}

// For the short spans a thread stands for one column of one tile, with a tile's columns side by
// side.
template <class Functor>
__device__ __forceinline__ void finish_short_spans(const ReducePlan& plan, const ReduceOutput& out,
                                                   int longest) {
  using State = typename Functor::State;
  const int64_t columns = plan.in.values.columns;
  const int64_t cell = int64_t{blockIdx.x} * kSpanThreads + threadIdx.x;
  const int64_t tile = cell / columns;
  const int64_t column = cell - tile * columns;
  const SpanningList own = tile < plan.tiling.tiles ? plan.spanning[tile] : SpanningList{};
  if (own.tiles_before > 0 && own.tiles_before <= longest) {
    const State* const tails = plan.tails_of<State>(column) + tile;
    State state = plan.head<State>(tile, column);
#pragma unroll 1
    for (int back = 1; back <= own.tiles_before; ++back) {
      state = Functor::combine(tails[-back], state);
    }
    Functor::finish(state, out, own.list * columns + column);
  }
}

// For the longer ones a block keeps to one column. Its tiles are too few for two lists longer than
// kSpanForWarp to end in them.
template <class Functor>
__global__ void __launch_bounds__(kSpanThreads,
                                  sizeof(typename Functor::State) <= 8 ? resident_blocks(6) / 2 : 1)
    finish_spanning_kernel(const __grid_constant__ ReducePlan plan,
                           const __grid_constant__ ReduceOutput out, bool threads_only) {
  using State = typename Functor::State;
  static_assert(kSpanThreads <= kSpanForWarp);
  __shared__ State partials[kSpanThreads / kWarp];
  __shared__ int longest;
  wait_for_previous_kernel();
  const auto columns = static_cast<unsigned>(plan.in.values.columns);
  const unsigned column = blockIdx.x % columns;
  const int lane = threadIdx.x % kWarp;
  const int64_t first_tile = int64_t{blockIdx.x / columns} * kSpanThreads;
  const int64_t own_span = first_tile + threadIdx.x < plan.tiling.tiles
                               ? plan.spanning[first_tile + threadIdx.x].tiles_before
                               : 0;
  finish_short_spans<Functor>(plan, out, threads_only ? INT32_MAX : kSpanForThread);
  if (threads_only) {
    return;
  }

  const auto fold_tails = [&](int64_t tile, int thread, int threads) {
    const int64_t first = tile - plan.spanning[tile].tiles_before;
    return combine_lanes<Functor>(
        fold_states<Functor>(plan.tails_of<State>(column), first + thread, tile, threads), kWarp);
  };
  const auto finish = [&](int64_t tile, const State& before) {
    Functor::finish(Functor::combine(before, plan.head<State>(tile, column)), out,
                    plan.spanning[tile].list * columns + column);
  };
  for (unsigned queue =
           __ballot_sync(kAllLanes, own_span > kSpanForThread && own_span <= kSpanForWarp);
       queue != 0; queue &= queue - 1) {
    const int64_t tile = first_tile + threadIdx.x - lane + lowest_one(queue);
    if (const State state = fold_tails(tile, lane, kWarp); lane == 0) {
      finish(tile, state);
    }
  }

  if (own_span > kSpanForWarp) {
    atomicExch(&longest, threadIdx.x);  // under invalid offsets, several may try
  }
  if (!__syncthreads_or(own_span > kSpanForWarp)) {
    return;
  }
  if (const State state = fold_tails(first_tile + longest, threadIdx.x, kSpanThreads); lane == 0) {
    partials[threadIdx.x / kWarp] = state;
  }
  __syncthreads();
  if (threadIdx.x < kWarp) {
    if (const State state =
            combine_lanes<Functor>(partials[lane % (kSpanThreads / kWarp)], kSpanThreads / kWarp);
        lane == 0) {
      finish(first_tile + longest, state);
    }
  }
}

template <class Functor>
void finish_spanning(const ReducePlan& plan, const ReduceOutput& out) {
  const int64_t tiles = plan.tiling.tiles;
  const int64_t columns = plan.in.values.columns;
  const bool threads_only = is_short_and_wide(plan);
  const unsigned blocks = threads_only
                              ? blocks_for(tiles * columns, kSpanThreads)
                              : blocks_for(ceil_div<int64_t>(tiles, kSpanThreads) * columns, 1);
  launch_early_if(true, finish_spanning_kernel<Functor>, blocks, kSpanThreads, plan, out,
                  threads_only);
}

}  // namespace torch_ops::cuda
