// The keys that a block sorts in shared memory, and the steps of a merge sort on them.
#pragma once

#include <utility>

#include "schedules/cuda/tiles.cuh"
#include "sort/order.h"

namespace torch_ops::cuda {

// Odd, so that threads' stretches meet different banks. Sized for sm_90.
template <class Word>
inline constexpr int kKeysPerThread = sizeof(Word) == 4 ? 17 : 9;

template <class Word>
inline constexpr int kKeysPerBlock = kKeysPerThread<Word> * kTileThreads;

// One number that holds, from the top: the row at which an item's segment begins, whether the item
// is missing, its rank, and its own row. So no two keys are equal, and any sort of them is stable.
//
// It is kept in halves: of a whole number the compiler makes min and max, each with its comparison.
template <class Word>
struct alignas(2 * sizeof(Word)) SortKey {
  static constexpr int kBits = 8 * sizeof(Word);
  static constexpr int kRowBits = 16;

  Word low;
  Word high;

  // All missing items must be given the same rank.
  static __device__ __forceinline__ SortKey of(int segment, bool present, Word rank, int row) {
    const auto tag = static_cast<uint32_t>(2 * segment + (present ? 0 : 1));
    return {rank << kRowBits | static_cast<uint16_t>(row),
            Word{tag} << kRowBits | rank >> (kBits - kRowBits)};
  }
  static __device__ __forceinline__ SortKey last() { return {~Word{0}, ~Word{0}}; }

  __device__ __forceinline__ int segment() const { return high >> (kRowBits + 1); }
  __device__ __forceinline__ bool is_present() const { return (high & 1 << kRowBits) == 0; }
  __device__ __forceinline__ Word rank() const {
    return high << (kBits - kRowBits) | low >> kRowBits;
  }
  __device__ __forceinline__ int row() const { return static_cast<uint16_t>(low); }

  friend __device__ __forceinline__ bool operator<(SortKey a, SortKey b) {
    using Whole = std::conditional_t<sizeof(Word) == 4, uint64_t, unsigned __int128>;
    return (Whole{a.high} << kBits | a.low) < (Whole{b.high} << kBits | b.low);
  }

