// Where the segments of a tile end, as one bit per row, and their ranks.
//
// A segment's rank is the number of segments before it that have rows. Any row finds its segment's
// rank with one population count, so work on rows costs the same whatever the lists' lengths.
#pragma once

#include "schedules/cuda/tiles.cuh"

namespace torch_ops::cuda {

// Up to 32 consecutive rows.
struct alignas(8) Run {
  uint32_t ends;  // a bit for each row that is its segment's last
  int first_rank;
};

template <int kRunsPerThread>
struct SegmentStorage {
  Run runs[kTileThreads * kRunsPerThread];
  int warp_counts[kTileWarps];
  Tile tile;

  // A kernel's first step, in which the whole block takes part and gets the tile. It ends with a
  // barrier.
  __device__ __forceinline__ const Tile& begin(const Tiling& tiling, const Cut* cuts,
                                               int64_t index) {
#pragma unroll
    for (int i = 0; i < kRunsPerThread; ++i) {
      runs[i * kTileThreads + threadIdx.x] = {};
    }
    return begin_tile(tiling, cuts, index, tile);
  }
};

// Runs are `length.value` rows long, and `row / length` is a row's run.
template <int kRunsPerThread, class RunLength>
class Segments {
 public:
  // `ends` is shared memory, with an entry per segment.
  __device__ __forceinline__ Segments(SegmentStorage<kRunsPerThread>& storage, uint16_t* ends,
                                      RunLength length)
      : storage_(storage), ends_(ends), length_(length) {}

  // The first of two steps, in which the whole block takes part. On the way it calls
  // `keep(k, load(k))` for each segment k, with a thread's loads in flight together.
  template <class Load, class Keep>
  __device__ __forceinline__ void mark_ends(const Tiling& tiling, const Tile tile, Load&& load,
                                            Keep&& keep) {
    for_each_segment(
        tiling, tile, load, [](int row) { return row; },
        [&](int segment, int begin, int end, const auto& loaded) {
          mark(segment, begin, end);
          keep(segment, loaded);
        });
  }

  __device__ __forceinline__ void mark_ends(const Tiling& tiling, const Tile& tile) {
    mark_ends(tiling, tile, [](int) { return 0; }, [](int, int) {});
  }

  // The second step, which begins and ends with a barrier.
  __device__ __forceinline__ void count_ranks() {
    __syncthreads();
    Run* const mine = storage_.runs + threadIdx.x * kRunsPerThread;
    int counts[kRunsPerThread];
    int count = 0;
#pragma unroll
    for (int i = 0; i < kRunsPerThread; ++i) {
      count += counts[i] = __popc(mine[i].ends);
    }
    int rank = sum_of_earlier_threads(count, storage_.warp_counts);
#pragma unroll
    for (int i = 0; i < kRunsPerThread; ++i) {
      mine[i].first_rank = rank;
      rank += counts[i];
    }
    __syncthreads();
  }

  __device__ __forceinline__ bool has_rows(int segment) const {
    return (ends_[segment] & kHasRows) != 0;
  }
  __device__ __forceinline__ int begin(int segment) const {
    return segment == 0 ? 0 : end(segment - 1);
  }
  __device__ __forceinline__ int end(int segment) const { return ends_[segment] & (kHasRows - 1); }

  __device__ __forceinline__ int rank_at(int row) const {
    const int at = row / length_;
    const Run run = storage_.runs[at];
    return run.first_rank + __popc(run.ends & ~(~0U << (row - at * length_.value)));
  }

  // For a segment without rows, that of another.
  __device__ __forceinline__ int rank(int segment) const {
    return rank_at(greater(end(segment) - 1, 0));
  }

 private:
  static constexpr int kHasRows = 1 << 15;

  // Under invalid offsets several segments may end on one row. Only one of them gets it, so that
  // segments with rows and ranks still match one to one.
  __device__ __forceinline__ void mark(int segment, int begin, int end) {
    if (begin < end) {
      const int at = (end - 1) / length_;
      const uint32_t bit = 1U << (end - 1 - at * length_.value);
      end |= (atomicOr(&storage_.runs[at].ends, bit) & bit) == 0 ? kHasRows : 0;
    }
    ends_[segment] = end;
  }

  SegmentStorage<kRunsPerThread>& storage_;
  uint16_t* const ends_;
  const RunLength length_;
};

}  // namespace torch_ops::cuda
