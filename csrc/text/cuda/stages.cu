#include "schedules/cuda/for_each.cuh"
#include "text/tokenize/stages.h"

namespace torch_ops::cuda {

using namespace text;

namespace {

constexpr int kCuttingThreads = 2 * kWarp;
constexpr int kMarksPerLoad = 16;
constexpr int kMostQueued = 2048;

// `visit(place, size_class)` for this thread's share of the pieces of a tile, the longest being in
// class 0.
template <class Visit>
__device__ __forceinline__ void for_each_uncut(const uint8_t* marks, int count,
                                               const Visit& visit) {
  for (int first = threadIdx.x * kMarksPerLoad; first < count;
       first += kCuttingThreads * kMarksPerLoad) {
    const auto words = bit_cast<Words<2>>(__ldcg(reinterpret_cast<const uint4*>(marks + first)));
#pragma unroll
    for (int w = 0; w < 2; ++w) {
      const uint64_t flags = nonzero_bytes(words.at[w] & ~kEachByte) << 7;
      for (uint32_t uncut = flags_to_mask(flags, flags >> 32); uncut != 0; uncut &= uncut - 1) {
        const int k = lowest_one(uncut);
        const auto mark = static_cast<int>(words.at[w] >> 8 * k & 0xff);
        visit(first + 8 * w + k, kWarp - 1 - lesser(mark < 16 ? mark : 12 + mark / 4, kWarp - 1));
      }
    }
  }
}

// A warp takes as long as its longest piece, so a block first sorts those of its tile by size. Any
// that the queue cannot hold keep their marks, and are found again.
template <class Rule>
__global__ void __launch_bounds__(kCuttingThreads, 16)
    cut_marked_kernel(int tile, const __grid_constant__ Rule rule) {
  __shared__ int places[kWarp];
  __shared__ uint16_t queue[kMostQueued];
  const int64_t first = int64_t{blockIdx.x} * tile;
  const auto count = static_cast<int>(lesser<int64_t>(rule.work.size - first, tile));
  const int lane = threadIdx.x % kWarp;
  for (int total = kMostQueued + 1; total > kMostQueued;) {
    if (threadIdx.x < kWarp) {
      places[lane] = 0;
    }
    __syncthreads();
    for_each_uncut(rule.work.marks + first, count,
                   [&](int /*place*/, int size_class) { atomicAdd(&places[size_class], 1); });
    __syncthreads();
    const int own = places[lane];
    const int up_to_own = sum_back(own, lane);
    total = shuffle(up_to_own, kWarp - 1);
    __syncthreads();
    if (threadIdx.x < kWarp) {
      places[lane] = up_to_own - own;
    }
    __syncthreads();
    for_each_uncut(rule.work.marks + first, count, [&](int place, int size_class) {
      if (const int at = atomicAdd(&places[size_class], 1); at < kMostQueued) {
        queue[at] = place;
      }
    });
    __syncthreads();
    for (int at = threadIdx.x; at < lesser(total, kMostQueued); at += kCuttingThreads) {
      rule(first + queue[at]);
    }
  }
}

}  // namespace

template <Algorithm kAlgorithm>
void cut_marked_pieces(const CutMarkedPiece<kAlgorithm>& rule) {
  constexpr int kWantedBlocks = 4096;
  constexpr int kShortestTile = 256;
  // The time of BPE varies most with a piece's size, so it gains from sorting more of them.
  constexpr int kLongestTile = kAlgorithm == Algorithm::kBpe ? 8192 : 4096;
  const auto tile = static_cast<int>(
      clamp<int64_t>(rule.work.size / kWantedBlocks & -kShortestTile, kShortestTile, kLongestTile));
  launch(cut_marked_kernel<CutMarkedPiece<kAlgorithm>>, blocks_for(rule.work.size, tile),
         kCuttingThreads, tile, rule);
}

template void for_each(int64_t, const NormalizeGaps&);
template void for_each(int64_t, const MarkPieces&);
template void cut_marked_pieces(const CutMarkedPiece<Algorithm::kWordPiece>&);
template void cut_marked_pieces(const CutMarkedPiece<Algorithm::kBpe>&);
template void cut_marked_pieces(const CutMarkedPiece<Algorithm::kUnigram>&);
template void for_each(int64_t, const CountMarkedTokens&);

}  // namespace torch_ops::cuda
