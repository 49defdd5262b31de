// The main pass of the segmented reduce: a block stages one tile and folds its segments.
//
// A task is one column of one segment. Threads fold the short ones as they meet them and queue the
// rest: medium ones for groups of lanes, long ones for the whole block. Queues fill in any order,
// but how a task is folded depends only on the tile's lengths, so results repeat bit for bit.
#pragma once

#include "common/cuda/reduce_staging.cuh"

namespace torch_ops::cuda {

// kOneColumn removes the column arithmetic, and with it the registers that would spill.
template <class Functor, class Item, bool kOneColumn>
class TileFolder {
 public:
  using State = typename Functor::State;

  static constexpr int kMaxRows = kTileBytes / sizeof(Item);
  static constexpr int kMaxMedium = kMaxRows / (kShortSegment + 1);
  static constexpr int kMaxLongTasks = kMaxRows / kLongSegment;
  static constexpr int kWarps = kReduceThreads / kWarp;

  struct Shared {
    // Items, then the mask, then bounds: the tile's weights make them fit together. The rest is
    // room for each part's alignment.
    alignas(16) char tile[kTileBytes + 128];
    State partials[kMaxLongTasks][kWarps];
    uint16_t medium[kMaxMedium];
    uint16_t longs[kMaxLongTasks];
    unsigned medium_totals;  // rows << 16 | segments
    unsigned long_count;
  };

  __device__ __forceinline__ TileFolder(const ReducePlan& plan, const ReduceOutput& out,
                                        Shared& shared, int64_t index, int64_t first_column)
      : plan_(plan),
        out_(out),
        shared_(shared),
        index_(index),
        first_column_(first_column),
        width_(kOneColumn ? 1 : lesser<int64_t>(plan.in.values.columns - first_column, plan.width)),
        by_width_(width_),
        tile_(locate_tile(plan.tiling, plan.cuts, index)) {}

  __device__ __forceinline__ void run() {
    stage();
    if (valid_ != nullptr || (kHasNan<Item> && plan_.in.skip_nan)) {
      fold_all<true>();
    } else {
      fold_all<false>();
    }
  }

 private:
  __device__ __forceinline__ int pitch() const { return kOneColumn ? 1 : plan_.pitch; }

  // Tasks are numbered row by row through a [segments, columns] matrix.
  __device__ __forceinline__ int row_of(int task) const {
    return kOneColumn ? task : task / by_width_;
  }

  __device__ __forceinline__ void stage() {
    const auto padded = [](int bytes) { return (bytes + 31) & ~15; };
    char* free = shared_.tile;
    items_ = stage_items<Item>(free, plan_, tile_, first_column_, width_);
    free += padded(tile_.rows * pitch() * sizeof(Item));
    if (plan_.in.valid.exists()) {
      valid_ = stage_mask(free, plan_.in.valid, tile_);
      free += padded(tile_.rows);
    }
    bounds_ = reinterpret_cast<uint16_t*>(free);
    carried_ = plan_.tiling.items_carried_into(tile_);
    for_each_bound<kReduceThreads>(plan_.tiling, tile_, [&](int k, int row) { bounds_[k] = row; });
    if (threadIdx.x == 0) {
      bounds_[0] = 0;
      bounds_[tile_.ends + 1] = tile_.rows;
      shared_.medium_totals = 0;
      shared_.long_count = 0;
      if (plan_.spanning != nullptr && first_column_ == 0) {
        plan_.spanning[index_] = plan_.tiling.spanning_list(tile_, index_, carried_);
      }
    }
    wait_for_copies();
    __syncthreads();
  }

  template <bool kFiltered>
  __device__ __forceinline__ void fold_all() {
    fold_short<kFiltered>();
    __syncthreads();
    fold_medium<kFiltered>();
    fold_long<kFiltered>();
  }

  template <bool kFiltered>
  __device__ __forceinline__ State add(State state, int row, Item item, int64_t origin) const {
    if (kFiltered &&
        ((valid_ != nullptr && valid_[row] == 0) || (plan_.in.skip_nan && is_nan(item)))) {
      return state;
    }
    return Functor::add(state, item, origin + row);
  }

  // Rows begin, begin + step, ... below `end`. Row r is at position `origin + r` of its list.
  template <bool kFiltered>
  __device__ __forceinline__ State fold_rows(int begin, int end, int step, int column,
                                             int64_t origin) const {
    State state = Functor::identity();
    const int jump = step * pitch();
    const Item* at = items_ + begin * pitch() + column;
    int row = begin;
#pragma unroll 1
    for (; row + 3 * step < end; row += 4 * step, at += 4 * jump) {
      const Item four[] = {at[0], at[jump], at[2 * jump], at[3 * jump]};
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        state = add<kFiltered>(state, row + j * step, four[j], origin);
      }
    }
#pragma unroll
    for (int j = 0; j < 3; ++j) {
      if (row + j * step < end) {
        state = add<kFiltered>(state, row + j * step, at[j * jump], origin);
      }
    }
    return state;
  }

  // One lane's share of a task, in chains short enough for float32 accuracy.
  template <bool kFiltered>
  __device__ __forceinline__ State fold_share(int segment, int column, int lane, int lanes) const {
    constexpr int kChain = 32;
    const int begin = bounds_[segment];
    const int end = bounds_[segment + 1];
    State state = Functor::identity();
#pragma unroll 1
    for (int row = begin + lane; row < end; row += kChain * lanes) {
      const State chain = fold_rows<kFiltered>(row, lesser(row + kChain * lanes, end), lanes,
                                               column, origin_of(segment, begin));
      state = row == begin + lane ? chain : Functor::combine(state, chain);
    }
    return state;
  }

