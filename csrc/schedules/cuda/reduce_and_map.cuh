// The schedule that reduces lists and then maps their items. A list within one tile is mapped while
// it is still in shared memory; only those that span tiles are read a second time.
#pragma once

#include "schedules/cuda/finish_spanning.cuh"
#include "schedules/cuda/reduce_tiles.cuh"
#include "schedules/cuda/schedules.h"

namespace torch_ops::cuda {

// Small blocks, since most find little to do and only wait for memory.
inline constexpr int kMapSpanningThreads = 128;

template <class Rule, bool kOneColumn>
__global__ void __launch_bounds__(kTileThreads,
                                  reduce_blocks_per_sm<typename Rule::Functor::State>(kOneColumn))
    map_whole_lists_kernel(const __grid_constant__ ReducePlan plan,
                           const __grid_constant__ Rule rule, typename Rule::Item* out) {
  using Functor = typename Rule::Functor;
  using Item = typename Rule::Item;
  using Folded = FoldedTile<Functor, Item, kOneColumn>;
  using OfList = decltype(rule.of_list(0, 0, {}));
  static_assert(sizeof(OfList) <= sizeof(typename Folded::State));
  __shared__ typename Folded::Shared shared;
  const Folded folded(plan, shared);
  const Tile& tile = folded.tile;
  const auto& segments = folded.segments();
  const auto of_list = [&](int rank, int column) -> OfList& {
    return reinterpret_cast<OfList&>(folded.slot(rank, column));
  };

  folded.for_each_list([&](int segment, int column, const auto& state) {
    if (segments.has_rows(segment)) {
      ResultOf<Rule> result;
      Functor::finish(state, ReduceOutput{&result}, 0);
      of_list(segments.rank(segment), column) =
          rule.of_list(tile.first.list + segment, folded.first_column + column, result);
    }
  });
  if (threadIdx.x == kTileThreads - 1 && folded.first_column == 0) {
    // The result of a spanning list is filed under the tile in which it ends.
    plan.spanning[folded.index] = {folded.index,
                                   plan.tiling.spanning_list(tile, folded.index).tiles_before};
  }
  __syncthreads();

  const int begin = tile.first.carried == 0 ? 0 : segments.end(0);
  const int end = segments.begin(tile.ends);
  const bool filtered = folded.is_filtered();
  out += tile.first.item * folded.columns() + folded.first_column;
#pragma unroll 2
  for (int cell = begin * folded.width + threadIdx.x; cell < end * folded.width;
       cell += kTileThreads) {
    const int row = folded.row_of(cell);
    const int column = cell - row * folded.width;
    const Item item = folded.item(row, column);
    const Item mapped = rule(of_list(segments.rank_at(row), column), item);
    out[row * folded.columns() + column] = filtered && folded.skips(row, item) ? 0 : mapped;
  }
}

// Maps rows of one list. Each thread keeps its column, and so what it knows of the list.
template <class Rule, class Item, class OfList>
__device__ __forceinline__ void map_rows(const ReduceInput& in, const Rule& rule, OfList of_list,
                                         Range rows, int step, int64_t column, Item* out) {
  constexpr int kBatch = 32 / sizeof(Item);
  const auto* from =
      static_cast<const Item*>(in.values.data) + rows.begin * in.values.row_stride + column;
  out += rows.begin * in.values.columns + column;
  const int count = static_cast<int>(rows.size());
#pragma unroll 1
  for (int first = 0; first < count; first += kBatch * step) {
    Item items[kBatch];
#pragma unroll
    for (int j = 0; j < kBatch; ++j) {
      items[j] = from[lesser(first + j * step, count - 1) * in.values.row_stride];
    }
#pragma unroll
    for (int j = 0; j < kBatch; ++j) {
      if (const int row = first + j * step; row < count) {
        const bool present = in.valid[rows.begin + row] && !(in.skip_nan && is_nan(items[j]));
        out[row * in.values.columns] = present ? rule(of_list, items[j]) : 0;
      }
    }
  }
}

// A tile's first and last segment, where they are not whole lists, and the rows outside all lists.
template <class Rule>
__global__ void __launch_bounds__(kMapSpanningThreads)
    map_spanning_kernel(const __grid_constant__ ReducePlan plan, const __grid_constant__ Rule rule,
                        const ResultOf<Rule>* results, typename Rule::Item* out) {
  struct Piece {
    Range rows;
    int64_t list;
    int64_t last_tile;
  };
  __shared__ Tile tile;
  __shared__ Piece pieces[2];
  __shared__ Range visible;
  const Tiling& tiling = plan.tiling;
  const int64_t columns = plan.in.values.columns;
  const unsigned index = blockIdx.x / plan.blocks_per_tile;
  const int64_t first_column = int64_t{blockIdx.x - index * plan.blocks_per_tile} * plan.width;
  const int width = lesser<int64_t>(columns - first_column, plan.width);
  if (threadIdx.x < kWarp) {
    locate_tile(tiling, plan.cuts, index, &tile);
    if (threadIdx.x == 0) {
      const auto item_at = [&](int k) {
        return tile.first.item + row_in(tile, tiling.lists.offsets[tile.first.list + k]);
      };
      const int64_t open = tile.first.list + tile.ends;
      const int64_t end = tile.first.item + tile.rows;
      const bool has_head = tile.ends > 0 && tile.first.carried > 0;
      pieces[0] = has_head ? Piece{{tile.first.item, item_at(1)}, tile.first.list, index} : Piece{};
      pieces[1] = open < tiling.lists.count
                      ? Piece{{tile.ends > 0 ? item_at(tile.ends) : tile.first.item, end},
                              open,
                              tiling.tile_ending(open)}
                      : Piece{};
    }
  } else if (threadIdx.x == kWarp) {
    visible = tiling.visible();
  }
  __syncthreads();

  const int step = kMapSpanningThreads / width;
  const int first_row = static_cast<int>(threadIdx.x) / width;
  const int64_t column = first_column + threadIdx.x - first_row * width;
#pragma unroll 1
  for (const Piece& piece : pieces) {
    const Range rows{piece.rows.begin + first_row, piece.rows.end};
    // Only under invalid offsets does the last tile have no result.
    if (first_row < step && rows.size() > 0 && plan.spanning[piece.last_tile].tiles_before > 0) {
      const auto of_list =
          rule.of_list(piece.list, column, results[piece.last_tile * columns + column]);
      map_rows(plan.in, rule, of_list, rows, step, column, out);
    }
  }
  for_each_cell_outside(tiling, index, visible, width, [&](int64_t row, int within) {
    out[row * columns + first_column + within] = 0;
  });
}

template <class Rule>
void reduce_and_map(const ReduceInput& in, const Rule& rule, typename Rule::Item* out) {
  using State = typename Rule::Functor::State;
  ReducePlan plan = ReducePlan::of<typename Rule::Item, State>(in);
  const Scratch scratch =
      plan.prepare<State>(plan.tiling.tiles * in.values.columns * sizeof(ResultOf<Rule>));
  auto* const results = scratch.as<ResultOf<Rule>>();
  launch_early_if(plan.cuts != nullptr,
                  in.values.columns == 1 ? map_whole_lists_kernel<Rule, true>
                                         : map_whole_lists_kernel<Rule, false>,
                  plan.blocks(), kTileThreads, plan, rule, out);
  if (plan.tiling.tiles > 1) {
    finish_spanning<typename Rule::Functor>(plan, {results});
  }
  launch(map_spanning_kernel<Rule>, plan.blocks(), kMapSpanningThreads, plan, rule, results, out);
}

}  // namespace torch_ops::cuda
