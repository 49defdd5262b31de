// The first pass of the sort: a block sorts all the segments of a tile in shared memory.
#pragma once

#include "sort/cuda/plan.cuh"

namespace torch_ops::cuda {

// In one instruction, where the compiler would add and then select.
__device__ __forceinline__ void increment_if(bool condition, int& count) {
  asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p add.s32 %0, %0, 1; }"
      : "+r"(count)
      : "r"(int{condition}));
}

// The whole block takes part in each public function.
template <class Word>
class TileSorter {
  using Key = SortKey<Word>;
  static constexpr int kPerThread = kKeysPerThread<Word>;
  static constexpr int kWords = kKeysPerBlock<Word> / kWarp + 2;
  static constexpr int kMostCounted = kWarp;  // items in a segment
  static constexpr int kCountedAtOnce = 4;
  static constexpr int kPadding = 1 << 14;  // a segment after all the real ones

  // What the tile does with its first or its last segment.
  struct Edge {
    int rows;    // first: its end; last: its begin
    int merges;  // 0 for a whole list, -1 if the tile before has it; over the most if long
    int64_t list_begin;
  };

  // Of 32 rows.
  struct alignas(8) Starts {
    uint32_t bits;  // one for each row at which a segment begins
    int open;       // where the segment of the first row begins, unless it has a bit
  };

 public:
  struct Shared {
    Key keys[kKeysPerBlock<Word> + kCountedAtOnce];
    Starts starts[kWords];
    Tile tile;
    Range visible;
    Edge first;
    Edge last;
    int extra_rows;  // past the cut
  };

  __device__ __forceinline__ TileSorter(const SortPlan<Word>& plan, Shared& shared)
      : plan_(plan), shared_(shared) {}

  __device__ __forceinline__ void run() {
    const Tiling& tiling = plan_.tiling;
    const SortLists<Word>& sort = plan_.sort;
    if (threadIdx.x < kWords) {
      shared_.starts[threadIdx.x] = {};
    } else if (threadIdx.x == kTileThreads - 1) {
      shared_.visible = tiling.visible();
    }
    const Tile tile = begin_tile(tiling, plan_.cuts, blockIdx.x, shared_.tile);
    prefetch_tile(tiling, plan_.cuts, int64_t{blockIdx.x} + kPrefetchedBlocks, sort.values,
                  sizeof(Word));
    for_each_cell_outside(tiling, blockIdx.x, shared_.visible, 1,
                          [&](int64_t item, int) { sort.out.store(item, 0, false, -1); });
    if (tile.rows == 0) {
      return;
    }
    origin_ = tile.first.item;

    // These loads are in flight while the segments are found.
    const int readable = lesser<int64_t>(shared_.visible.end - origin_, tile.rows + kSortMargin);
    const int thread = threadIdx.x;
    Word words[kPerThread];
    const uint32_t missing = load_striped(
        words, readable, sort.valid.exists(),
        [from = sort.values + origin_ + thread](int step) { return from[step]; },
        [&](int step) { return !sort.valid[origin_ + thread + step]; });

    const bool any_long = __syncthreads_or(find_segments(tile));
    rows_ = lesser(tile.rows + shared_.extra_rows, readable);
#pragma unroll
    for (int j = 0; j < kPerThread; ++j) {
      const int row = j * kTileThreads + thread;
      const Starts starts = shared_.starts[j * kTileWarps + threadIdx.x / kWarp];
      const int segment =
          segment_in(starts, row, threadIdx.x % kWarp) | (row < rows_ ? 0 : kPadding);
      shared_.keys[row] = Key::of(segment, (missing >> j & 1) == 0, sort.order.rank(words[j]), row);
    }
    if (threadIdx.x < kCountedAtOnce) {
      shared_.keys[kKeysPerBlock<Word> + threadIdx.x] = Key::last();
    }
    __syncthreads();

    const bool is_within_long_list =
        shared_.last.rows == 0 && shared_.last.merges > plan_.most_merges;
    if (any_long && !is_within_long_list) {
      merge_sort();
    }
    const int first = shared_.first.merges == 0 ? 0 : shared_.first.rows;
    const int last = shared_.last.merges == 0 ? rows_ : shared_.last.rows;
    store_rows(first, last, any_long, {sort.out}, false, [&](Key key) -> int64_t {
      return sort.positions ? key.row() - key.segment() : origin_ + key.row();
    });
    store_run(shared_.first, 0, first, any_long);
    store_run(shared_.last, last, rows_, any_long);
  }

