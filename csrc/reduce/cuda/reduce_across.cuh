// A pass of the reduction across lists (reduce/across.h) on CUDA.
#pragma once

#include "reduce/across.h"
#include "schedules/cuda/for_each.cuh"

namespace torch_ops::cuda {

inline constexpr int kAcrossWarps = 8;

// What a list has of a warp's cells.
struct alignas(16) Overlap {
  const void* items;
  int cells;
};

// A warp takes 32 cells of a chunk. Its lanes first look at a list each, and line up those that get
// that far. Each lane then folds its own cell of them, in a few instructions a list.
template <class Functor, class Item>
__global__ void __launch_bounds__(kAcrossWarps* kWarp)
    fold_across_kernel(const __grid_constant__ AcrossPass pass, int64_t warps_per_chunk) {
  constexpr int kBatch = sizeof(Item) <= 4 ? 8 : 32 / sizeof(Item);
  struct Queue {
    Overlap overlaps[kWarp];
    int64_t rows[kWarp];
    int64_t lists[kWarp];
  };
  __shared__ Queue queues[kAcrossWarps];
  Queue& queue = queues[threadIdx.x / kWarp];
  const ReduceInput& in = pass.in;
  const int lane = threadIdx.x % kWarp;
  const int64_t warp = int64_t{blockIdx.x} * kAcrossWarps + threadIdx.x / kWarp;
  const int64_t chunk = warp / warps_per_chunk;
  const int64_t first_cell = (warp - chunk * warps_per_chunk) * kWarp;
  const Range inputs = pass.inputs_of(chunk);
  if (chunk > 0 ? inputs.size() == 0 : !pass.is_needed(inputs)) {
    return;
  }
  const int64_t columns = in.values.columns;
  const int64_t position = in.valid.exists() ? (first_cell + lane) / columns : 0;
  typename Functor::State state = Functor::identity();
#pragma unroll 1
  for (int64_t first = inputs.begin; first < inputs.end; first += kWarp) {
    const int64_t list = pass.members[lesser(first + lane, inputs.end - 1)];
    const Range rows = pass.rows_of(list);
    const int cells = first + lane < inputs.end
                          ? clamp<int64_t>(rows.size() * columns - first_cell, 0, kWarp)
                          : 0;
    const unsigned reaching = __ballot_sync(kAllLanes, cells > 0);
    const int count = __popc(reaching);
    const int before = __popc(reaching & ~(~0U << lane));
    const int slot = cells > 0 ? before : count + lane - before;
    __syncwarp();
    queue.overlaps[slot] = {
        static_cast<const Item*>(in.values.data) + rows.begin * columns + first_cell, cells};
    queue.rows[slot] = rows.begin;
    queue.lists[slot] = list;
    __syncwarp();
#pragma unroll 1
    for (int done = 0; done < count; done += kBatch) {
      Item items[kBatch];
      bool present[kBatch];
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        const Overlap overlap = queue.overlaps[done + k];
        __builtin_assume(__isGlobal(overlap.items));
        present[k] = lane < overlap.cells;
        items[k] = present[k] ? static_cast<const Item*>(overlap.items)[lane] : Item{};
      }
      if (in.valid.exists() || (kHasNan<Item> && in.skip_nan)) {
#pragma unroll
        for (int k = 0; k < kBatch; ++k) {
          present[k] = present[k] && in.valid[queue.rows[done + k] + position];
          present[k] &= !(in.skip_nan && is_nan(items[k]));
        }
      }
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        const auto added = Functor::add(state, items[k], queue.lists[done + k]);
        state = present[k] ? added : state;
      }
    }
  }
  if (first_cell + lane < pass.cells) {
    pass.store<Functor>(chunk, first_cell + lane, state);
  }
}

template <class Functor>
struct CombineAcross {
  AcrossPass pass;

  __device__ void operator()(int64_t task) const {
    const int64_t chunk = task / pass.cells;
    pass.combine<Functor>(chunk, task - chunk * pass.cells);
  }
};

template <class Reducer>
void reduce_across(const AcrossPass& pass) {
  visit_reader(typename Reducer::Items{}, pass.in.values.dtype, [&]<class Item>(Tag<Item>) {
    using Functor = typename Reducer::template Of<Item>;
    if (pass.level > 0) {
      return for_each(pass.chunks() * pass.cells, CombineAcross<Functor>{pass});
    }
    const int64_t warps_per_chunk = ceil_div<int64_t>(pass.cells, kWarp);
    launch(fold_across_kernel<Functor, Item>,
           blocks_for(pass.chunks() * warps_per_chunk, kAcrossWarps), kAcrossWarps * kWarp, pass,
           warps_per_chunk);
  });
}

}  // namespace torch_ops::cuda
