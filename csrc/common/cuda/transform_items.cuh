// The per-item schedule. A block marks where each list of its tile begins and spreads the marks
// with a running maximum, so every item learns its list at the same cost whatever the lengths.
#pragma once

#include <cub/block/block_scan.cuh>

#include "common/cuda/schedules.h"
#include "common/cuda/tiles.cuh"

namespace torch_ops::cuda {

inline constexpr int kTransformThreads = 256;
inline constexpr int kOwnersPerThread = 16;
inline constexpr int kTransformRows = kTransformThreads * kOwnersPerThread;
inline constexpr int kTransformColumns = 256;  // the most that one block takes

struct TransformPlan {
  Tiling tiling;
  const Cut* cuts;
  int width;  // columns per block
  int blocks_per_tile;
};

struct alignas(16) OwnerRun {
  uint16_t at[kOwnersPerThread];
};

// The whole block takes part. Afterwards row r is in segment owners[r], which begins at
// bounds[owner].
__device__ __forceinline__ void find_owners(const Tiling& tiling, const Tile& tile,
                                            uint16_t* bounds, uint16_t* owners) {
  using BlockScan =
      CUB_NS_QUALIFIER::BlockScan<int, kTransformThreads, CUB_NS_QUALIFIER::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename BlockScan::TempStorage storage;
  OwnerRun& mine = reinterpret_cast<OwnerRun*>(owners)[threadIdx.x];
  mine = OwnerRun{};
  if (threadIdx.x == 0) {
    bounds[0] = 0;
    bounds[tile.ends + 1] = tile.rows;
  }
  for_each_bound<kTransformThreads>(tiling, tile, [&](int k, int row) { bounds[k] = row; });
  __syncthreads();
  if (tile.ends == 0) {
    return;
  }
  for (int k = threadIdx.x + 1; k <= tile.ends; k += kTransformThreads) {
    if (bounds[k] < bounds[k + 1]) {
      owners[bounds[k]] = k;
    }
  }
  __syncthreads();
  OwnerRun run = mine;
  int last = 0;
#pragma unroll
  for (const int owner : run.at) {
    last = greater(last, owner);
  }
  BlockScan(storage).ExclusiveScan(last, last, 0, [](int a, int b) { return greater(a, b); });
#pragma unroll
  for (uint16_t& owner : run.at) {
    owner = last = greater<int>(last, owner);
  }
  mine = run;
  __syncthreads();
}

template <bool kOneColumn, class Rule, class T>
__global__ void __launch_bounds__(kTransformThreads)
    transform_items_kernel(TransformPlan plan, const __grid_constant__ Rule rule,
                           ItemOutput<T> out) {
  constexpr int kBatch = 4;
  __shared__ uint16_t bounds[kTransformRows + 2];
  __shared__ alignas(OwnerRun) uint16_t owners[kTransformRows];
  const Tiling& tiling = plan.tiling;
  const int64_t index = kOneColumn ? blockIdx.x : blockIdx.x / plan.blocks_per_tile;
  const int64_t first_column =
      kOneColumn ? 0 : int64_t{blockIdx.x % plan.blocks_per_tile} * plan.width;
  const int64_t columns = kOneColumn ? 1 : out.columns;
  const int width = kOneColumn ? 1 : lesser<int64_t>(columns - first_column, plan.width);
  const SmallDivisor by_width(width);
  const auto row_of = [&](int cell) { return kOneColumn ? cell : cell / by_width; };

  const Range visible = tiling.visible();
  const Tile tile = locate_tile(tiling, plan.cuts, index);
  const int64_t shift = out.packed ? visible.begin : 0;
  const int64_t carried = tiling.items_carried_into(tile);
  find_owners(tiling, tile, bounds, owners);

  T* const cells = out.data + (tile.first.item - shift) * columns + first_column;
  const int count = tiling.lists.count > 0 ? tile.rows * width : 0;
  const int last_owner =
      static_cast<int>(lesser<int64_t>(tile.ends, tiling.lists.count - 1 - tile.first.list));
  for (int first = threadIdx.x; first < count; first += kBatch * kTransformThreads) {
    T values[kBatch];
#pragma unroll
    for (int j = 0; j < kBatch; ++j) {
      const int cell = lesser(first + j * kTransformThreads, count - 1);
      const int row = row_of(cell);
      const int owner = owners[row];
      const int64_t position = owner == 0 ? carried + row : row - bounds[owner];
      values[j] = rule(tile.first.list + lesser(owner, last_owner))(
          Place{tile.first.item + row, position, first_column + cell - row * width});
    }
#pragma unroll
    for (int j = 0; j < kBatch; ++j) {
      const int cell = first + j * kTransformThreads;
      if (cell < count) {
        const int row = row_of(cell);
        cells[row * columns + cell - row * width] = values[j];
      }
    }
  }

  // Tile i also fills what no list holds among output rows [i * length, (i + 1) * length).
  const Range stretch = Range::within(index * tiling.length, (index + 1) * tiling.length, out.size);
  const Range held{visible.begin - shift, visible.end - shift};
  if (out.fills_outside && (stretch.begin < held.begin || stretch.end > held.end)) {
    for (int cell = threadIdx.x; cell < stretch.size() * width; cell += kTransformThreads) {
      const int row = row_of(cell);
      if (!held.contains(stretch.begin + row)) {
        out.data[(stretch.begin + row) * columns + first_column + cell - row * width] = out.outside;
      }
    }
  }
}

template <class Rule, class T>
void transform_items(const Lists& lists, const Rule& rule, const ItemOutput<T>& out) {
  const int64_t blocks_per_tile = ceil_div<int64_t>(out.columns, kTransformColumns);
  const auto width = static_cast<int>(ceil_div(out.columns, blocks_per_tile));
  const Tiling tiling =
      Tiling::of({lists.offsets, lists.count, out.size}, kTransformRows / width, 1, out.packed);
  const bool ahead = cuts_ahead(tiling);
  const Scratch cuts(ahead ? (tiling.tiles + 1) * sizeof(Cut) : 0);
  if (ahead) {
    find_cuts(tiling, cuts.as<Cut>());
  }
  const TransformPlan plan{tiling, ahead ? cuts.as<Cut>() : nullptr, width,
                           static_cast<int>(blocks_per_tile)};
  launch(out.columns == 1 ? transform_items_kernel<true, Rule, T>
                          : transform_items_kernel<false, Rule, T>,
         blocks_for(tiling.tiles * blocks_per_tile, 1), kTransformThreads, plan, rule, out);
}

}  // namespace torch_ops::cuda
