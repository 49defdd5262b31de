// The main pass of the segmented reduce for one column of truths.
//
// Truths are so small that a step for each would take longer than reading them. So a block packs
// its tile into bits with a running count, and a list's count is the difference at its two ends.
#pragma once

#include "schedules/cuda/reduce_staging.cuh"

namespace torch_ops::cuda {

template <class Functor>
concept CountsTruths = requires { InTile<Functor>::kCounted; };

// How many of a tile's valid items before any row have the truth that is counted.
struct RunningCounts {
  static constexpr int kChunkRows = 16;
  static constexpr int kChunksPerThread = 7;  // odd, so that lanes meet different banks
  static constexpr int kChunks = kTileThreads * kChunksPerThread;
  static constexpr int kBytes = kChunks * kChunkRows;

  // Items, and any mask in the second half. A copy's skew moves each on by up to a chunk.
  alignas(16) char staged[kBytes + kChunkRows];
  uint32_t chunks[kChunks];  // a bit for each counted row, below the count of all earlier chunks
  int warp_counts[kTileWarps];

  static Tiling tiling(const ReduceInput& in) {
    const int row_bytes = in.valid.exists() ? 2 : 1;
    return Tiling::of(in.lists, kBytes / row_bytes - kChunkRows, sizeof(int64_t) / row_bytes);
  }

  // The whole block takes part, and it ends with a barrier. What lies beyond the tile's rows is
  // counted too, but `before` never gets that far.
  template <class Item, bool kCounted>
  __device__ __forceinline__ void build(const ReducePlan& plan, const Tile& tile,
                                        const int64_t index) {
    char* const mask = staged + kBytes / 2;
    const int items_skew = stage_items<Item>(staged, plan, tile, 0, 1);
    const int mask_skew = plan.in.valid.exists() ? stage_mask(mask, plan.in.valid, tile) : 0;
    plan.prefetch_after(index);
    wait_for_copies();
    __syncthreads();

    const int first = threadIdx.x * kChunksPerThread;
    uint32_t bits[kChunksPerThread] = {};
    if (first * kChunkRows < tile.rows) {
      for_each_chunk(staged, first, items_skew,
                     [&](int i, uint32_t trues) { bits[i] = kCounted ? trues : trues ^ 0xffff; });
      if (plan.in.valid.exists()) {
        for_each_chunk(mask, first, mask_skew, [&](int i, uint32_t valid) { bits[i] &= valid; });
      }
    }
    int count = 0;
#pragma unroll
    for (const uint32_t chunk : bits) {
      count += __popc(chunk);
    }
    count = sum_of_earlier_threads(count, warp_counts);
#pragma unroll
    for (int i = 0; i < kChunksPerThread; ++i) {
      chunks[first + i] = count << kChunkRows | bits[i];
      count += __popc(bits[i]);
    }
    __syncthreads();
  }

  __device__ __forceinline__ int before(unsigned row) const {
    const uint32_t chunk = chunks[row / kChunkRows];
    return (chunk >> kChunkRows) + __popc(chunk & ~(~0U << row % kChunkRows));
  }

 private:
  // A bit for each byte.
  static __device__ __forceinline__ uint32_t nonzero_bits(uint4 bytes) {
    uint32_t bits = 0;
#pragma unroll
    for (const uint32_t four : {bytes.w, bytes.z, bytes.y, bytes.x}) {
      const uint32_t tops = (((four & 0x7f7f7f7f) + 0x7f7f7f7f) | four) & 0x80808080;
      bits = __funnelshift_l(tops * 0x00204081, bits, 4);
    }
    return bits;
  }

  // Calls `body(i, bits)` for a thread's chunks of a copy that starts `skew` bytes into `aligned`.
  template <class Body>
  static __device__ __forceinline__ void for_each_chunk(const char* aligned, int first, int skew,
                                                        Body&& body) {
    const uint4* const words = reinterpret_cast<const uint4*>(aligned) + first;
    uint32_t low = nonzero_bits(words[0]);
#pragma unroll
    for (int i = 0; i < kChunksPerThread; ++i) {
      const uint32_t high = nonzero_bits(words[i + 1]);
      body(i, (high << kChunkRows | low) >> skew & 0xffff);
      low = high;
    }
  }
};

template <class Functor, class Item>
__global__ void __launch_bounds__(kTileThreads, resident_blocks(6))
    count_tiles_kernel(const __grid_constant__ ReducePlan plan,
                       const __grid_constant__ ReduceOutput out) {
  using State = typename Functor::State;
  __shared__ Tile located;
  __shared__ RunningCounts counts;
  const Tile tile = begin_tile(plan.tiling, plan.cuts, blockIdx.x, located);
  counts.build<Item, InTile<Functor>::kCounted>(plan, tile, blockIdx.x);
  const int first_whole = tile.first.carried == 0 ? 0 : 1;
  for_each_segment(
      plan.tiling, tile, [](int) { return 0; }, [&](int row) { return counts.before(row); },
      [&](int segment, int begin, int end, int /*loaded*/) {
        const State count = static_cast<uint32_t>(end - begin);
        if (segment >= first_whole && segment < tile.ends) {
          Functor::finish(count, out, tile.first.list + segment);
        } else if (plan.spanning != nullptr) {
          (segment == tile.ends ? plan.tails_of<State>(0)[blockIdx.x]
                                : plan.head<State>(blockIdx.x, 0)) = count;
        }
      });
  plan.note_spanning(tile, blockIdx.x);
}

}  // namespace torch_ops::cuda
