// Copies a tile of the segmented reduce into shared memory. The whole block takes part, and
// `wait_for_copies` and a barrier must follow.
#pragma once

#include "schedules/cuda/reduce_plan.cuh"

namespace torch_ops::cuda {

// The copy starts up to 15 bytes into the aligned `shared`, in step with `from`. Returns how many.
template <class T>
__device__ __forceinline__ int stage_run(char* shared, const T* from, int count) {
  const int skew = static_cast<int>(reinterpret_cast<uintptr_t>(from) % 16);
  const char* const aligned = reinterpret_cast<const char*>(from) - skew;
  const int end = skew + count * static_cast<int>(sizeof(T));
  const int first_word = skew == 0 ? 0 : 16;
  const int words_end = end & ~15;
#pragma unroll 4
  for (int at = first_word + 16 * threadIdx.x; at < words_end; at += 16 * kTileThreads) {
    copy_to_shared(shared + at, aligned + at);
  }
  // The last warp takes the bytes before the first whole word and after the last.
  const int lane = static_cast<int>(threadIdx.x) - (kTileThreads - kWarp);
  const int at = lane < 16 ? lane : greater(words_end, first_word) + lane - 16;
  if (at >= skew && at < end && (lane >= 16 || skew != 0)) {
    shared[at] = aligned[at];
  }
  return skew;
}

template <class Item, class Stored>
__device__ __forceinline__ void stage_converted(Item* to, const Stored* from,
                                                const ReducePlan& plan, int rows, int width) {
  constexpr int kBatch = sizeof(Stored) <= 4 ? 8 : 2;
  const Values& values = plan.in.values;
  // Each thread keeps its column, so that a step through the rows is one addition.
  const int step = kTileThreads / width;
  const int first_row = static_cast<int>(threadIdx.x) / width;
  const int column = static_cast<int>(threadIdx.x) - first_row * width;
  from += column * values.column_stride;
#pragma unroll 1
  for (int row = first_row < step ? first_row : rows; row < rows; row += kBatch * step) {
    Stored loaded[kBatch];
#pragma unroll
    for (int j = 0; j < kBatch; ++j) {
      loaded[j] = from[lesser(row + j * step, rows - 1) * values.row_stride];
    }
#pragma unroll
    for (int j = 0; j < kBatch; ++j) {
      if (row + j * step < rows) {
        to[(row + j * step) * plan.width + column] = read_as<Item>(loaded[j]);
      }
    }
  }
}

// These three return how many bytes into `shared` the copy starts.
template <class Item>
__device__ __forceinline__ int stage_items(char* shared, const ReducePlan& plan, const Tile& tile,
                                           int64_t first_column, int width) {
  const Values& values = plan.in.values;
  const int64_t start = tile.first.item * values.row_stride + first_column * values.column_stride;
  const Item* const from = static_cast<const Item*>(values.data) + start;
  if (plan.staging == Staging::kFlat) {
    return stage_run(shared, from, tile.rows * width);
  }
  Item* const to = reinterpret_cast<Item*>(shared);
  if (plan.staging == Staging::kRows) {
    constexpr int kPerWord = 16 / sizeof(Item);
    const int words = width / kPerWord;
    const auto by_words = SmallDivisor::of(words);
#pragma unroll 2
    for (int word = threadIdx.x; word < tile.rows * words; word += kTileThreads) {
      const int row = word / by_words;
      const int column = (word - row * words) * kPerWord;
      copy_to_shared(to + row * plan.width + column, from + row * values.row_stride + column);
    }
  } else {
    visit_dtype(values.dtype, [&]<class Stored>(Tag<Stored>) {
      if constexpr (can_read<Item, Stored>()) {
        stage_converted(to, static_cast<const Stored*>(values.data) + start, plan, tile.rows,
                        width);
      }
    });
  }
  return 0;
}

template <class Item>
__device__ __forceinline__ int stage_products(char* shared, const ReduceInput& in,
                                              const Tile& tile) {
  constexpr int kBatch = 32 / sizeof(Item);
  const Item* const values = static_cast<const Item*>(in.values.data) + tile.first.item;
  const Item* const weights = static_cast<const Item*>(in.weights) + tile.first.item;
  const int rows = tile.rows;
#pragma unroll 1
  for (int row = threadIdx.x; row < rows; row += kBatch * kTileThreads) {
    Item products[kBatch];
#pragma unroll
    for (int j = 0; j < kBatch; ++j) {
      const int at = lesser(row + j * kTileThreads, rows - 1);
      products[j] = __ldg(values + at) * __ldg(weights + at);
    }
#pragma unroll
    for (int j = 0; j < kBatch; ++j) {
      if (row + j * kTileThreads < rows) {
        reinterpret_cast<Item*>(shared)[row + j * kTileThreads] = products[j];
      }
    }
  }
  return 0;
}

__device__ __forceinline__ int stage_mask(char* shared, const MaskView& mask, const Tile& tile) {
  if (mask.stride == 1) {
    return stage_run(shared, mask.data + tile.first.item, tile.rows);
  }
#pragma unroll 1
  for (int row = threadIdx.x; row < tile.rows; row += kTileThreads) {
    shared[row] = mask[tile.first.item + row];
  }
  return 0;
}

}  // namespace torch_ops::cuda
