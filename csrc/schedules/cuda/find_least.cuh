// The schedule of searches: the least of a number per row, found without the host.
#pragma once

#include "schedules/cuda/device.cuh"
#include "schedules/cuda/schedules.h"

namespace torch_ops::cuda {

inline constexpr int kSearchThreads = 1024;
inline constexpr int kSearchedByOneBlock = 16 * kSearchThreads;

// The whole block takes part, and gets the least `candidate(i)` over `rows`.
template <class Candidate>
__device__ uint64_t least_in_block(Range rows, int64_t step, const Candidate& candidate) {
  __shared__ unsigned long long least;
  if (threadIdx.x == 0) {
    least = kNoCandidate;
  }
  __syncthreads();
  uint64_t mine = kNoCandidate;
#pragma unroll 4
  for (int64_t i = rows.begin + threadIdx.x; i < rows.end; i += step) {
    mine = lesser(mine, candidate(i));
  }
  if (__any_sync(kAllLanes, mine != kNoCandidate)) {
    for (int distance = kWarp / 2; distance > 0; distance /= 2) {
      mine = lesser(mine, shuffle_down(mine, distance));
    }
    if (threadIdx.x % kWarp == 0) {
      atomicMin(&least, mine);
    }
  }
  __syncthreads();
  return least;
}

template <class Search>
__global__ void __launch_bounds__(kSearchThreads)
    search_rows_kernel(int64_t count, const __grid_constant__ Search search, uint64_t* of_blocks) {
  const uint64_t least = least_in_block({int64_t{blockIdx.x} * kSearchThreads, count},
                                        int64_t{gridDim.x} * kSearchThreads, search);
  if (threadIdx.x == 0) {
    of_blocks[blockIdx.x] = least;
  }
}

// One block. It searches `count` rows, or as many `of_blocks` if search_rows_kernel has left them.
template <class Search>
__global__ void __launch_bounds__(kSearchThreads)
    finish_search_kernel(int64_t count, const uint64_t* of_blocks,
                         const __grid_constant__ Search search) {
  const uint64_t least =
      of_blocks == nullptr
          ? least_in_block({0, count}, kSearchThreads, search)
          : least_in_block({0, count}, kSearchThreads, [&](int64_t i) { return of_blocks[i]; });
  if (threadIdx.x == 0) {
    search.finish(least);
  }
}

template <class Search>
void find_least(int64_t count, const Search& search) {
  if (count <= kSearchedByOneBlock) {
    return launch(finish_search_kernel<Search>, 1, kSearchThreads, count, nullptr, search);
  }
  const auto blocks =
      lesser<unsigned>(blocks_for(count, 4 * kSearchThreads), 8 * multiprocessors());
  const Scratch scratch(blocks * sizeof(uint64_t));
  auto* const of_blocks = scratch.as<uint64_t>();
  launch(search_rows_kernel<Search>, blocks, kSearchThreads, count, search, of_blocks);
  launch(finish_search_kernel<Search>, 1, kSearchThreads, blocks, of_blocks, search);
}

}  // namespace torch_ops::cuda