 private:
  // Returns whether this thread has met a segment too long for counting. A barrier must follow.
  __device__ __forceinline__ bool find_segments(const Tile& tile) const {
    bool any_long = false;
    if (threadIdx.x == kTileThreads - 1) {
      any_long = describe_last(tile);
    } else if (threadIdx.x == kTileThreads - 1 - kWarp) {
      describe_first(tile);
    }
    __syncwarp();
    for_each_segment(
        plan_.tiling, tile, [](int) { return 0; }, [](int row) { return row; },
        [&](int /*k*/, int begin, int end, int /*loaded*/) {
          if (begin < end) {
            any_long |= end - begin > kMostCounted;
            mark_segment(begin, end);
          }
        });
    return any_long;
  }

  __device__ __forceinline__ void mark_segment(int begin, int end) const {
    atomicOr(&shared_.starts[begin / kWarp].bits, 1U << begin % kWarp);
#pragma unroll 1
    for (int word = begin / kWarp + 1; word * kWarp < end; ++word) {
      atomicMax(&shared_.starts[word].open, begin);
    }
  }

  // One thread calls each of these three.
  __device__ __forceinline__ void describe_first(const Tile& tile) const {
    Edge edge{};
    if (tile.first.carried > 0 && tile.first.list < plan_.tiling.lists.count) {
      const Range list = plan_.tiling.lists[tile.first.list];
      const int64_t left = list.end - origin_;
      edge = {static_cast<int>(clamp<int64_t>(left, 0, tile.rows)), -1, list.begin};
      if (left > kSortMargin && list.begin < origin_) {
        // With no end in the tile, it is the last segment.
        edge =
            tile.ends == 0 ? Edge{} : Edge{edge.rows, enqueue(list, origin_, origin_), list.begin};
      }
    }
    shared_.first = edge;
  }

  __device__ __forceinline__ bool describe_last(const Tile& tile) const {
    const int64_t open = tile.first.list + tile.ends;
    const int64_t cut = origin_ + tile.rows;
    const Range list = open < plan_.tiling.lists.count ? plan_.tiling.lists[open] : Range{};
    const int begin = clamp<int64_t>(list.begin - origin_, 0, tile.rows);
    Edge edge{begin, 0, list.begin};
    int end = tile.rows;
    if (begin < tile.rows && list.end >= cut) {
      const bool ends_here = list.end - cut <= kSortMargin;
      end += ends_here ? static_cast<int>(list.end - cut) : 0;
      if (!ends_here || list.begin < origin_) {
        edge.merges = enqueue(list, ends_here ? origin_ : cut, origin_ + begin);
      }
      mark_segment(begin, end);
    }
    atomicOr(&shared_.starts[end / kWarp].bits, 1U << end % kWarp);
    shared_.last = edge;
    shared_.extra_rows = end - tile.rows;
    return end - begin > kMostCounted;
  }

  // Returns the number of merges that the run would go through.
  __device__ __forceinline__ int enqueue(Range list, int64_t cut, int64_t begin) const {
    // Only invalid offsets can make a list span a single tile, or a run of one lie outside it.
    if (plan_.runs == nullptr || list.end - cut <= kSortMargin) {
      return 0;
    }
    const SortedRun run = SortedRun::of<Word>(list, cut, begin);
    if (run.merges() <= plan_.most_merges) {
      plan_.runs[atomicAdd(&plan_.counts->runs, 1)] = run;
      atomic_raise(&plan_.counts->most_merges, run.merges());
    } else if (run.number == 0) {
      const LongListTally before = plan_.counts->long_lists.add(list);
      if (before.lists() < plan_.most_long_lists) {
        plan_.long_lists[before.lists()] = {list, before.chunks()};
      }
    }
    return run.merges();
  }

  // The row at which the segment of `row` begins.
  static __device__ __forceinline__ int segment_in(Starts starts, int row, int bit) {
    const uint32_t up_to_row = starts.bits << (kWarp - 1 - bit);
    return up_to_row != 0 ? row - __clz(up_to_row) : starts.open;
  }

