// Running values on CUDA, in one pass. A block stages a few columns of a tile in the order of the
// fold. Each thread takes a stretch of one column, and learns where to start from the threads and
// the tiles before it.
#include <bit>

#include "reduce/cuda/tile_carries.cuh"
#include "reduce/running.h"
#include "schedules/cuda/tiles.cuh"

namespace torch_ops::cuda {
namespace {

// Odd, so that threads meet different banks. Sized for sm_90.
template <class Fold>
constexpr int kStretch = 128 / sizeof(typename Cells<Fold>::Cell) - 1;

template <class Fold>
struct RunningPlan {
  Running<Fold> call;
  Tiling tiling;
  const Cut* cuts;
  TileCarries<Fold> carries;
  int width_log2;  // columns per block, few enough for each to have whole warps
  int blocks_per_tile;
};

// A step is a row of the tile, counted in the direction of the fold. The whole block takes part in
// each function.
template <class Fold, bool kOneColumn>
class FoldedTile {
  using Item = typename Fold::Item;
  using State = typename Fold::State;
  using Staged = Cells<Fold>;
  using Cell = typename Staged::Cell;
  static constexpr int kSteps = kStretch<Fold>;
  static constexpr int kWords = kSteps * kTileWarps + 1;

 public:
  struct Shared {
    Cell cells[kSteps * kTileThreads + kWarp];
    uint32_t starts[kWords];  // a bit for each step at which a list begins
    State warp_states[kTileWarps];
    bool warp_closes[kTileWarps];
    State carries[kTileWarps];
    Tile tile;
    Range visible;
    unsigned tiles_before;  // that hold items of the list that enters this one
  };

  __device__ __forceinline__ FoldedTile(const RunningPlan<Fold>& plan, Shared& shared)
      : plan_(plan),
        shared_(shared),
        turn_(kOneColumn ? blockIdx.x : blockIdx.x / plan.blocks_per_tile),
        first_column_(kOneColumn ? 0
                                 : int64_t{blockIdx.x - turn_ * plan.blocks_per_tile}
                                       << plan.width_log2) {}

  __device__ __forceinline__ void run() const {
    const Running<Fold>& call = plan_.call;
    const Tiling& tiling = plan_.tiling;
    const auto index_at = [&](int64_t turn) {
      return call.reverse ? tiling.tiles - 1 - turn : turn;
    };
    const int64_t index = index_at(turn_);
    if (threadIdx.x < kWords) {
      shared_.starts[threadIdx.x] = 0;
    } else if (threadIdx.x == kTileThreads - 1) {
      shared_.visible = tiling.visible();
    }
    const Tile& tile = begin_tile(tiling, plan_.cuts, index, shared_.tile);
    if (kOneColumn && turn_ + kPrefetchedBlocks < tiling.tiles) {
      prefetch_tile(tiling, plan_.cuts, index_at(turn_ + kPrefetchedBlocks), call.values.data,
                    call.values.stride == 1 ? sizeof(Item) : 0);
    }
    const uint32_t present = stage(tile);
    mark_starts(tile, index);
    __syncthreads();
    fold_stretches(tile.ends > 0);
    __syncthreads();
    store(tile, present);
    for_each_cell_outside(tiling, index, shared_.visible, width(), [&](int64_t row, int column) {
      call.out[row * columns() + first_column_ + column] = 0;
    });
  }

 private:
  __device__ __forceinline__ int width_log2() const { return kOneColumn ? 0 : plan_.width_log2; }
  __device__ __forceinline__ int64_t columns() const { return kOneColumn ? 1 : plan_.call.columns; }
  __device__ __forceinline__ int width() const {
    return lesser<int64_t>(columns() - first_column_, 1 << width_log2());
  }
  __device__ __forceinline__ int threads_per_column() const { return kTileThreads >> width_log2(); }

  // Columns are set apart so that a warp that goes across them meets every bank.
  __device__ __forceinline__ Cell* cells_of(int column) const {
    return shared_.cells + column * (threads_per_column() * kSteps + (kWarp >> width_log2()));
  }

  // The cells that a thread moves to and from memory, where its neighbours take the next ones.
  struct Walk {
    Cell* cells;  // `threads_per_column` apart
    int count;
    int64_t first_row;
    int64_t row_step;
    int64_t column;
  };

