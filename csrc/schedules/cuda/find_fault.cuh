// The schedule of checks: the first fault, found without the host.
#pragma once

#include "schedules/cuda/device.cuh"
#include "schedules/cuda/schedules.h"

namespace torch_ops::cuda {

inline constexpr int kCheckThreads = 1024;
inline constexpr int kCheckedByOneBlock = 16 * kCheckThreads;
inline constexpr unsigned long long kNoFault = ~0ULL;

// The whole block takes part, and its first thread gets the lowest `candidate(i)` over `rows`.
template <class Candidate>
__device__ unsigned long long lowest_in_block(Range rows, int64_t step, Candidate candidate) {
  __shared__ unsigned long long lowest;
  if (threadIdx.x == 0) {
    lowest = kNoFault;
  }
  __syncthreads();
  unsigned long long mine = kNoFault;
#pragma unroll 4
  for (int64_t i = rows.begin + threadIdx.x; i < rows.end; i += step) {
    mine = lesser<unsigned long long>(mine, candidate(i));
  }
  if (mine != kNoFault) {
    atomicMin(&lowest, mine);
  }
  __syncthreads();
  return lowest;
}

template <class Check>
__device__ unsigned long long search_faults(const Check& check, Range rows, int64_t step) {
  return lowest_in_block(rows, step,
                         [&](int64_t i) { return check(i).kind != Fault::kNone ? i : kNoFault; });
}

template <class Check>
__device__ void report_fault(const Check& check, unsigned long long first, Fault* report) {
  if (threadIdx.x == 0) {
    *report = first == kNoFault ? Fault{} : check(static_cast<int64_t>(first));
  }
}

template <class Check>
__global__ void __launch_bounds__(kCheckThreads)
    search_faults_kernel(int64_t count, const __grid_constant__ Check check,
                         unsigned long long* firsts) {
  const auto first = search_faults(check, {int64_t{blockIdx.x} * kCheckThreads, count},
                                   int64_t{gridDim.x} * kCheckThreads);
  if (threadIdx.x == 0) {
    firsts[blockIdx.x] = first;
  }
}

// One block. It searches `count` rows, or as many `firsts` if search_faults_kernel has left them.
template <class Check>
__global__ void __launch_bounds__(kCheckThreads)
    report_fault_kernel(int64_t count, const unsigned long long* firsts,
                        const __grid_constant__ Check check, Fault* report) {
  const auto first = firsts == nullptr ? search_faults(check, {0, count}, kCheckThreads)
                                       : lowest_in_block({0, count}, kCheckThreads,
                                                         [&](int64_t i) { return firsts[i]; });
  report_fault(check, first, report);
}

template <class Check>
void find_fault(int64_t count, const Check& check, Fault* report) {
  if (count <= kCheckedByOneBlock) {
    return launch(report_fault_kernel<Check>, 1, kCheckThreads, count, nullptr, check, report);
  }
  const auto blocks = lesser<unsigned>(blocks_for(count, 4 * kCheckThreads), 8 * multiprocessors());
  const Scratch scratch(blocks * sizeof(kNoFault));
  auto* const firsts = scratch.as<unsigned long long>();
  launch(search_faults_kernel<Check>, blocks, kCheckThreads, count, check, firsts);
  launch(report_fault_kernel<Check>, 1, kCheckThreads, blocks, firsts, check, report);
}

}  // namespace torch_ops::cuda
