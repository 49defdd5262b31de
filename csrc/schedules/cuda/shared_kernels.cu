#include <algorithm>
#include <array>
#include <atomic>

#include "schedules/cuda/find_fault.cuh"
#include "schedules/cuda/tiles.cuh"

namespace torch_ops::cuda {
namespace {

// Small blocks: the search is bound by latency, so it should spread over every multiprocessor.
constexpr int kCutThreads = 64;

__global__ void find_cuts_kernel(Tiling tiling, Cut* cuts) {
  admit_next_kernel();
  const int64_t tile = int64_t{blockIdx.x} * kCutThreads + threadIdx.x;
  if (tile <= tiling.tiles) {
    cuts[tile] = tiling.cut(tile);
  }
}

struct BoundsChecks {
  BoundsCheck at[BoundsCheck::kPerLaunch];
};

__global__ void __launch_bounds__(kSearchThreads)
    check_bounds_kernel(const __grid_constant__ BoundsChecks checks) {
  const BoundsCheck check = checks.at[blockIdx.x];
  const auto search = [&]<class Check>(const Check& rule) {
    return least_in_block(check.rows, kSearchThreads, FirstFault<Check>{rule});
  };
  const uint64_t first = check.as_offsets
                             ? search(CheckOffsets{check.bounds.starts, check.bounds.limit})
                             : search(check.bounds);
  if (threadIdx.x == 0) {
    FirstFault<BoundsCheck>{check, check.report}.finish(first);
  }
}

}  // namespace

// By the code that was loaded: a new GPU may be running what was compiled for an old one.
bool can_launch_early() {
  static std::array<std::atomic<int>, 128> versions;  // by device; 0 until asked
  int device = 0;
  check(cudaGetDevice(&device));
  std::atomic<int>& version = versions.at(device);
  if (version == 0) {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, find_cuts_kernel));
    version = attributes.ptxVersion;
  }
  return version >= 90;
}

void find_faults(std::span<const BoundsCheck> checks) {
  BoundsChecks batch{};
  std::copy(checks.begin(), checks.end(), batch.at);
  launch(check_bounds_kernel, checks.size(), kSearchThreads, batch);
}

void find_cuts(const Tiling& tiling, Cut* cuts) {
  launch(find_cuts_kernel, blocks_for(tiling.tiles + 1, kCutThreads), kCutThreads, tiling, cuts);
}

template void find_fault(int64_t, const CheckOffsets&, Fault*);
template void find_fault(int64_t, const CheckRanges&, Fault*);
template void find_fault(int64_t, const CheckIndex&, Fault*);

}  // namespace torch_ops::cuda
