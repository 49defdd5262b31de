// The main pass of the segmented reduce: a block stages one tile and folds its segments.
//
// Each thread folds an equal stretch of one column, and leaves a state wherever a segment ends in
// it. A scan over the threads then brings in what earlier stretches hold of the first such segment.
// No loop depends on a list's length, and the order of additions only on the tile's lengths.
#pragma once

#include "schedules/cuda/reduce_staging.cuh"

namespace torch_ops::cuda {

// A functor for input with weights, which has a kernel of its own.
template <class Functor>
struct Weighted : Functor {
  static constexpr bool kIsWeighted = true;
};

// kOneColumn removes the column arithmetic, and with it the registers that would spill.
template <class Functor, class Item, bool kOneColumn>
class FoldedTile {
 public:
  using Local = InTile<Functor>;
  using State = typename Local::State;
  static constexpr int kRuns = kRunsPerThread<Item>;

  struct Shared {
    alignas(16) char pool[kPoolBytes<Item, State>];
    SegmentStorage<kRuns> segments;
    Slot<State> warp_states[kTileWarps];
    bool warp_closes[kTileWarps];
  };

  const unsigned index;
  const int64_t first_column;
  const int width;
  const Tile& tile;  // in shared memory, to spare registers

  // The whole block takes part, and it ends with a barrier.
  __device__ __forceinline__ FoldedTile(const ReducePlan& plan, Shared& shared)
      : index(kOneColumn ? blockIdx.x : blockIdx.x / plan.blocks_per_tile),
        first_column(kOneColumn ? 0
                                : int64_t{blockIdx.x - index * plan.blocks_per_tile} * plan.width),
        width(kOneColumn ? 1 : lesser<int64_t>(plan.in.values.columns - first_column, plan.width)),
        tile(shared.segments.begin(plan.tiling, plan.cuts, index)),
        plan_(plan),
        shared_(shared),
        by_width_(SmallDivisor::of(width)),
        run_length_(per_thread(tile.rows + threads_per_column() * kRuns - 1) / kRuns | 1),
        segments_(shared.segments, stage(), SmallDivisor::of(run_length_)) {
    if (first_column == 0) {
      plan.prefetch_after(index);
    }
    segments_.mark_ends(plan.tiling, tile);
    wait_for_copies();
    segments_.count_ranks();
    const Stretch stretch = is_filtered() ? fold<true>() : fold<false>();
    lanes_across() ? carry_across(stretch) : carry(stretch);
    __syncthreads();
  }

  __device__ __forceinline__ const auto& segments() const { return segments_; }

  __device__ __forceinline__ int64_t columns() const {
    return kOneColumn ? 1 : plan_.in.values.columns;
  }

  // Cells are numbered row by row through a matrix of the block's width.
  __device__ __forceinline__ int row_of(int cell) const {
    return kOneColumn ? cell : cell / by_width_;
  }

  __device__ __forceinline__ Item item(int row, int column) const {
    return in_pool<Item>(item_offset(row, column));
  }

  __device__ __forceinline__ bool is_filtered() const {
    return plan_.in.valid.exists() || (kHasNan<Item> && plan_.in.skip_nan);
  }

  __device__ __forceinline__ bool skips(int row, Item item) const {
    return (plan_.in.valid.exists() & (in_pool<uint8_t>(valid_ + row) == 0)) |
           (plan_.in.skip_nan & is_nan(item));
  }

  __device__ __forceinline__ Slot<State>& slot(int rank, int column) const {
    return in_pool<Slot<State>>(slot_offset(rank, column));
  }

