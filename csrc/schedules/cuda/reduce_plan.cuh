// Tuning of the segmented reduce, and the plan that the host derives from it.
//
// Everything that orders additions (tile length, columns per block) follows from sizes and the item
// type. Addresses and strides only choose how a tile is copied, so they cannot change a result.
#pragma once

#include <utility>

#include "schedules/cuda/segments.cuh"
#include "schedules/reduction.h"

namespace torch_ops::cuda {

// Sized for sm_90, where a multiprocessor holds six blocks, or five with the registers that a large
// state takes.
template <class State>
inline constexpr int kReduceSharedBytes = (sizeof(State) <= 8 ? 36 : 44) * 1024;

inline constexpr int kMaxBlockColumns = 32;
inline constexpr int kFewestColumnsAcross = 8;

// A thread takes about 128 bytes, in runs of an odd length, so that lanes meet different banks.
inline constexpr int kMaxRunLength = 31;

template <class Item>
inline constexpr int kRunsPerThread = greater<int>(4 / sizeof(Item), 1);

// What is left for a tile's items, mask, states and bounds.
template <class Item, class State>
inline constexpr int kPoolBytes =
    kReduceSharedBytes<State> - kTileThreads * kRunsPerThread<Item> * sizeof(Run);

// The occupancy that registers must allow.
template <class State>
constexpr int reduce_blocks_per_sm(bool one_column) {
  return resident_blocks(sizeof(State) <= 8 ? 6 : sizeof(State) <= 16 ? 5 : one_column ? 4 : 3);
}

// How long a tile may be. Each list end in it takes a bound, but a state only if it has a row.
struct TileBudget {
  int bytes;
  int row_bytes;
  int list_bytes;  // a state and a bound
  int foldable_rows;

  // It must hold any mixture of one long list, lists of one row, and empty ones. A tile may exceed
  // its length by one list end.
  int length(int list_weight) const {
    const int of_one_row = bytes / (row_bytes + list_bytes) * (1 + list_weight);
    const int of_empty = bytes / static_cast<int>(sizeof(uint16_t)) * list_weight;
    return lesser(lesser(bytes / row_bytes, lesser(of_one_row, of_empty)) - list_weight,
                  foldable_rows);
  }

  // Light list ends make for fewer tiles, as long as they hardly shorten them.
  int list_weight() const {
    const int longest = length(ceil_div(list_bytes, row_bytes));
    int weight = 1;
    while (length(weight) < longest - longest / 20) {
      ++weight;
    }
    return weight;
  }
};

enum class Staging : uint8_t {
  kFlat,     // the tile is one run of bytes
  kRows,     // each row is a run of aligned 16-byte words
  kConvert,  // item by item: any stride, any narrower dtype
};

struct ReducePlan {
  ReduceInput in;
  Tiling tiling;
  int width;  // columns per block
  SmallDivisor threads_per_column;
  bool lanes_across;  // neighbouring threads take neighbouring columns, not stretches of one
  int blocks_per_tile;
  Staging staging;
  int prefetch_distance;  // in tiles; 0 for none
  int prefetched_row_bytes;

  // Scratch. Null where there is a single tile, and `cuts` unless they are found ahead.
  Cut* cuts;
  SpanningList* spanning;
  void* heads;  // [tiles, columns] states: the end of the spanning list
  void* tails;  // [columns, tiles] states: the list that stays open

