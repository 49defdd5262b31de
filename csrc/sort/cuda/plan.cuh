// How the kernels of the sort share out the lists.
//
// Tiles are those of schedules/tiling.h, except that a list with few items left at a cut ends in
// the earlier tile. Any other list that meets a cut is sorted as one run per tile, and its runs are
// then merged in pairs, back and forth between two buffers. Where that would take longer than
// sorting by digits, the list is long, and is sorted that way in the same buffers.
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
  __device__ __forceinline__ void set_index(int64_t row, int64_t source) const {
    if (short_index != nullptr) {
      short_index[row] = static_cast<int32_t>(source);
    } else {
      this->index[row] = source;
    }
  }
};

struct LongList {
  static constexpr int kChunk = 8192;

  Range items;
  int64_t first_chunk;

  static __device__ __forceinline__ int64_t chunks_for(Range items) {
    return ceil_div<int64_t>(items.size(), kChunk);
  }
};

// In one word, so that lists and their chunks are numbered in the same order.
struct LongListTally {
  static constexpr int kChunkBits = 40;

  unsigned long long word;

  __device__ __forceinline__ int lists() const { return word >> kChunkBits; }
  __device__ __forceinline__ int64_t chunks() const { return word % (1ULL << kChunkBits); }

  // Returns the tally before.
  __device__ __forceinline__ LongListTally add(Range list) {
    return {atomicAdd(&word, (1ULL << kChunkBits) + LongList::chunks_for(list))};
  }
};

struct RunCounts {
  unsigned runs;
  int most_merges;
  LongListTally long_lists;
};

template <class Word>
struct SortPlan {
  SortLists<Word> sort;
  Tiling tiling;
  int digit_passes;
  int most_merges;      // of a list that is not long
  int most_long_lists;  // that the buffer can hold

  // Scratch. Null where there is a single tile, and `cuts` unless they are found ahead.
  const Cut* cuts;
  RunCounts* counts;
  SortedRun* runs;  // in any order, without those of long lists
  LongList* long_lists;
  unsigned* digit_counts;

  // For runs with an even and an odd number of passes to go. They have no `valid`: an index, if
  // there is any mask, is complemented for a missing item.
  RunItems<Word> buffers[2];
};

}  // namespace torch_ops::cuda