  __device__ __forceinline__ int64_t origin_of(int segment, int begin) const {
    return segment == 0 ? carried_ : -begin;
  }

  __device__ __forceinline__ void emit(int segment, int column, const State& state) const {
    const int64_t columns = kOneColumn ? 1 : plan_.in.values.columns;
    const bool open = segment == tile_.ends;
    if (!open && (segment > 0 || carried_ == 0)) {
      Functor::finish(state, out_, (tile_.first.list + segment) * columns + first_column_ + column);
    } else if (plan_.spanning != nullptr) {
      static_cast<State*>(open ? plan_.tails
                               : plan_.heads)[index_ * columns + first_column_ + column] = state;
    }
  }

  template <bool kFiltered>
  __device__ __forceinline__ void fold_short() {
    const int tasks = (tile_.ends + 1) * width_;
#pragma unroll 1
    for (int task = threadIdx.x; task < tasks; task += kReduceThreads) {
      const int segment = row_of(task);
      const int column = task - segment * width_;
      const int begin = bounds_[segment];
      const int end = bounds_[segment + 1];
      if (end - begin <= kShortSegment) {
        emit(segment, column,
             fold_rows<kFiltered>(begin, end, 1, column, origin_of(segment, begin)));
      } else if (column == 0) {
        enqueue(segment, end - begin);
      }
    }
  }

  // Only invalid offsets, whose segments overlap, can overfill a queue.
  __device__ __forceinline__ void enqueue(int segment, int rows) {
    if (rows <= kLongSegment) {
      const unsigned slot = atomicAdd(&shared_.medium_totals, rows << 16 | 1) & 0xffff;
      if (slot < kMaxMedium) {
        shared_.medium[slot] = segment;
      }
    } else if (const unsigned slot = atomicAdd(&shared_.long_count, 1); slot < kMaxLongTasks) {
      shared_.longs[slot] = segment;
    }
  }

  template <bool kFiltered>
  __device__ __forceinline__ void fold_medium() {
    const int segments = lesser<int>(shared_.medium_totals & 0xffff, kMaxMedium);
    const int rows = shared_.medium_totals >> 16;
    const int tasks = segments * width_;
    if (tasks == 0) {
      return;
    }
    // More lanes while each would keep enough rows, or while threads would idle.
    int shift = 0;
    while (shift < 5 &&
           (rows > (tasks * kRowsPerLane) << shift ||
            ((tasks << shift) < kReduceThreads && rows > (segments * kRowsPerLane) << shift))) {
      ++shift;
    }
    const int lanes = 1 << shift;
    const int lane = threadIdx.x & (lanes - 1);
#pragma unroll 1
    for (int first = threadIdx.x / kWarp * kWarp; first < tasks << shift; first += kReduceThreads) {
      const int task = (first + threadIdx.x % kWarp) >> shift;
      const int entry = row_of(task);
      const int column = task - entry * width_;
      const int segment = shared_.medium[lesser(entry, segments - 1)];
      State state = fold_share<kFiltered>(segment, column, task < tasks ? lane : kMaxRows, lanes);
      state = combine_lanes<Functor>(state, lanes);
      if (lane == 0 && task < tasks) {
        emit(segment, column, state);
      }
    }
  }

  template <bool kFiltered>
  __device__ __forceinline__ void fold_long() {
    const int tasks = lesser<int>(shared_.long_count * width_, kMaxLongTasks);
    if (tasks == 0) {
      return;
    }
#pragma unroll 1
    for (int task = 0; task < tasks; ++task) {
      const int entry = row_of(task);
      State state = fold_share<kFiltered>(shared_.longs[entry], task - entry * width_, threadIdx.x,
                                          kReduceThreads);
      state = combine_lanes<Functor>(state, kWarp);
      if (threadIdx.x % kWarp == 0) {
        shared_.partials[task][threadIdx.x / kWarp] = state;
      }
    }
    __syncthreads();
    static_assert(kMaxLongTasks * kWarps <= kReduceThreads);
    if (threadIdx.x / kWarp * kWarp < tasks * kWarps) {
      const int task = threadIdx.x / kWarps;
      State state = shared_.partials[lesser(task, tasks - 1)][threadIdx.x % kWarps];
      state = combine_lanes<Functor>(state, kWarps);
      if (threadIdx.x % kWarps == 0 && task < tasks) {
        const int entry = row_of(task);
        emit(shared_.longs[entry], task - entry * width_, state);
      }
    }
  }

  const ReducePlan& plan_;
  const ReduceOutput& out_;
  Shared& shared_;
  const int64_t index_;
  const int64_t first_column_;
  const int width_;
  const SmallDivisor by_width_;
  const Tile tile_;
  int64_t carried_;
  const Item* items_;
  const uint8_t* valid_ = nullptr;
  uint16_t* bounds_;  // segment k is rows [bounds_[k], bounds_[k + 1])
};

template <class Functor, class Item, bool kOneColumn>
__global__ void __launch_bounds__(kReduceThreads,
                                  reduce_blocks_per_sm<typename Functor::State>(kOneColumn))
    reduce_tiles_kernel(const __grid_constant__ ReducePlan plan,
                        const __grid_constant__ ReduceOutput out) {
  using Folder = TileFolder<Functor, Item, kOneColumn>;
  __shared__ typename Folder::Shared shared;
  const unsigned index = kOneColumn ? blockIdx.x : blockIdx.x / plan.blocks_per_tile;
  const int64_t first_column =
      kOneColumn ? 0 : int64_t{blockIdx.x - index * plan.blocks_per_tile} * plan.width;
  Folder(plan, out, shared, index, first_column).run();
}

}  // namespace torch_ops::cuda
