// Runs a counter with a lane for each string. A warp takes as long as its longest string, so a
// block first deals its strings out by length.
#pragma once

#include "schedules/cuda/device.cuh"
#include "text/parts.h"

namespace torch_ops::cuda {

inline constexpr int kCountingThreads = 256;

template <class Rule>
__global__ void __launch_bounds__(kCountingThreads)
    count_strings_kernel(const __grid_constant__ Rule rule) {
  constexpr int kBytesPerClass = 2 * text::kChunkBytes / kWarp;
  __shared__ int class_sizes[kWarp];
  __shared__ uint8_t dealt[kCountingThreads];
  const StringsView& strings = rule.chunks.strings;
  const int64_t first = int64_t{blockIdx.x} * kCountingThreads;
  const int lane = threadIdx.x % kWarp;
  const int64_t length = strings[lesser(first + threadIdx.x, strings.count - 1)].size();
  if (threadIdx.x < kWarp) {
    class_sizes[lane] = 0;
  }
  if (__syncthreads_or(length > text::kBlockBytes)) {
    const int own_class = lesser<uint64_t>(length / kBytesPerClass, kWarp - 1);
    const int place = atomicAdd(&class_sizes[own_class], 1);
    __syncthreads();
    const int size = class_sizes[lane];
    dealt[shuffle(sum_back(size, lane) - size, own_class) + place] = threadIdx.x;
    __syncthreads();
  } else {
    dealt[threadIdx.x] = threadIdx.x;
  }
  if (const int64_t row = first + dealt[threadIdx.x]; row < strings.count) {
    rule(row);
  }
}

template <class Counter, class T>
void for_each_part(int64_t count, const text::CountStrings<Counter, T>& rule) {
  launch(count_strings_kernel<text::CountStrings<Counter, T>>, blocks_for(count, kCountingThreads),
         kCountingThreads, rule);
}

}  // namespace torch_ops::cuda