  template <class Item, class State>
  static ReducePlan of(const ReduceInput& in) {
    constexpr int kPerWord = 16 / sizeof(Item);
    const Values& values = in.values;
    ReducePlan plan{in};
    plan.blocks_per_tile = static_cast<int>(ceil_div<int64_t>(values.columns, kMaxBlockColumns));
    plan.width = static_cast<int>(ceil_div<int64_t>(values.columns, plan.blocks_per_tile));
    if (plan.blocks_per_tile > 1) {
      plan.width = ceil_div(plan.width, kPerWord) * kPerWord;
      plan.blocks_per_tile = static_cast<int>(ceil_div<int64_t>(values.columns, plan.width));
    }
    plan.lanes_across = plan.width >= kFewestColumnsAcross;
    const int row_bytes = plan.width * static_cast<int>(sizeof(Item)) + (in.valid.exists() ? 1 : 0);
    const int list_bytes = plan.width * static_cast<int>(sizeof(State)) + sizeof(uint16_t);
    plan.threads_per_column = SmallDivisor::of(kTileThreads / plan.width);
    // Beside the budget are the open list and each part's alignment.
    const int open_bytes = plan.lanes_across ? kTileThreads * sizeof(State) : 0;
    const TileBudget budget{kPoolBytes<Item, State> - open_bytes - list_bytes - 64, row_bytes,
                            list_bytes,
                            plan.threads_per_column.value * kRunsPerThread<Item> * kMaxRunLength};
    const int list_weight = budget.list_weight();
    plan.tiling = Tiling::of(in.lists, budget.length(list_weight), list_weight);

    const bool plain = values.stores<Item>() && (values.columns == 1 || values.column_stride == 1);
    const bool in_words = reinterpret_cast<uintptr_t>(values.data) % 16 == 0 &&
                          values.columns % kPerWord == 0 && values.row_stride % kPerWord == 0;
    const bool dense = plan.blocks_per_tile == 1 && values.row_stride == values.columns;
    plan.staging = plain && dense      ? Staging::kFlat
                   : plain && in_words ? Staging::kRows
                                       : Staging::kConvert;
    plan.prefetch_distance = kPrefetchedBlocks / plan.blocks_per_tile;
    const bool contiguous = plain && values.row_stride == values.columns;
    plan.prefetched_row_bytes = contiguous && plan.prefetch_distance > 0
                                    ? static_cast<int>(values.columns * sizeof(Item))
                                    : 0;
    return plan;
  }

  template <class State>
  __device__ __forceinline__ State& head(int64_t tile, int64_t column) const {
    return static_cast<State*>(
        __builtin_assume_aligned(heads, 16))[tile * in.values.columns + column];
  }

  template <class State>
  __device__ __forceinline__ State* tails_of(int64_t column) const {
    return static_cast<State*>(__builtin_assume_aligned(tails, 16)) + column * tiling.tiles;
  }

  // In these two the whole block takes part.
  __device__ __forceinline__ void prefetch_after(int64_t tile) const {
    if (prefetch_distance > 0) {
      prefetch_tile(tiling, cuts, tile + prefetch_distance, in.values.data, prefetched_row_bytes);
    }
  }

  __device__ __forceinline__ void note_spanning(const Tile& tile, int64_t index) const {
    if (threadIdx.x == kTileThreads - 1 && spanning != nullptr) {
      spanning[index] = tiling.spanning_list(tile, index);
    }
  }

  unsigned blocks() const { return blocks_for(tiling.tiles * blocks_per_tile, 1); }

  // Allocates the scratch, with `extra_bytes` for the caller at its start, and finds the cuts.
  template <class State>
  Scratch prepare(size_t extra_bytes = 0) {
    size_t size = 0;
    const auto reserve = [&](size_t bytes) {
      return std::exchange(size, size + ceil_div<size_t>(bytes, 16) * 16);
    };
    const size_t state_bytes = tiling.tiles * in.values.columns * sizeof(State);
    reserve(extra_bytes);
    const size_t cuts_at = reserve(cuts_ahead(tiling) ? (tiling.tiles + 1) * sizeof(Cut) : 0);
    const size_t spanning_at = reserve(tiling.tiles * sizeof(SpanningList));
    const size_t heads_at = reserve(state_bytes);
    const size_t tails_at = reserve(state_bytes);
    Scratch scratch(size);
    spanning = scratch.as<SpanningList>(spanning_at);
    heads = scratch.as<void>(heads_at);
    tails = scratch.as<void>(tails_at);
    if (cuts_ahead(tiling)) {
      cuts = scratch.as<Cut>(cuts_at);
      find_cuts(tiling, cuts);
    }
    return scratch;
  }
};

}  // namespace torch_ops::cuda