  __device__ __forceinline__ Walk walk(const Tile& tile) const {
    const int column = threadIdx.x & ((1 << width_log2()) - 1);
    const int step = threadIdx.x >> width_log2();
    const int count =
        ((tile.rows - step + threads_per_column() - 1) << width_log2()) / kTileThreads;
    const bool reverse = plan_.call.reverse;
    return {cells_of(column) + step, column < width() ? count : 0,
            tile.first.item + (reverse ? tile.rows - 1 - step : step),
            reverse ? -threads_per_column() : threads_per_column(), first_column_ + column};
  }

  // Returns a bit for each cell of the thread's walk that is present.
  __device__ __forceinline__ uint32_t stage(const Tile& tile) const {
    constexpr int kBatch = (kSteps + 1) / 2;
    const Running<Fold>& call = plan_.call;
    const Walk own = walk(tile);
    const Item* from = call.values.data + own.first_row * call.values.stride + own.column;
    const int64_t stride = own.row_step * call.values.stride;
    uint32_t present = ~0U;
    if (call.valid.exists()) {
#pragma unroll 8
      for (int j = 0; j < own.count; ++j) {
        present ^= call.valid[own.first_row + j * own.row_step] ? 0 : 1U << j;
      }
    }
#pragma unroll
    for (int first = 0; first < kSteps; first += kBatch) {
      Cell items[kBatch];
#pragma unroll
      for (int j = first; j < lesser(first + kBatch, kSteps); ++j, from += stride) {
        items[j - first] =
            j < own.count && (present >> j & 1) != 0
                ? Staged::load(from, call.decay_at(own.first_row + j * own.row_step, own.column))
                : Staged::skipped();
      }
#pragma unroll
      for (int j = first; j < lesser(first + kBatch, kSteps); ++j) {
        own.cells[j * threads_per_column()] = items[j - first];
      }
    }
    return present;
  }

  __device__ __forceinline__ void store(const Tile& tile, uint32_t present) const {
    const Walk own = walk(tile);
    Item* to = plan_.call.out + own.first_row * columns() + own.column;
    const int64_t stride = own.row_step * columns();
#pragma unroll
    for (int j = 0; j < kSteps; ++j, to += stride) {
      if (j < own.count) {
        *to = (present >> j & 1) != 0 ? Staged::item_of(own.cells[j * threads_per_column()]) : 0;
      }
    }
  }

  __device__ __forceinline__ void mark_starts(const Tile& tile, int64_t index) const {
    const Tiling& tiling = plan_.tiling;
    const bool reverse = plan_.call.reverse;
    if (threadIdx.x == kTileThreads - 1) {
      const int64_t open = tile.first.list + tile.ends;
      const int64_t tiles = !reverse ? ceil_div<int64_t>(tile.first.carried, tiling.length)
                            : open < tiling.lists.count ? tiling.tile_ending(open) - index
                                                        : 0;
      shared_.tiles_before = clamp<int64_t>(tiles, 0, turn_);
    }
    __syncwarp();
    for_each_segment(
        tiling, tile, [](int) { return 0; },
        [&, rows = tile.rows](int row) { return reverse ? rows - row : row; },
        [&, ends = tile.ends](int k, int begin, int end, int /*loaded*/) {
          if (k < ends && (begin != end || k == 0)) {
            atomicOr(&shared_.starts[end / kWarp], 1U << end % kWarp);
          }
        });
  }

