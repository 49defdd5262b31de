// A block fills the bins of one part in shared memory, in as many copies as fit.
#include <type_traits>

#include "reduce/binning.h"
#include "schedules/cuda/device.cuh"
#include "schedules/cuda/for_each.cuh"

namespace torch_ops::cuda {
namespace {

constexpr int kWarps = 4;  // that have copies of their own
template <bool kWeighted>
constexpr int kBlockThreads = (kWeighted ? 1 : 2) * kWarps * kWarp;
constexpr int kItemsInFlight = 8;

template <bool kWeighted>
using Total = std::conditional_t<kWeighted, double, unsigned>;

// A float compares with this as it does with the edge itself.
template <class Value>
__device__ __forceinline__ Value edge_for(double edge, bool is_last) {
  if constexpr (std::is_same_v<Value, float>) {
    return is_last ? __double2float_rd(edge) : __double2float_ru(edge);
  } else {
    return edge;
  }
}

// The whole block takes part, and must synchronize before it reads them. Exact edges might not fit
// into shared memory beside the totals, and stay where they are.
template <class Value, class Weight>
__device__ __forceinline__ auto stage_edges(const Binning<Value, Weight>& in, void* shared) {
  if constexpr (std::is_integral_v<Value>) {
    return in.edges;
  } else {
    auto* const edges = static_cast<Value*>(shared);
    for (int at = threadIdx.x; at <= in.bins; at += blockDim.x) {
      edges[at] = edge_for<Value>(in.edges[at], at == in.bins);
    }
    return edges;
  }
}

// A weighted copy belongs to one warp, whose lanes take turns in a fixed order. Counts are exact in
// any order, so their copies only keep the lanes of a warp apart.
template <bool kWeighted>
__device__ __forceinline__ void add_to_bin(Total<kWeighted>* totals, int copies, int bin,
                                           double weight) {
  const int lane = threadIdx.x % kWarp;
  if constexpr (kWeighted) {
    const int own = copies / kWarps;
    double* const total = totals + bin * copies + threadIdx.x / kWarp * own + (lane & (own - 1));
    const int turn = bin >= 0 ? lane & -own : -1;
    for (int first = 0; first < kWarp; first += own) {
      if (first == turn) {
        *total += weight;
      }
      __syncwarp();
    }
  } else if (bin >= 0) {
    atomicAdd(totals + bin * copies + (lane & (copies - 1)), 1U);
  }
}

template <bool kWeighted, class Value, class Weight>
__global__ void __launch_bounds__(kBlockThreads<kWeighted>)
    fill_bins_kernel(const __grid_constant__ Binning<Value, Weight> in, int copies) {
  constexpr int kThreads = kBlockThreads<kWeighted>;
  extern __shared__ double shared[];
  auto* const totals = reinterpret_cast<Total<kWeighted>*>(shared);  // [bins, copies]
  for (int at = threadIdx.x; at < in.bins * copies; at += kThreads) {
    totals[at] = 0;
  }
  const auto* const edges = stage_edges(in, totals + in.bins * copies);
  __syncthreads();

  using Item = decltype(comparable(Value{}));
  const Item in_no_bin{NAN};
  const Bins<Item> bins(edges, in.bins);
  const Range items = in.items_of(blockIdx.x);
  for (int64_t step = items.begin; step < items.end; step += kThreads * kItemsInFlight) {
    const int64_t first = step + threadIdx.x;
    const int left = lesser<int64_t>(items.end - first, kThreads * kItemsInFlight);
    Item values[kItemsInFlight];
    Weight weights[kItemsInFlight]{};
#pragma unroll
    for (int k = 0; k < kItemsInFlight; ++k) {
      values[k] =
          k * kThreads < left ? comparable(__ldg(in.values + first + k * kThreads)) : in_no_bin;
      if (kWeighted && k * kThreads < left) {
        weights[k] = __ldg(in.weights + first + k * kThreads);
      }
    }
    if (in.valid.exists()) {
#pragma unroll
      for (int k = 0; k < kItemsInFlight; ++k) {
        values[k] = k * kThreads < left && in.valid[first + k * kThreads] ? values[k] : in_no_bin;
      }
    }
#pragma unroll
    for (int k = 0; k < kItemsInFlight; ++k) {
      add_to_bin<kWeighted>(totals, copies, bins.find(values[k]), weights[k]);
    }
  }
  __syncthreads();

  for (int bin = threadIdx.x; bin < in.bins; bin += kThreads) {
    Total<kWeighted> total = 0;
    for (int copy = bin; copy < bin + copies; ++copy) {  // each lane starts at another bank
      total += totals[bin * copies + (copy & (copies - 1))];
    }
    in.totals[int64_t{blockIdx.x} * in.bins + bin] = total;
  }
}

}  // namespace

template <class Value, class Weight>
void fill_bins(const Binning<Value, Weight>& binning) {
  int copies = kWarps;
  while (copies < kWarps * kWarp && 2 * copies * binning.bins <= kWarps * kMostBins) {
    copies *= 2;
  }
  const auto start = [&](auto kernel, int threads, size_t total_bytes) {
    const size_t bytes = total_bytes * copies * binning.bins + sizeof(Value) * (binning.bins + 1);
    kernel<<<binning.parts, threads, bytes, current_stream()>>>(binning, copies);
    check_launch();
  };
  if (binning.weights != nullptr) {
    start(fill_bins_kernel<true, Value, Weight>, kBlockThreads<true>, sizeof(Total<true>));
  } else {
    start(fill_bins_kernel<false, Value, Weight>, kBlockThreads<false>, sizeof(Total<false>));
  }
}

template void fill_bins(const Binning<float, float>&);
template void fill_bins(const Binning<float, double>&);
template void fill_bins(const Binning<double, float>&);
template void fill_bins(const Binning<double, double>&);
template void fill_bins(const Binning<int64_t, float>&);
template void fill_bins(const Binning<int64_t, double>&);
template void fill_bins(const Binning<uint64_t, float>&);
template void fill_bins(const Binning<uint64_t, double>&);

template void for_each(int64_t, const CopyExact&);
template void for_each(int64_t, const RoundEdges&);
template void for_each(int64_t, const FindBins&);

}  // namespace torch_ops::cuda
