// The schedule of RunningSums. With few columns a warp takes each chunk, so that its lanes read
// neighbouring rows.
#include "reduce/running_sums.h"
#include "schedules/cuda/for_each.cuh"

namespace torch_ops::cuda {
namespace {

constexpr int kThreads = 256;
constexpr int kChunksPerWarp = 4;  // whose loads overlap
constexpr int64_t kFewestColumnsForThreads = 8;

template <class Item, class Sum>
__global__ void __launch_bounds__(kThreads)
    sum_chunks_kernel(const __grid_constant__ RunningSums<Item, Sum> pass) {
  static_assert(RunningSums<Item, Sum>::kChunk == kWarp);
  const int lane = threadIdx.x % kWarp;
  const int64_t first = (int64_t{blockIdx.x} * kThreads + threadIdx.x) / kWarp * kChunksPerWarp;
  const int64_t last_step = pass.lists.items - 1;
  const Range visible = pass.lists.visible();
#pragma unroll 1
  for (int64_t column = 0; column < pass.columns; ++column) {
    typename RunningSums<Item, Sum>::Step steps[kChunksPerWarp];
    Item items[kChunksPerWarp];
    uint8_t starts[kChunksPerWarp];
    Sum carries[kChunksPerWarp];
#pragma unroll
    for (int j = 0; j < kChunksPerWarp; ++j) {
      const int64_t at = lesser((first + j) * kWarp + lane, last_step);
      steps[j] = pass.step(at, visible);
      items[j] = pass.in(steps[j].row, column);
      starts[j] = pass.starts[at];
      carries[j] = pass.carry(at / kWarp, column);
    }
#pragma unroll
    for (int j = 0; j < kChunksPerWarp; ++j) {
      const int64_t at = (first + j) * kWarp + lane;
      const unsigned starts_so_far = __ballot_sync(kAllLanes, starts[j] != 0) << (kWarp - 1 - lane);
      Sum sum = sum_back<Sum>(steps[j].present ? items[j] : 0, lesser(__clz(starts_so_far), lane));
      sum += starts_so_far == 0 ? carries[j] : 0;
      if (pass.tails == nullptr && at <= last_step) {
        pass.out[steps[j].row * pass.columns + column] =
            steps[j].present ? static_cast<Item>(sum) : 0;
      } else if (at == last_step || (at < last_step && lane == kWarp - 1)) {
        pass.end_chunk(first + j, column, sum, starts_so_far != 0);
      }
    }
  }
}

}  // namespace

template <class Item, class Sum>
void sum_chunks(const RunningSums<Item, Sum>& pass) {
  if (pass.columns >= kFewestColumnsForThreads) {
    return for_each(pass.chunks() * pass.columns, pass);
  }
  launch(sum_chunks_kernel<Item, Sum>, blocks_for(pass.chunks(), kThreads / kWarp * kChunksPerWarp),
         kThreads, pass);
}

template void for_each_cell(int64_t, int64_t, const MarkStarts&);
template void sum_chunks(const RunningSums<float, double>&);
template void sum_chunks(const RunningSums<double, double>&);
template void sum_chunks(const RunningSums<uint64_t, uint64_t>&);

}  // namespace torch_ops::cuda