  __device__ __forceinline__ void fold_stretches(bool tile_closes) const {
    const int lane = threadIdx.x % kWarp;
    const int warp = threadIdx.x / kWarp;
    const int column = (threadIdx.x << width_log2()) / kTileThreads;
    const unsigned first = (threadIdx.x & (threads_per_column() - 1)) * kSteps;
    Cell* const cells = cells_of(column) + first;
    const uint32_t* const words = &shared_.starts[first / kWarp];
    const uint32_t starts = __funnelshift_r(words[0], words[1], first) & ~(~0U << kSteps);
    const auto before = [&](State state, int j) {
      return (starts >> j & 1) != 0 ? Fold::identity() : state;
    };
    const auto add = [&](State state, int j) {
      return Fold::combine(before(state, j), Staged::state_of(cells[j]));
    };

    State open = Fold::identity();
#pragma unroll
    for (int j = 0; j < kSteps; ++j) {
      open = add(open, j);
    }
    const unsigned closing = __ballot_sync(kAllLanes, starts != 0);
    open = fold_back<Fold>(open, lesser(__clz(closing << (kWarp - 1 - lane)), lane));
    if (lane == kWarp - 1) {
      shared_.warp_states[warp] = open;
      shared_.warp_closes[warp] = closing != 0;
    }
    const State of_lanes = shuffle_up(open, 1);
    __syncthreads();

    const int warps_per_column = kTileWarps >> width_log2();
    State of_warps = Fold::identity();
    bool reaches_back = true;
#pragma unroll 1
    for (int other = warp - 1; reaches_back && other >= column * warps_per_column; --other) {
      of_warps = Fold::combine(shared_.warp_states[other], of_warps);
      reaches_back = !shared_.warp_closes[other];
    }
    if (warp + 1 == (column + 1) * warps_per_column && column < width()) {
      const State leaving =
          Fold::combine(closing == 0 ? of_warps : Fold::identity(), shared_.warp_states[warp]);
      const State carry = plan_.carries.exchange(turn_, turn_ - shared_.tiles_before,
                                                 first_column_ + column, leaving, tile_closes);
      if (lane == 0) {
        shared_.carries[column] = carry;
      }
    }
    __syncthreads();

    State state = lane == 0 ? Fold::identity() : of_lanes;
    if ((closing & ~(~0U << lane)) == 0) {
      state = Fold::combine(
          reaches_back ? Fold::combine(shared_.carries[column], of_warps) : of_warps, state);
    }
#pragma unroll
    for (int j = 0; j < kSteps; ++j) {
      const State next = add(state, j);
      cells[j] = Staged::holding(!kIsSum<Fold> && plan_.call.exclusive ? before(state, j) : next);
      state = next;
    }
  }

  const RunningPlan<Fold>& plan_;
  Shared& shared_;
  const unsigned turn_;  // the tile's place in the direction of the fold
  const int64_t first_column_;
};

template <class Fold, bool kOneColumn>
__global__ void __launch_bounds__(kTileThreads, resident_blocks(kOneColumn ? 5 : 4))
    running_kernel(const __grid_constant__ RunningPlan<Fold> plan) {
  __shared__ typename FoldedTile<Fold, kOneColumn>::Shared shared;
  FoldedTile<Fold, kOneColumn>(plan, shared).run();
}

}  // namespace

template <class Fold>
void running(const Running<Fold>& call) {
  using Carries = TileCarries<Fold>;
  const int width_log2 = std::bit_width<uint64_t>(lesser<int64_t>(call.columns, kTileWarps) - 1);
  const int64_t blocks_per_tile = ceil_div<int64_t>(call.columns, 1 << width_log2);
  // One step is kept for the start of a list that has no rows in the tile.
  const Tiling tiling =
      Tiling::of(call.lists, (kTileThreads >> width_log2) * kStretch<Fold> - 1, 1);
  const size_t bytes = tiling.tiles > 1 ? Carries::bytes(tiling.tiles, call.columns) : 0;
  const Scratch nodes(bytes);
  if (bytes > 0) {
    check(cudaMemsetAsync(nodes.as<void>(), 0, bytes, current_stream()));
  }
  const CutsAhead cuts(tiling);
  const RunningPlan<Fold> plan{
      call,       tiling,
      cuts.get(), {nodes.as<typename Carries::Node>(), tiling.tiles, call.columns},
      width_log2, static_cast<int>(blocks_per_tile)};
  launch_early_if(plan.cuts != nullptr,
                  call.columns == 1 ? running_kernel<Fold, true> : running_kernel<Fold, false>,
                  blocks_for(tiling.tiles * blocks_per_tile, 1), kTileThreads, plan);
}

#define TORCH_OPS_INSTANTIATE(Fold) template void running(const Running<Fold>&);
TORCH_OPS_FOR_EACH_FOLD(TORCH_OPS_INSTANTIATE)

}  // namespace torch_ops::cuda
