// Passes the sum of a list on from tile to tile within one launch, in a fixed order of additions.
//
// The usual look-back takes whichever prefix happens to be ready, so its rounding varies. Here
// tiles form a tree with 32 children to a node. A node holds what the list that is open at its end
// has within it, and is written by its last tile. A tile adds the earlier siblings of its
// ancestors, as far back as its list goes, and so waits only for tiles that started before it.
#pragma once

#include "core/atomics.h"
#include "schedules/cuda/device.cuh"

namespace torch_ops::cuda {

// Sum has 64 bits. The nodes must start as zeros.
template <class Sum>
struct TileCarries {
  // Each half of the sum is stored with its own flag, so neither needs a fence.
  struct Node {
    static constexpr uint64_t kWritten = uint64_t{1} << 32;
    uint64_t halves[2];

    __device__ __forceinline__ void publish(Sum sum) volatile {
      const auto bits = bit_cast<uint64_t>(sum);
      halves[0] = kWritten | static_cast<uint32_t>(bits);
      halves[1] = kWritten | bits >> 32;
    }

    __device__ __forceinline__ Sum await() const {
      uint64_t low;
      uint64_t high;
      do {
        low = atomic_load(&halves[0]);
        high = atomic_load(&halves[1]);
      } while ((low & high & kWritten) == 0);
      return bit_cast<Sum>(high << 32 | static_cast<uint32_t>(low));
    }
  };

  Node* nodes;  // [level and place, column]; null where there is a single tile
  int64_t tiles;
  int64_t columns;

  static size_t bytes(int64_t tiles, int64_t columns) {
    return (tiles + tiles / (kWarp - 1)) * columns * sizeof(Node);
  }

  // A whole warp takes part, and gets the sum of the list that enters `tile` from `first_tile`.
  // `leaving` is the tile's part of the list that leaves it, which is the same one unless `closes`.
  __device__ __forceinline__ Sum exchange(unsigned tile, unsigned first_tile, int64_t column,
                                          Sum leaving, bool closes) const {
    const unsigned lane = threadIdx.x % kWarp;
    Node* level = nodes + column;
    Sum carry = 0;
    bool ends_node = tile + 1 < tiles;  // the last tile has no reader
    for (int64_t count = tiles; ends_node || first_tile < tile;
         level += count * columns, count /= kWarp, tile /= kWarp, first_tile /= kWarp) {
      if (ends_node && lane == 0) {
        level[tile * columns].publish(closes ? leaving : leaving + carry);
      }
      ends_node &= tile % kWarp == kWarp - 1;
      const bool has_sibling = lane < lesser(tile % kWarp, tile - first_tile);
      const Sum sibling = has_sibling ? level[(tile - 1 - lane) * columns].await() : 0;
      carry += shuffle(sum_back(sibling, lane), kWarp - 1);
    }
    return carry;
  }
};

}  // namespace torch_ops::cuda
