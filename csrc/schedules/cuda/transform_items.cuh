// The per-item schedule. A block asks the rule once about each list of its tile, and each item then
// finds its list by rank (segments.cuh).
#pragma once

#include <algorithm>

#include "schedules/cuda/schedules.h"
#include "schedules/cuda/segments.cuh"

namespace torch_ops::cuda {

// Sized for sm_90.
inline constexpr int kMostTransformCells = kTileThreads * kWarp;
inline constexpr int kFewestTransformCells = 4 * kTileThreads;
inline constexpr int kTransformBlocks = 512;   // tiles shrink until there are this many
inline constexpr int kTransformColumns = 256;  // the most that one block takes
inline constexpr int kTransformListBytes = 34 * 1024;
inline constexpr int kJobsPerLaunch = 8;

template <class Rule, class T, int kMost>
struct ItemJobs {
  ItemJob<Rule, T> at[kMost];
  int count;

  __device__ __forceinline__ int size() const { return kMost == 1 ? 1 : count; }
};

struct TransformPlan {
  Tiling tiling;
  const Cut* cuts;
  int width;  // columns per block
  int blocks_per_tile;
};

template <class Rule>
struct TransformStorage {
  using OfList = decltype(std::declval<Rule>().of_list(0));

  struct alignas(4) Ranked {
    uint16_t segment;
    uint16_t begin;
  };

  static constexpr int kSegments =
      kTransformListBytes / (sizeof(OfList) + sizeof(Ranked) + sizeof(uint16_t));

