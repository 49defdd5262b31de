#include "pool/gradient_rules.h"
#include "schedules/cuda/find_fault.cuh"
#include "schedules/cuda/for_each.cuh"
#include "schedules/cuda/scan.cuh"

namespace torch_ops::cuda {
namespace {

// A block keeps its place until its longest bag is done, so blocks are small.
constexpr int kThreads = 128;

// A short bag is three dependent loads, which only other warps can hide.
template <class Rule>
constexpr int kResidentBlocks = 1;
template <class Lane>
constexpr int kResidentBlocks<PoolPass<float, Lane, false>> = 2 * resident_blocks(5);

// The first two of those loads are shorter from the L2 cache. Where a later block's ids lie is a
// guess, which is good for the many short bags that gain.
template <class Rule>
__device__ __forceinline__ void prefetch_bags(const Rule& rule) {
  constexpr unsigned kAhead = 4096;  // blocks
  constexpr unsigned kAtOnce = 8;
  constexpr float kMostBytes = 1 << 15;
  if constexpr (requires { rule.is_last(); }) {
    if (threadIdx.x == 0 && blockIdx.x % kAtOnce == 0 && rule.is_last()) {
      const auto prefetch_share = [](IndexView entries, int64_t count) {
        const int64_t size = greater<int64_t>(count - 1, 0) * entries.step;
        const float per_block = static_cast<float>(size) / gridDim.x;
        const auto first = static_cast<int64_t>(per_block * (blockIdx.x + kAhead));
        const Range bytes = Range::within(
            first, first + static_cast<int>(lesser(per_block * kAtOnce + 32, kMostBytes)), size);
        prefetch_stretch(static_cast<const char*>(entries.data) + bytes.begin, bytes.size());
      };
      prefetch_share(rule.job.bags.offsets, rule.job.bags.count);
      prefetch_share(rule.job.ids.index, rule.job.bags.items);
    }
  }
}

template <class Rule>
struct BlockEnds {
  unsigned of[Several<Rule>::kMost];
};

template <class Rule>
__global__ void __launch_bounds__(kThreads)
    several_kernel(const __grid_constant__ Several<Rule> several,
                   const __grid_constant__ BlockEnds<Rule> ends) {
  static_assert(sizeof(several) + sizeof(ends) <= 4096);
  int which = 0;
  unsigned first_block = 0;
  while (blockIdx.x >= ends.of[which]) {
    first_block = ends.of[which++];
  }
  const int64_t thread = int64_t{blockIdx.x - first_block} * kThreads + threadIdx.x;
  if (thread < several.threads[which]) {
    several.rules[which](thread);
  }
}

// With its fields at known addresses, a single rule needs fewer instructions and registers.
template <class Rule>
__global__ void __launch_bounds__(kThreads, kResidentBlocks<Rule>)
    single_kernel(int64_t threads, const __grid_constant__ Rule rule) {
  prefetch_bags(rule);
  const int64_t thread = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (thread < threads) {
    rule(thread);
  }
}

}  // namespace

template <class Rule>
void for_each_of(const Several<Rule>& several) {
  BlockEnds<Rule> ends{};
  int64_t blocks = 0;
  for (int which = 0; which < several.count; ++which) {
    ends.of[which] = blocks += ceil_div<int64_t>(several.threads[which], kThreads);
  }
  if (several.count == 1) {
    launch(single_kernel<Rule>, blocks_for(blocks, 1), kThreads, several.threads[0],
           several.rules[0]);
  } else {
    launch(several_kernel<Rule>, blocks_for(blocks, 1), kThreads, several, ends);
  }
}

template void for_each_of(const Several<SurveyBags>&);
template void find_fault(int64_t, const CheckIds&, Fault*);
template void for_each(int64_t, const SlotKeys<int32_t>&);
template void for_each(int64_t, const SlotKeys<int64_t>&);
template void scan(int64_t, const StartsRun&, const ScanOutput&);
template void for_each(int64_t, const WriteRuns&);

#define TORCH_OPS_INSTANTIATE_LANE(T, Lane)                            \
  template void for_each_of(const Several<PoolPass<T, Lane, false>>&); \
  template void for_each_of(const Several<PoolPass<T, Lane, true>>&);  \
  template void for_each(int64_t, const DotRows<T, Lane>&);
#define TORCH_OPS_INSTANTIATE(T) \
  TORCH_OPS_INSTANTIATE_LANE(T, ColumnLane) TORCH_OPS_INSTANTIATE_LANE(T, WordLane<T>)
TORCH_OPS_FOR_EACH_TABLE_TYPE(TORCH_OPS_INSTANTIATE)

}  // namespace torch_ops::cuda
