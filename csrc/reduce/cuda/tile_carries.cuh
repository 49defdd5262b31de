// Passes the state of a list on from tile to tile within one launch, in a fixed order of steps.
//
// The usual look-back takes whichever prefix happens to be ready, so its rounding varies. Here
// tiles form a tree with 32 children to a node. A node holds what the list that is open at its end
// has within it, and is written by its last tile. A tile combines the earlier siblings of its
// ancestors, as far back as its list goes, and so waits only for tiles that started before it.
#pragma once

#include "core/atomics.h"
#include "schedules/cuda/device.cuh"

namespace torch_ops::cuda {

// As `sum_back`, for any fold. If `kFalling`, the lower lanes hold the later states.
template <class Fold, bool kFalling = false, class State>
__device__ __forceinline__ State fold_back(State state, int reach) {
#pragma unroll
  for (int distance = 1; distance < kWarp; distance *= 2) {
    const State lower = shuffle_up(state, distance);
    if (distance <= reach) {
      state = kFalling ? Fold::combine(state, lower) : Fold::combine(lower, state);
    }
  }
  return state;
}

// The nodes must start as zeros.
template <class Fold>
struct TileCarries {
  using State = typename Fold::State;

  // Each 32 bits of the state are stored with their own flag, so none needs a fence.
  struct Node {
    static constexpr uint64_t kWritten = uint64_t{1} << 32;
    static constexpr int kParts = sizeof(State) / 4;

    struct Bits {
      uint32_t at[kParts];
    };

    uint64_t parts[kParts];

    __device__ __forceinline__ void publish(State state) volatile {
      const auto bits = bit_cast<Bits>(state);
#pragma unroll
      for (int part = 0; part < kParts; ++part) {
        parts[part] = kWritten | bits.at[part];
      }
    }

    __device__ __forceinline__ State await() const {
      Bits bits;
      uint64_t flags;
      do {
        flags = kWritten;
#pragma unroll
        for (int part = 0; part < kParts; ++part) {
          const uint64_t seen = atomic_load(&parts[part]);
          bits.at[part] = static_cast<uint32_t>(seen);
          flags &= seen;
        }
      } while (flags == 0);
      return bit_cast<State>(bits);
    }
  };

  Node* nodes;  // [level and place, column]; null where there is a single tile
  int64_t tiles;
  int64_t columns;

  static size_t bytes(int64_t tiles, int64_t columns) {
    return (tiles + tiles / (kWarp - 1)) * columns * sizeof(Node);
  }

  // A whole warp takes part, and gets the state of the list that enters `tile` from `first_tile`.
  // `leaving` is the tile's part of the list that leaves it, which is the same one unless `closes`.
  __device__ __forceinline__ State exchange(unsigned tile, unsigned first_tile, int64_t column,
                                            State leaving, bool closes) const {
    const unsigned lane = threadIdx.x % kWarp;
    Node* level = nodes + column;
    State carry = Fold::identity();
    bool ends_node = tile + 1 < tiles;  // the last tile has no reader
    for (int64_t count = tiles; ends_node || first_tile < tile;
         level += count * columns, count /= kWarp, tile /= kWarp, first_tile /= kWarp) {
      if (ends_node && lane == 0) {
        level[tile * columns].publish(closes ? leaving : Fold::combine(carry, leaving));
      }
      ends_node &= tile % kWarp == kWarp - 1;
      const bool has_sibling = lane < lesser(tile % kWarp, tile - first_tile);
      const State sibling =
          has_sibling ? level[(tile - 1 - lane) * columns].await() : Fold::identity();
      carry = Fold::combine(shuffle(fold_back<Fold, true>(sibling, lane), kWarp - 1), carry);
    }
    return carry;
  }
};

}  // namespace torch_ops::cuda