  SegmentStorage<1> segments;
  Range visible;
  Slot<OfList> lists[kSegments];
  Ranked ranked[kSegments];
  uint16_t ends[kSegments];
};

template <bool kOneColumn, class Rule, class T, int kMostJobs>
__global__ void __launch_bounds__(kTileThreads, resident_blocks(5))
    transform_items_kernel(const __grid_constant__ TransformPlan plan,
                           const __grid_constant__ ItemJobs<Rule, T, kMostJobs> jobs) {
  constexpr int kBatch = 4;
  __shared__ TransformStorage<Rule> shared;
  const Tiling& tiling = plan.tiling;
  const ItemOutput<T>& out = jobs.at[0].out;
  const unsigned index = kOneColumn ? blockIdx.x : blockIdx.x / plan.blocks_per_tile;
  const int64_t first_column =
      kOneColumn ? 0 : int64_t{blockIdx.x - index * plan.blocks_per_tile} * plan.width;
  const int64_t columns = kOneColumn ? 1 : out.columns;
  const int width = kOneColumn ? 1 : lesser<int64_t>(columns - first_column, plan.width);
  const auto by_width = SmallDivisor::of(width);
  const auto row_of = [&](int cell) { return kOneColumn ? cell : cell / by_width; };

  if (threadIdx.x == kWarp) {
    shared.visible = tiling.visible();
  }
  const Tile located = shared.segments.begin(tiling, plan.cuts, index);
  const Tile tile = tiling.without_clipped_ends(located, shared.visible);
  if constexpr (kOneColumn) {
    prefetch_tile(tiling, plan.cuts, int64_t{index} + kPrefetchedBlocks);
  }
  const int64_t shift = out.packed ? shared.visible.begin : 0;
  if (out.fills_outside) {
    for_each_cell_outside(tiling, index, {shared.visible.begin - shift, shared.visible.end - shift},
                          width, [&](int64_t row, int column) {
#pragma unroll 1
                            for (int job = 0; job < jobs.size(); ++job) {
                              jobs.at[job].out.data[row * columns + first_column + column] =
                                  out.outside;
                            }
                          });
  }
  if (tile.rows == 0) {
    return;
  }

  Segments segments(shared.segments, shared.ends, std::integral_constant<unsigned, kWarp>{});
  segments.mark_ends(
      tiling, tile,
      [&](int k) {
        return jobs.at[0].rule.of_list(lesser(tile.first.list + k, tiling.lists.count - 1));
      },
      [&](int k, const auto& of_list) { shared.lists[k].value = of_list; });
  segments.count_ranks();
#pragma unroll 1
  for (int k = threadIdx.x; k <= tile.ends; k += kTileThreads) {
    if (segments.has_rows(k)) {
      shared.ranked[segments.rank(k)] = {static_cast<uint16_t>(k),
                                         static_cast<uint16_t>(segments.begin(k))};
    }
  }
  __syncthreads();

#pragma unroll 1
  for (int job = 0; job < jobs.size(); ++job) {
    const Rule& rule = jobs.at[job].rule;
    const auto value_at = [&](int cell) {
      const int row = row_of(cell);
      const auto ranked = shared.ranked[segments.rank_at(row)];
      const int64_t position = (ranked.segment == 0 ? tile.first.carried : 0) +
                               static_cast<unsigned>(row - ranked.begin);
      return rule(shared.lists[ranked.segment].value,
                  Place{tile.first.item + row, position, first_column + cell - row * width});
    };
    T* const cells = jobs.at[job].out.data + (tile.first.item - shift) * columns + first_column;
    const auto store = [&](int cell, T value) {
      const int row = row_of(cell);
      cells[row * columns + cell - row * width] = value;
    };
    const int count = tile.rows * width;
    int cell = threadIdx.x;
#pragma unroll 1
    for (; cell + (kBatch - 1) * kTileThreads < count; cell += kBatch * kTileThreads) {
      T values[kBatch];
#pragma unroll
      for (int j = 0; j < kBatch; ++j) {
        values[j] = value_at(cell + j * kTileThreads);
      }
#pragma unroll
      for (int j = 0; j < kBatch; ++j) {
        store(cell + j * kTileThreads, values[j]);
      }
    }
#pragma unroll 1
    for (; cell < count; cell += kTileThreads) {
      store(cell, value_at(cell));
    }
  }
}

template <class Rule, class T, int kMostJobs>
void launch_item_jobs(const Lists& lists, const ItemJobs<Rule, T, kMostJobs>& jobs) {
  const ItemOutput<T>& out = jobs.at[0].out;
  const int64_t blocks_per_tile = ceil_div<int64_t>(out.columns, kTransformColumns);
  const auto width = static_cast<int>(ceil_div(out.columns, blocks_per_tile));
  const auto cells =
      static_cast<int>(clamp<int64_t>((out.size * out.columns + lists.count) / kTransformBlocks,
                                      kFewestTransformCells, kMostTransformCells));
  const int length = cells / width;
  const Tiling tiling =
      Tiling::of({lists.offsets, lists.count, out.size}, length,
                 ceil_div(length, TransformStorage<Rule>::kSegments - 1), out.packed);
  const CutsAhead cuts(tiling);
  const TransformPlan plan{tiling, cuts.get(), width, static_cast<int>(blocks_per_tile)};
  auto kernel = transform_items_kernel<true, Rule, T, kMostJobs>;
  if constexpr (Rule::kTraits.has_columns) {
    kernel = out.columns == 1 ? kernel : transform_items_kernel<false, Rule, T, kMostJobs>;
  }
  launch_early_if(plan.cuts != nullptr, kernel, blocks_for(tiling.tiles * blocks_per_tile, 1),
                  kTileThreads, plan, jobs);
}

template <class Rule, class T>
void transform_items(const Lists& lists, const Rule& rule, const ItemOutput<T>& out) {
  launch_item_jobs(lists, ItemJobs<Rule, T, 1>{{{rule, out}}, 1});
}

template <class Rule, class T>
void transform_items(const Lists& lists, std::span<const ItemJob<Rule, T>> jobs) {
  for (size_t first = 0; first < jobs.size(); first += kJobsPerLaunch) {
    ItemJobs<Rule, T, kJobsPerLaunch> some{};
    some.count = lesser<size_t>(jobs.size() - first, kJobsPerLaunch);
    std::copy_n(jobs.begin() + first, some.count, some.at);
    launch_item_jobs(lists, some);
  }
}

}  // namespace torch_ops::cuda
