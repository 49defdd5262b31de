#include "schedules/cuda/find_least.cuh"
#include "schedules/cuda/scan.cuh"
#include "schedules/cuda/transform_items.cuh"
#include "sort/equality_rules.h"

namespace torch_ops::cuda {

template void scan(int64_t, const LengthsUpTo&, const ScanOutput&);
template void transform_items(const Lists&, const FirstSorted&, const ItemOutput<int64_t>&);

#define TORCH_OPS_INSTANTIATE(Rule)                                                            \
  template void transform_items(const Lists&, const Rule<uint32_t>&, const ItemOutput<bool>&); \
  template void transform_items(const Lists&, const Rule<uint64_t>&, const ItemOutput<bool>&)
TORCH_OPS_INSTANTIATE(DiffersFromPrevious);
TORCH_OPS_INSTANTIATE(IsAmongSorted);
TORCH_OPS_INSTANTIATE(IsOutOfOrder);

template void find_least(int64_t, const FirstFlaggedList&);
template void transform_items(const Lists&, const PlaceInSorted<uint32_t>&,
                              const ItemOutput<int64_t>&);
template void transform_items(const Lists&, const PlaceInSorted<uint64_t>&,
                              const ItemOutput<int64_t>&);

}  // namespace torch_ops::cuda