  friend __device__ __forceinline__ SortKey pick(bool takes_first, SortKey a, SortKey b) {
    return {takes_first ? a.low : b.low, takes_first ? a.high : b.high};
  }
};

// The value of a key, or 0 if it is missing. `stored()` reads it, where its rank cannot tell.
template <class Word, class Stored>
__device__ __forceinline__ Word value_of(SortKey<Word> key, const Order<Word>& order,
                                         Stored&& stored) {
  const Word value = order.value(key.rank());
  if (!key.is_present() | order.shares_rank(value)) {
    return key.is_present() ? stored() : 0;
  }
  return value;
}

// Keeps the compiler from taking an address apart, and adding it up again for every load.
template <class T>
__device__ __forceinline__ T* opaque(T* address) {
  asm("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
  return address;
}

// A thread takes every kTileThreads-th of `rows`, from its own number on. The functions get a row's
// distance from that. Returns a bit for each missing item, whose word is 0.
template <class Word, int kCount, class WordAt, class IsMissing>
__device__ __forceinline__ uint32_t load_striped(Word (&words)[kCount], int rows, bool has_mask,
                                                 WordAt&& word_at, IsMissing&& is_missing) {
  const int left = rows - static_cast<int>(threadIdx.x);
#pragma unroll
  for (int j = 0; j < kCount; ++j) {
    words[j] = j * kTileThreads < left ? word_at(j * kTileThreads) : 0;
  }
  uint32_t missing = 0;
  if (has_mask) {
#pragma unroll
    for (int j = 0; j < kCount; ++j) {
      // Past the end, the last row stands in, so that no branch holds the loads apart.
      missing |= (is_missing(lesser(j * kTileThreads, left - 1)) ? 1U : 0U) << j;
    }
#pragma unroll
    for (int j = 0; j < kCount; ++j) {
      words[j] = (missing >> j & 1) != 0 ? 0 : words[j];
    }
  }
  return missing;
}

// The pairs that Batcher's odd-even merge sort compares, for any count.
template <int kCount>
struct SortingNetwork {
  int size = 0;
  int low[kCount * kCount] = {};
  int high[kCount * kCount] = {};

  constexpr SortingNetwork() {
    for (int run = 1; run < kCount; run *= 2) {
      for (int gap = run; gap > 0; gap /= 2) {
        for (int i = gap % run; i + gap < kCount; ++i) {
          if ((i - gap % run) / gap % 2 == 0 && i / (2 * run) == (i + gap) / (2 * run)) {
            low[size] = i;
            high[size++] = i + gap;
          }
        }
      }
    }
  }
};

template <class Key>
__device__ __forceinline__ void order_pair(Key& low, Key& high) {
  const Key was_low = low;
  const bool swaps = high < low;
  low = pick(swaps, high, low);
  high = pick(swaps, was_low, high);
}

// With constant places, so that the keys stay in registers.
template <int kLow, int kHigh, class Key>
__device__ __forceinline__ void order_pair(Key* keys) {
  order_pair(keys[kLow], keys[kHigh]);
}

template <class Key, int kCount, int... kSteps>
__device__ __forceinline__ void apply_network(Key (&keys)[kCount],
                                              std::integer_sequence<int, kSteps...>) {
  constexpr SortingNetwork<kCount> kNetwork;
  (order_pair<kNetwork.low[kSteps], kNetwork.high[kSteps]>(keys), ...);
}

template <class Key, int kCount>
__device__ __forceinline__ void sort_in_registers(Key (&keys)[kCount]) {
  apply_network(keys, std::make_integer_sequence<int, SortingNetwork<kCount>().size>{});
}

// How many of the first `taken` items of a merge come from the left run (merge path).
// `right_is_first(i, j)` tells whether item j of the right run precedes item i of the left.
template <class Index, class RightIsFirst>
__device__ __forceinline__ Index split_merge(Index left_size, Index right_size, Index taken,
                                             RightIsFirst&& right_is_first) {
  Index low = greater<Index>(taken - right_size, 0);
#pragma unroll 1
  for (Index high = lesser(taken, left_size); low < high;) {
    const Index middle = (low + high) >> 1;
    if (right_is_first(middle, taken - 1 - middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

// The keys that belong at rows `first` and after once the sorted runs [begin, middle) and [middle,
// end) are merged. Rows before `begin` keep their own, and `first` must not lie after `end`. Any
// keys past `end` are junk.
template <class Key, int kCount>
__device__ __forceinline__ void merge_into_registers(const Key* keys, int begin, int middle,
                                                     int end, int first, Key (&merged)[kCount]) {
  const auto key_if = [keys](bool exists, int row) {
    Key key = Key::last();
    if (exists) {
      key = keys[row];
    }
    return key;
  };
  const int taken = greater(first - begin, 0);
  const int from_left = split_merge(middle - begin, end - middle, taken, [&](int i, int j) {
    return keys[middle + j] < keys[begin + i];
  });
  // One run's next key is held, and the other's has just been read. They swap roles as they lose.
  int held_at = first - taken + from_left;
  int read_at = middle + taken - from_left;
  Key held = key_if(held_at < middle, held_at);
  Key read = key_if(read_at < end, read_at);
#pragma unroll
  for (int k = 0; k < kCount; ++k) {
    const bool swaps = held < read;
    merged[k] = pick(swaps, held, read);
    held = pick(swaps, read, held);
    const int next = (swaps ? held_at : read_at) + 1;
    held_at = swaps ? read_at : held_at;
    read_at = next;
    read = key_if(next != middle && next < end, next);
  }
}

}  // namespace torch_ops::cuda