  // The whole block takes part. Calls `body(segment, column, state)` for each whole list, and
  // leaves the states of the others for finish_spanning.
  template <class Body>
  __device__ __forceinline__ void for_each_list(Body&& body) const {
    const int ends = tile.ends;
    const int64_t carried = tile.first.carried;
    const auto state_of = [&](int segment, int column) {
      const Slot<State>& stored = slot(segments_.rank(segment), column);
      return Local::widen(segments_.has_rows(segment) ? State(stored.value) : Local::identity(),
                          segment == 0 ? carried : -segments_.begin(segment));
    };
    const int first_whole = carried == 0 ? 0 : 1;
    // Each thread keeps its column, so that it needs no division per list.
    const int first = row_of(threadIdx.x);
    const int own_column = threadIdx.x - first * width;
    const int step = row_of(kTileThreads);
#pragma unroll 2
    for (int segment = first < step ? first_whole + first : ends; segment < ends; segment += step) {
      body(segment, own_column, state_of(segment, own_column));
    }
    const int warp_from_last = kTileWarps - 1 - threadIdx.x / kWarp;
    const int column = threadIdx.x % kWarp;
    static_assert(kMaxBlockColumns <= kWarp);
    const bool is_tail = warp_from_last == 0;
    const bool is_head = warp_from_last == 1 && ends > 0 && carried > 0;
    if ((is_tail || is_head) && column < width && plan_.spanning != nullptr) {
      using Part = typename Functor::State;
      const int64_t own = first_column + column;
      (is_tail ? plan_.tails_of<Part>(own)[index] : plan_.head<Part>(index, own)) =
          state_of(is_tail ? ends : 0, column);
    }
  }

 private:
  // What a thread is left with after its rows.
  struct Stretch {
    State open;  // of the rows after its last end
    int first_slot;
    int next_slot;  // the same unless it met an end
  };

  __device__ __forceinline__ int pitch() const { return kOneColumn ? 1 : plan_.width; }
  __device__ __forceinline__ bool lanes_across() const { return !kOneColumn && plan_.lanes_across; }
  __device__ __forceinline__ int threads_per_column() const {
    return kOneColumn ? kTileThreads : plan_.threads_per_column.value;
  }

  __device__ __forceinline__ unsigned per_thread(unsigned count) const {
    return kOneColumn ? count / kTileThreads : static_cast<int>(count) / plan_.threads_per_column;
  }

  // Parts of the pool are kept as offsets: the compiler would widen pointers to 64 bits.
  template <class T>
  __device__ __forceinline__ T& in_pool(int offset) const {
    return *reinterpret_cast<T*>(shared_.pool + offset);
  }

  // Lays the pool out and starts the copies. Returns the room for the segments' ends.
  __device__ __forceinline__ uint16_t* stage() {
    // Room for a copy's skew.
    const auto padded = [](int bytes) { return (bytes + 15 + 15) & ~15; };
    if constexpr (requires { Functor::kIsWeighted; }) {
      items_ = stage_products<Item>(shared_.pool, plan_.in, tile);
    } else {
      items_ = stage_items<Item>(shared_.pool, plan_, tile, first_column, width);
    }
    states_ = padded(tile.rows * pitch() * sizeof(Item));
    valid_ = items_;  // without a mask, any bytes will do
    if (plan_.in.valid.exists()) {
      valid_ = states_ + stage_mask(shared_.pool + states_, plan_.in.valid, tile);
      states_ += padded(tile.rows);
    }
    states_ += lanes_across() ? kTileThreads * sizeof(State) : 0;  // for carry_across
    return &in_pool<uint16_t>(slot_offset(lesser(tile.ends, tile.rows) + 1, 0));
  }

  __device__ __forceinline__ int item_offset(int row, int column) const {
    return items_ + (row * pitch() + column) * static_cast<int>(sizeof(Item));
  }
  __device__ __forceinline__ int slot_offset(int rank, int column) const {
    return states_ + (rank * width + column) * static_cast<int>(sizeof(State));
  }

