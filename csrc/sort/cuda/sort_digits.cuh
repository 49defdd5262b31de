// The second pass of the sort for long lists (plan.cuh): a radix sort from the lowest byte of their
// ranks up, and last by whether items are missing.
//
// The lists' chunks are numbered through, and each block has an equal stretch of them. For each
// digit, blocks count what they have of each list, wait for one another, and then move it.
// A pass reads one buffer and writes the other, so its counts keep every item within its list even
// where invalid offsets make lists overlap.
#pragma once

#include <cooperative_groups.h>

#include <cub/block/block_radix_rank.cuh>
#include <cub/block/block_scan.cuh>

#include "sort/cuda/plan.cuh"

namespace torch_ops::cuda {

inline constexpr int kDigitBits = 8;
inline constexpr int kDigits = 1 << kDigitBits;
inline constexpr int kDigitThreads =
    512;  // with smaller chunks, an H100 writes too many part lines

// The whole block takes part in each function.
template <class Word>
class DigitSorter {
  static constexpr int kChunk = LongList::kChunk;
  static constexpr int kPerThread = kChunk / kDigitThreads;
  static constexpr int kStagedBytes = 1 << 15;
  using Ranker = CUB_NS_QUALIFIER::BlockRadixRankMatch<kDigitThreads, kDigitBits, false>;
  using Scan =
      CUB_NS_QUALIFIER::BlockScan<int64_t, kDigitThreads, CUB_NS_QUALIFIER::BLOCK_SCAN_WARP_SCANS>;

  struct AsItIs {
    __device__ __forceinline__ uint32_t Digit(uint32_t digit) const { return digit; }  // for CUB
  };

  // What this block has of a list.
  struct Piece {
    int list;
    Range items;
  };

 public:
  struct Shared {
    union {
      typename Ranker::TempStorage ranker;
      typename Scan::TempStorage scan;
      uint64_t staged[kStagedBytes / sizeof(uint64_t)];
    };
    int64_t shifts[kDigits];  // from a staged row to its item
    unsigned counts[kDigits];
    uint8_t digits[kChunk];  // of the staged rows
  };

  __device__ __forceinline__ DigitSorter(const SortPlan<Word>& plan, Shared& shared,
                                         LongListTally tally)
      : plan_(plan),
        shared_(shared),
        lists_(tally.lists()),
        share_(ceil_div<int64_t>(tally.chunks(), gridDim.x)) {
    for (int after = lists_; after - first_list_ > 1;) {
      const int middle = (first_list_ + after) / 2;
      (plan.long_lists[middle].first_chunk <= blockIdx.x * share_ ? first_list_ : after) = middle;
    }
  }

  __device__ __forceinline__ void count(int pass) const {
    for_each_piece([&](Piece piece) {
      if (keeps_digit()) {
        shared_.counts[threadIdx.x] = 0;
      }
      __syncthreads();
      for_each_chunk(piece, [&](int64_t first, int size) {
        const RunItems<Word> from = source(pass).from(first);
        if (pass < sizeof(Word)) {
          prefetch_chunk(from.values + size, piece.items.end - first - size);
        }
        uint32_t digits[kPerThread];
        load_digits(pass, from, size, digits);
#pragma unroll
        for (int j = 0; j < kPerThread; ++j) {
          if (j * kWarp < size - first_row()) {
            atomicAdd(&shared_.counts[digits[j]], 1);
          }
        }
      });
      __syncthreads();
      if (keeps_digit()) {
        count_of(piece.list, blockIdx.x) = shared_.counts[threadIdx.x];
      }
    });
  }

