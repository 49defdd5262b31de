// The schedule of checks: a search for the first row with a fault.
#pragma once

#include "schedules/cuda/find_least.cuh"

namespace torch_ops::cuda {

template <class Check>
struct FirstFault {
  Check check;
  Fault* report;

  __device__ uint64_t operator()(int64_t i) const {
    return check(i).kind != Fault::kNone ? i : kNoCandidate;
  }
  __device__ void finish(uint64_t first) const {
    *report = first == kNoCandidate ? Fault{} : check(static_cast<int64_t>(first));
  }
};

template <class Check>
void find_fault(int64_t count, const Check& check, Fault* report) {
  find_least(count, FirstFault<Check>{check, report});
}

}  // namespace torch_ops::cuda