  __device__ __forceinline__ int segment_of(unsigned row) const {
    return segment_in(shared_.starts[row / kWarp], row, row % kWarp);
  }

  // Where a key of a short segment belongs. Those of later segments are all larger, so it does no
  // harm to count on past the end.
  __device__ __forceinline__ int place_by_counting(unsigned row, Key key) const {
    const Starts* const starts = &shared_.starts[row / kWarp];
    const int end = lesser<int>(
        row + __ffs(__funnelshift_rc(starts[0].bits, starts[1].bits, row % kWarp + 1)), rows_);
    int place = key.segment();
    const Key* other = shared_.keys + place;
#pragma unroll 1
    do {
#pragma unroll
      for (int k = 0; k < kCountedAtOnce; ++k) {
        increment_if(other[k] < key, place);
      }
    } while ((other += kCountedAtOnce) < shared_.keys + end);
    return place;
  }

  // Segments are already in order, so of two runs only the segment that they share is merged. It
  // ends with a barrier.
  __device__ __forceinline__ void merge_sort() const {
    const int first = threadIdx.x * kPerThread;
    const int first_segment = segment_of(first);
    Key* const keys = shared_.keys;
    Key own[kPerThread];
    const auto store_own = [&] {
#pragma unroll
      for (int k = 0; k < kPerThread; ++k) {
        keys[first + k] = own[k];
      }
    };
    if (first < rows_) {
#pragma unroll
      for (int k = 0; k < kPerThread; ++k) {
        own[k] = keys[first + k];
      }
      sort_in_registers(own);
      store_own();
    }
#pragma unroll 1
    for (int threads = 1; threads < kTileThreads; threads *= 2) {
      const auto synchronize = [&] { threads < kWarp ? __syncwarp() : __syncthreads(); };
      const int begin = (threadIdx.x & -2 * threads) * kPerThread;
      const int middle = begin + threads * kPerThread;
      const int end = lesser(middle + threads * kPerThread, rows_);
      const int shared_segment = segment_of(middle);
      const bool merges = first < end && middle < end && shared_segment < middle &&
                          first_segment <= shared_segment && shared_segment < first + kPerThread;
      synchronize();
      if (merges) {
        merge_into_registers(keys, greater(begin, shared_segment), middle, end, first, own);
      }
      synchronize();
      if (merges) {
        store_own();
      }
    }
    __syncthreads();
  }

  template <class Source>
  __device__ __forceinline__ void store_rows(int begin, int end, bool is_sorted,
                                             const RunItems<Word>& out, bool marks_missing,
                                             Source&& source_of) const {
    const SortLists<Word>& sort = plan_.sort;
    const RunItems<Word> own = out.from(origin_);
#pragma unroll 2
    for (int row = begin + threadIdx.x; row < end; row += kTileThreads) {
      const Key key = shared_.keys[row];
      const unsigned place = is_sorted ? row : lesser(place_by_counting(row, key), rows_ - 1);
      if (own.values != nullptr) {
        own.values[place] =
            value_of(key, sort.order, [&] { return sort.values[origin_ + key.row()]; });
      }
      if (own.valid != nullptr) {
        own.valid[place] = key.is_present();
      }
      if (own.has_index()) {
        const int64_t source = source_of(key);
        own.set_index(place, marks_missing && !key.is_present() ? ~source : source);
      }
    }
  }

  __device__ __forceinline__ void store_run(const Edge& edge, int begin, int end,
                                            bool is_sorted) const {
    if (edge.merges > 0) {
      const int64_t base = origin_ - (plan_.sort.positions ? edge.list_begin : 0);
      const int passes = edge.merges > plan_.most_merges ? plan_.digit_passes : edge.merges;
      store_rows(begin, end, is_sorted, plan_.buffers[passes % 2], true,
                 [&](Key key) { return base + key.row(); });
    }
  }

  const SortPlan<Word>& plan_;
  Shared& shared_;
  int64_t origin_;  // the item of row 0
  int rows_;
};

template <class Word>
__global__ void __launch_bounds__(kTileThreads, resident_blocks(4))
    sort_tiles_kernel(const __grid_constant__ SortPlan<Word> plan) {
  __shared__ typename TileSorter<Word>::Shared shared;
  TileSorter<Word>(plan, shared).run();
}

}  // namespace torch_ops::cuda