  __device__ __forceinline__ void scatter(int pass) const {
    for_each_piece([&](Piece piece) {
      const LongList list = plan_.long_lists[piece.list];
      int64_t next = list.items.begin + first_position(piece, list);
      for_each_chunk(piece, [&](int64_t first, int size) {
        const RunItems<Word> from = source(pass).from(first);
        prefetch_chunk(from.short_index, size);
        prefetch_chunk(from.values + size, piece.items.end - first - size);
        uint32_t digits[kPerThread];
        load_digits(pass, from, size, digits);
        int places[kPerThread];
        int start[1] = {};
        Ranker(shared_.ranker).RankKeys(digits, places, AsItIs{}, start);
        if (keeps_digit()) {
          shared_.counts[threadIdx.x] = start[0];
        }
        __syncthreads();
        if (keeps_digit()) {
          const int stop = threadIdx.x + 1 < kDigits ? shared_.counts[threadIdx.x + 1] : size;
          shared_.shifts[threadIdx.x] = next - start[0];
          next += stop - start[0];
        }
        move_chunk(pass, from, size, places);
      });
    });
  }

 private:
  // The first threads each keep the counts of the digit that is their number.
  static __device__ __forceinline__ bool keeps_digit() { return threadIdx.x < kDigits; }

  // A thread has every kWarp-th row from this one on, which is how CUB ranks them stably.
  static __device__ __forceinline__ int first_row() {
    return threadIdx.x / kWarp * kPerThread * kWarp + threadIdx.x % kWarp;
  }

  template <class T>
  static __device__ __forceinline__ void load(const T* chunk, int size, T (&rows)[kPerThread]) {
    const T* const own = opaque(chunk + first_row());
#pragma unroll
    for (int j = 0; j < kPerThread; ++j) {
      rows[j] = j * kWarp < size - first_row() ? own[j * kWarp] : 0;
    }
  }

  template <class T>
  static __device__ __forceinline__ void prefetch_chunk(const T* chunk, int64_t rows_left) {
    if (threadIdx.x == 0 && chunk != nullptr) {
      prefetch_stretch(chunk, lesser<int64_t>(rows_left, kChunk) * sizeof(T));
    }
  }

  __device__ __forceinline__ const RunItems<Word>& source(int pass) const {
    return plan_.buffers[(plan_.digit_passes - pass) % 2];
  }

  // This thread's digit. Both numbers rise from one piece to the next, so no two have the same sum.
  __device__ __forceinline__ unsigned& count_of(int list, int block) const {
    return plan_.digit_counts[int64_t{list + block} * kDigits + threadIdx.x];
  }

  template <class Body>
  __device__ __forceinline__ void for_each_piece(Body&& body) const {
#pragma unroll 1
    for (int number = first_list_; number < lists_; ++number) {
      const LongList list = plan_.long_lists[number];
      const int64_t skipped = blockIdx.x * share_ - list.first_chunk;
      if (skipped + share_ <= 0) {
        break;
      }
      const Range own =
          Range::within(skipped * kChunk, (skipped + share_) * kChunk, list.items.size());
      if (own.size() > 0) {
        body(Piece{number, {list.items.begin + own.begin, list.items.begin + own.end}});
      }
    }
  }

  template <class Body>
  static __device__ __forceinline__ void for_each_chunk(Piece piece, Body&& body) {
#pragma unroll 1
    for (int64_t first = piece.items.begin; first < piece.items.end; first += kChunk) {
      body(first, static_cast<int>(lesser<int64_t>(piece.items.end - first, kChunk)));
    }
  }

  // Where in its list the piece's first item with this thread's digit goes.
  __device__ __forceinline__ int64_t first_position(Piece piece, const LongList& list) const {
    const int64_t last_chunk = list.first_chunk + LongList::chunks_for(list.items) - 1;
    const int last_block = keeps_digit() ? last_chunk / share_ : -1;
    int64_t total = 0;
    int64_t before = 0;
#pragma unroll 8
    for (int block = list.first_chunk / share_; block <= last_block; ++block) {
      const unsigned count = count_of(piece.list, block);
      total += count;
      before += block < blockIdx.x ? count : 0;
    }
    int64_t smaller = 0;
    Scan(shared_.scan).ExclusiveSum(total, smaller);
    __syncthreads();
    return smaller + before;
  }

  // Missing items are all 0 here, so they keep their order.
  __device__ __forceinline__ uint32_t digit_of(Word value, int pass) const {
    return static_cast<uint8_t>(plan_.sort.order.rank(value) >> pass * kDigitBits);
  }