  template <bool kFiltered>
  __device__ __forceinline__ Stretch fold() const {
    const int thread = threadIdx.x;
    const int quotient =
        kOneColumn ? 0 : thread / (lanes_across() ? by_width_ : plan_.threads_per_column);
    const int column = lanes_across() ? thread - quotient * width : quotient;
    int run = (lanes_across() ? quotient : thread - quotient * threads_per_column()) * kRuns;
    int row = run * run_length_;
    const int last = column < width ? lesser(row + kRuns * run_length_, tile.rows) : 0;
    const int first_slot = slot_offset(shared_.segments.runs[run].first_rank, column);
    int next_slot = first_slot;
    State state = Local::identity();

    const auto step = [&](int row, Item item, bool ends) {
      const State added = Local::add(state, item, row);
      state = kFiltered && skips(row, item) ? state : added;
      if (ends) {
        in_pool<Slot<State>>(next_slot).value = state;
        next_slot += width * static_cast<int>(sizeof(State));
        state = Local::identity();
      }
    };
#pragma unroll 1
    do {
      uint32_t ends = shared_.segments.runs[run++].ends;
      const int stop = lesser(row + run_length_, last);
#pragma unroll 1
      for (; row + 4 <= stop; row += 4, ends >>= 4) {
        const Item four[] = {item(row, column), item(row + 1, column), item(row + 2, column),
                             item(row + 3, column)};
#pragma unroll
        for (int j = 0; j < 4; ++j) {
          step(row + j, four[j], (ends >> j & 1) != 0);
        }
      }
#pragma unroll 1
      for (; row < stop; ++row, ends >>= 1) {
        step(row, item(row, column), (ends & 1) != 0);
      }
    } while (kRuns > 1 && row < last);
    return {state, first_slot, next_slot};
  }

  // With so many columns there are few stretches in each, and a thread just walks back through
  // them.
  __device__ __forceinline__ void carry_across(const Stretch& stretch) const {
    Slot<State>* const opens = &slot(0, 0) - kTileThreads;
    opens[threadIdx.x].value = stretch.open;
    __syncthreads();
    if (stretch.next_slot == stretch.first_slot) {
      return;
    }
    const Run* run = shared_.segments.runs + static_cast<int>(threadIdx.x) / by_width_ * kRuns;
    const int rank = run->first_rank;
    State state = in_pool<Slot<State>>(stretch.first_slot).value;
#pragma unroll 1
    for (int other = static_cast<int>(threadIdx.x) - width; other >= 0 && run->first_rank == rank;
         other -= width, run -= kRuns) {
      state = Local::combine(opens[other].value, state);
    }
    in_pool<Slot<State>>(stretch.first_slot).value = state;
  }

  // A tile's last row always ends a segment, so nothing passes from one column to the next.
  __device__ __forceinline__ void carry(Stretch stretch) const {
    State& open = stretch.open;
    const bool closes = stretch.next_slot != stretch.first_slot;
    const int lane = threadIdx.x % kWarp;
    const int warp = threadIdx.x / kWarp;
    const unsigned closing = __ballot_sync(kAllLanes, closes);
    const int reach = lesser(__clz(closing << (kWarp - 1 - lane)), lane);
#pragma unroll 1
    for (int distance = 1; __any_sync(kAllLanes, distance <= reach); distance *= 2) {
      const State earlier = shuffle_up(open, distance);
      if (distance <= reach) {
        open = Local::combine(earlier, open);
      }
    }
    if (lane == kWarp - 1) {
      shared_.warp_states[warp].value = open;
      shared_.warp_closes[warp] = closing != 0;
    }
    State earlier = shuffle_up(open, 1);
    __syncthreads();
    if (closes) {
      State state = in_pool<Slot<State>>(stretch.first_slot).value;
      earlier = lane == 0 ? Local::identity() : earlier;
      bool reaches_back = lowest_one(closing) == lane;
#pragma unroll 1
      for (int other = warp - 1;; --other) {
        state = Local::combine(earlier, state);
        if (!reaches_back || other < 0) {
          break;
        }
        earlier = shared_.warp_states[other].value;
        reaches_back = !shared_.warp_closes[other];
      }
      in_pool<Slot<State>>(stretch.first_slot).value = state;
    }
  }

  const ReducePlan& plan_;
  Shared& shared_;
  const SmallDivisor by_width_;
  const int run_length_;
  int items_;
  int valid_;
  int states_;  // [rank, column]
  Segments<kRuns, SmallDivisor> segments_;
};

}  // namespace torch_ops::cuda
