// The schedule of checks: the first fault, found without the host.
#pragma once

#include "common/cuda/device.cuh"
#include "common/cuda/schedules.h"

namespace torch_ops::cuda {

inline constexpr int kCheckThreads = 1024;
inline constexpr int kCheckedByOneBlock = 16 * kCheckThreads;
inline constexpr unsigned long long kNoFault = ~0ULL;

// Lowers `*first` to the first fault that this thread of the grid meets.
template <class Check>
__device__ void search_faults(int64_t count, const Check& check, unsigned long long* first) {
  unsigned long long mine = kNoFault;
#pragma unroll 4
  for (int64_t i = int64_t{blockIdx.x} * kCheckThreads + threadIdx.x; i < count;
       i += int64_t{gridDim.x} * kCheckThreads) {
    mine = check(i).kind != Fault::kNone ? lesser<unsigned long long>(mine, i) : mine;
  }
  if (mine != kNoFault && mine < *static_cast<volatile unsigned long long*>(first)) {
    atomicMin(first, mine);
  }
}

template <class Check>
__global__ void __launch_bounds__(kCheckThreads)
    search_faults_kernel(int64_t count, Check check, Fault* report) {
  search_faults(count, check, reinterpret_cast<unsigned long long*>(&report->index));
}

// One block. It searches by itself, or describes what search_faults_kernel left in the report.
template <class Check>
__global__ void __launch_bounds__(kCheckThreads)
    report_fault_kernel(int64_t count, bool searched, Check check, Fault* report) {
  __shared__ unsigned long long first;
  if (threadIdx.x == 0) {
    first = searched ? report->index : kNoFault;
  }
  __syncthreads();
  search_faults(searched ? 0 : count, check, &first);
  __syncthreads();
  if (threadIdx.x == 0) {
    *report = first == kNoFault ? Fault{} : check(static_cast<int64_t>(first));
  }
}

template <class Check>
void find_fault(int64_t count, const Check& check, Fault* report) {
  const bool large = count > kCheckedByOneBlock;
  if (large) {
    cuda::check(cudaMemsetAsync(&report->index, 0xff, sizeof(report->index), current_stream()));
    const auto blocks =
        lesser<unsigned>(blocks_for(count, 4 * kCheckThreads), 8 * multiprocessors());
    launch(search_faults_kernel<Check>, blocks, kCheckThreads, count, check, report);
  }
  launch(report_fault_kernel<Check>, 1, kCheckThreads, count, large, check, report);
}

}  // namespace torch_ops::cuda
