// Tuning of the segmented reduce, and the plan that the host derives from it.
//
// Everything that orders additions (tile length, columns per block) follows from sizes and the item
// type. Addresses and strides only choose how a tile is copied, so they cannot change a result.
#pragma once

#include "common/cuda/tiles.cuh"
#include "common/reduction.h"

namespace torch_ops::cuda {

// Sized for sm_90.
inline constexpr int kReduceThreads = 256;
inline constexpr int kTileBytes = 32768;
inline constexpr int kMaxBlockColumns = 32;
inline constexpr int kShortSegment = 12;   // up to this many rows, a thread folds it
inline constexpr int kLongSegment = 1024;  // above this many, the whole block does
inline constexpr int kRowsPerLane = 8;     // between the two, lanes are dealt to get about this

// The smallest weight of a list end in bytes: its offset, which is also more than its place in
// shared memory.
inline constexpr int kListBytes = 8;

// The occupancy that registers must allow. Shared memory allows 6 on the GPUs that have the most.
template <class State>
constexpr int reduce_blocks_per_sm(bool one_column) {
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
  return (sizeof(State) <= 16 ? 5 : 3) + (one_column ? 1 : 0);
#else
  return one_column ? 3 : 2;
#endif
}

enum class Staging : uint8_t {
  kFlat,     // the tile is one run of bytes
  kRows,     // each row is a run of aligned 16-byte words
  kConvert,  // item by item: any stride, any narrower dtype
};

struct ReducePlan {
  ReduceInput in;
  Tiling tiling;
  int width;  // columns per block
  int pitch;  // items from one staged row to the next
  int blocks_per_tile;
  Staging staging;

  // Scratch. Null where there is a single tile, and `cuts` unless they are found ahead.
  Cut* cuts;
  SpanningList* spanning;
  void* heads;  // [tiles, columns] states: the end of the spanning list
  void* tails;  // the same for the list that stays open

  template <class Item>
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
    // An odd number of words per row spreads a column over the banks.
    plan.pitch = plan.width + (plan.width % (2 * kPerWord) == 0 ? kPerWord : 0);
    const int row_bytes = plan.pitch * static_cast<int>(sizeof(Item)) + (in.valid.exists() ? 1 : 0);
    plan.tiling = Tiling::of(in.lists, kTileBytes / row_bytes, ceil_div(kListBytes, row_bytes));

    const bool plain = values.stores<Item>() && (values.columns == 1 || values.column_stride == 1);
    const bool in_words = reinterpret_cast<uintptr_t>(values.data) % 16 == 0 &&
                          values.columns % kPerWord == 0 && values.row_stride % kPerWord == 0;
    const bool dense = plan.blocks_per_tile == 1 && plan.pitch == values.columns &&
                       values.row_stride == values.columns;
    plan.staging = plain && dense      ? Staging::kFlat
                   : plain && in_words ? Staging::kRows
                                       : Staging::kConvert;
    return plan;
  }
};

// The first `keep` lanes of each group of `lanes` get the group's states combined, each lane those
// of its own residue modulo `keep`. All lanes of the warp take part.
template <class Functor, class State>
__device__ __forceinline__ State combine_lanes(State state, int lanes, int keep = 1) {
#pragma unroll 1
  for (int distance = lanes / 2; distance >= keep; distance /= 2) {
    state = Functor::combine(state, shuffle_down(state, distance));
  }
  return state;
}

}  // namespace torch_ops::cuda
