// How the two passes of the sort share out the lists.
//
// Tiles are those of schedules/tiling.h, except that a list with few items left at a cut ends in
// the earlier tile. Any other list that meets a cut is sorted as one run per tile, and its runs are
// then merged in pairs, back and forth between two buffers.
#pragma once

#include "core/atomics.h"
#include "sort/cuda/keys.cuh"

namespace torch_ops::cuda {

// How far a tile may reach past its cut.
inline constexpr int kSortMargin = kTileThreads;

template <class Word>
inline constexpr int kSortLength = kKeysPerBlock<Word> - kSortMargin;

// One tile's part of a list that has several. Only the first and the last differ from a tile's
// length.
struct SortedRun {
  Range list;
  int64_t first_cut;  // where the list's second run begins
  int number;
  int count;

  // `cut` is any cut that leaves more than the margin of the list. `begin` is this run's.
  template <class Word>
  static __device__ __forceinline__ SortedRun of(Range list, int64_t cut, int64_t begin) {
    constexpr int64_t kLength = kSortLength<Word>;
    const int64_t first_cut = list.begin + 1 + (cut - list.begin - 1) % kLength;
    return {list, first_cut, static_cast<int>((begin - first_cut + kLength) / kLength),
            static_cast<int>(1 + ceil_div(list.end - kSortMargin - first_cut, kLength))};
  }

  template <class Word>
  __device__ __forceinline__ int64_t begin_of(int64_t run) const {
    return run == 0       ? list.begin
           : run >= count ? list.end
                          : first_cut + (run - 1) * kSortLength<Word>;
  }

  __device__ __forceinline__ int merges() const { return 32 - __clz(count - 1); }
};

// Where runs go. A merge is bound by the bytes that it moves, so its index is short where it can
// be.
template <class Word>
struct RunItems : SortedItems<Word> {
  int32_t* short_index = nullptr;  // in place of `index`

  TORCH_OPS_HD RunItems from(int64_t item) const {
    return {SortedItems<Word>::from(item), short_index == nullptr ? nullptr : short_index + item};
  }

  __device__ __forceinline__ bool has_index() const {
    return this->index != nullptr || short_index != nullptr;
  }
  __device__ __forceinline__ int64_t index_at(int64_t item) const {
    return short_index != nullptr ? short_index[item] : this->index[item];
  }
  __device__ __forceinline__ void set_index(unsigned row, int64_t source) const {
    if (short_index != nullptr) {
      short_index[row] = static_cast<int32_t>(source);
    } else {
      this->index[row] = source;
    }
  }
};

struct RunCounts {
  unsigned runs;
  int most_merges;
};

template <class Word>
struct SortPlan {
  SortLists<Word> sort;
  Tiling tiling;

  // Scratch. Null where there is a single tile, and `cuts` unless they are found ahead.
  const Cut* cuts;
  RunCounts* counts;
  SortedRun* runs;  // in any order

  // For runs with an even and an odd number of merges to go. They have no `valid`: an index, if
  // there is any mask, is complemented for a missing item.
  RunItems<Word> buffers[2];
};

}  // namespace torch_ops::cuda
