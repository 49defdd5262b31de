// A pass of the reduction across lists (reduce/across.h) on CUDA.
#pragma once

#include <bit>

#include "reduce/across.h"
#include "schedules/cuda/for_each.cuh"

namespace torch_ops::cuda {

inline constexpr int kAcrossWarps = 8;
inline constexpr int kFewestAcrossLanes = 4;

// A warp folds 32 cells of a chunk, a slab of `lanes` cells at a time. It lines up the lists that
// reach the slab, and each group of that many lanes takes its share of them, in a few instructions
// a list. The whole warp takes part in each function.
template <class Functor, class Item>
class AcrossFolder {
  using State = typename Functor::State;
  static constexpr int kLists = AcrossPass::kChunk;
  static constexpr int kListsPerLane = kLists / kWarp;
  static constexpr int kBatch = lesser<int>(32 / sizeof(Item), kLists* kFewestAcrossLanes / kWarp);

  // What a list has of the warp's cells.
  struct alignas(16) Overlap {
    int64_t first_item;
    int cells;
  };

 public:
  struct Queue {
    Overlap overlaps[kLists];
    int64_t rows[kLists];
    int64_t lists[kLists];
  };

  __device__ __forceinline__ AcrossFolder(const AcrossPass& pass, Queue& queue, Range inputs,
                                          int64_t first_cell)
      : pass_(pass), queue_(queue), first_cell_(first_cell) {
#pragma unroll
    for (int j = 0; j < kListsPerLane; ++j) {
      const int64_t input = inputs.begin + j * kWarp + lane();
      lists_[j] = input < inputs.end ? pass.members[input] : 0;
      const Range rows = input < inputs.end ? pass.rows_of(lists_[j]) : Range{};
      rows_[j] = rows.begin;
      cells_[j] = clamp<int64_t>(rows.size() * pass.in.values.columns - first_cell, 0, kWarp);
    }
  }

  // The first `lanes` lanes get the states of the cells from `slab` on.
  __device__ __forceinline__ State fold(int slab, int lanes_log2) const {
    const ReduceInput& in = pass_.in;
    const int groups = kWarp >> lanes_log2;
    const int cell = slab + (lane() & ((1 << lanes_log2) - 1));
    const int64_t position = in.valid.exists() ? (first_cell_ + cell) / in.values.columns : 0;
    const Item* const own_items = static_cast<const Item*>(in.values.data) + first_cell_ + cell;
    const int count = line_up(slab);
    State state = Functor::identity();
#pragma unroll 1
    for (int done = 0; done < count; done += kBatch * groups) {
      const int first = done + (lane() >> lanes_log2) * kBatch;
      Item items[kBatch];
      bool present[kBatch];
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        const Overlap overlap = queue_.overlaps[first + k];
        present[k] = cell < overlap.cells;
        items[k] = present[k] ? own_items[overlap.first_item] : Item{};
      }
      if (in.valid.exists()) {
#pragma unroll
        for (int k = 0; k < kBatch; ++k) {
          present[k] &= in.valid[present[k] ? queue_.rows[first + k] + position : 0];
        }
      }
      if (kHasNan<Item> && in.skip_nan) {
#pragma unroll
        for (int k = 0; k < kBatch; ++k) {
          present[k] &= !is_nan(items[k]);
        }
      }
#pragma unroll
      for (int k = 0; k < kBatch; ++k) {
        const State added = Functor::add(state, items[k], queue_.lists[first + k]);
        state = present[k] ? added : state;
      }
    }
#pragma unroll 1
    for (int distance = kWarp / 2; count > kBatch && distance >= 1 << lanes_log2; distance /= 2) {
      state = Functor::combine(state, shuffle_down(state, distance));
    }
    return state;
  }

 private:
  static __device__ __forceinline__ int lane() { return threadIdx.x % kWarp; }

  // Queues the lists that reach `slab`, in order, and then the others. Returns how many do.
  __device__ __forceinline__ int line_up(int slab) const {
    int before[kListsPerLane];
    int count = 0;
#pragma unroll
    for (int j = 0; j < kListsPerLane; ++j) {
      const unsigned reaching = __ballot_sync(kAllLanes, cells_[j] > slab);
      before[j] = count + __popc(reaching & ~(~0U << lane()));
      count += __popc(reaching);
    }
    if (count > 0) {
      __syncwarp();
#pragma unroll
      for (int j = 0; j < kListsPerLane; ++j) {
        const int slot = cells_[j] > slab ? before[j] : count + j * kWarp + lane() - before[j];
        queue_.overlaps[slot] = {rows_[j] * pass_.in.values.columns, cells_[j]};
        queue_.rows[slot] = rows_[j];
        queue_.lists[slot] = lists_[j];
      }
      __syncwarp();
    }
    return count;
  }

  const AcrossPass& pass_;
  Queue& queue_;
  const int64_t first_cell_;
  int64_t lists_[kListsPerLane];
  int64_t rows_[kListsPerLane];
  int cells_[kListsPerLane];
};

template <class Functor, class Item>
__global__ void __launch_bounds__(kAcrossWarps* kWarp)
    fold_across_kernel(const __grid_constant__ AcrossPass pass, int64_t warps_per_chunk,
                       int lanes_log2) {
  using Folder = AcrossFolder<Functor, Item>;
  __shared__ typename Folder::Queue queues[kAcrossWarps];
  const int lane = threadIdx.x % kWarp;
  const int64_t warp = int64_t{blockIdx.x} * kAcrossWarps + threadIdx.x / kWarp;
  const int64_t chunk = warp / warps_per_chunk;
  const int64_t first_cell = (warp - chunk * warps_per_chunk) * kWarp;
  const Range inputs = pass.inputs_of(chunk);
  if (chunk > 0 ? inputs.size() == 0 : !pass.is_needed(inputs)) {
    return;
  }
  const Folder folder(pass, queues[threadIdx.x / kWarp], inputs, first_cell);
  const int cells = lesser<int64_t>(pass.cells - first_cell, kWarp);
#pragma unroll 1
  for (int slab = 0; slab < cells; slab += 1 << lanes_log2) {
    const auto state = folder.fold(slab, lanes_log2);
    if (lane < lesser(1 << lanes_log2, cells - slab)) {
      pass.store<Functor>(chunk, first_cell + slab + lane, state);
    }
  }
}

// About twice the cells of an average list, so that most lists lie in one slab and most lanes work.
inline int across_lanes_log2(const AcrossPass& pass) {
  const Lists& lists = pass.in.lists;
  const int64_t mean = pass.first_position > 0 ? kWarp
                                               : lists.items * pass.in.values.columns /
                                                     greater<int64_t>(lists.count, 1);
  return std::bit_width<uint64_t>(clamp<int64_t>(3 * mean / 2, kFewestAcrossLanes, kWarp) - 1);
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
           warps_per_chunk, across_lanes_log2(pass));
  });
}

}  // namespace torch_ops::cuda