  // Rows past the end get the last digit, and so the last places.
  __device__ __forceinline__ void load_digits(int pass, const RunItems<Word>& from, int size,
                                              uint32_t (&digits)[kPerThread]) const {
    const auto derive = [&]<class T>(const T* chunk, auto to_digit) {
      T loaded[kPerThread];
      load(chunk, size, loaded);
#pragma unroll
      for (int j = 0; j < kPerThread; ++j) {
        digits[j] = j * kWarp < size - first_row() ? to_digit(loaded[j]) : kDigits - 1;
      }
    };
    const auto is_missing = [](auto source) { return source < 0; };
    if (pass < sizeof(Word)) {
      derive(from.values, [&](Word value) { return digit_of(value, pass); });
    } else {
      from.short_index != nullptr ? derive(from.short_index, is_missing)
                                  : derive(from.index, is_missing);
    }
  }

  __device__ __forceinline__ void move_chunk(int pass, const RunItems<Word>& from, int size,
                                             const int (&places)[kPerThread]) const {
    const bool is_last = pass + 1 == plan_.digit_passes;
    const RunItems<Word> to = is_last ? RunItems<Word>{plan_.sort.out} : source(pass + 1);
    const int present = pass < sizeof(Word) ? size : shared_.counts[1];
    move(from.values, size, places, [&](int row, Word value) {
      const int digit = pass < sizeof(Word) ? digit_of(value, pass) : row >= present;
      const int64_t item = shared_.shifts[digit] + row;
      if (to.values != nullptr) {
        to.values[item] = value;
      }
      if (to.valid != nullptr) {
        to.valid[item] = row < present;
      }
      if (to.has_index()) {
        shared_.digits[row] = digit;
      }
    });
    const auto move_index = [&]<class Index>(const Index* index) {
      move(index, size, places, [&](int row, Index source) {
        const int64_t item = shared_.shifts[shared_.digits[row]] + row;
        to.set_index(item, is_last && source < 0 ? ~source : source);
      });
    };
    if (to.has_index()) {
      from.short_index != nullptr ? move_index(from.short_index) : move_index(from.index);
    }
  }

  // Through shared memory, so that neighbouring lanes write neighbouring items.
  template <class T, class Store>
  __device__ __forceinline__ void move(const T* from, int size, const int (&places)[kPerThread],
                                       Store&& store) const {
    constexpr int kAtOnce = kStagedBytes / sizeof(T);
    T* const staged = reinterpret_cast<T*>(shared_.staged);
    T loaded[kPerThread];
    load(from, size, loaded);
#pragma unroll
    for (int first = 0; first < kChunk; first += kAtOnce) {
#pragma unroll
      for (int j = 0; j < kPerThread; ++j) {
        if (kAtOnce >= kChunk || static_cast<unsigned>(places[j] - first) < kAtOnce) {
          staged[places[j] - first] = loaded[j];
        }
      }
      __syncthreads();
#pragma unroll 4
      for (int row = first + threadIdx.x; row < lesser(size, first + kAtOnce);
           row += kDigitThreads) {
        store(row, staged[row - first]);
      }
      __syncthreads();
    }
  }

  const SortPlan<Word>& plan_;
  Shared& shared_;
  const int lists_;
  const int64_t share_;  // chunks for each block
  int first_list_ = 0;
};

template <class Word>
__global__ void __launch_bounds__(kDigitThreads)
    sort_digits_kernel(const __grid_constant__ SortPlan<Word> plan) {
  __shared__ typename DigitSorter<Word>::Shared shared;
  const LongListTally tally = plan.counts->long_lists;
  // Only invalid offsets give more than the buffer holds.
  if (tally.lists() == 0 || tally.lists() > plan.most_long_lists ||
      tally.chunks() > plan.sort.lists.items / LongList::kChunk + tally.lists()) {
    return;
  }
  const DigitSorter<Word> sorter(plan, shared, tally);
#pragma unroll 1
  for (int pass = 0; pass < plan.digit_passes; ++pass) {
    if (pass > 0) {
      cooperative_groups::this_grid().sync();
    }
    sorter.count(pass);
    cooperative_groups::this_grid().sync();
    sorter.scatter(pass);
  }
}

}  // namespace torch_ops::cuda
