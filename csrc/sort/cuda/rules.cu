#include "schedules/cuda/scan.cuh"
#include "schedules/cuda/transform_items.cuh"
#include "sort/order.h"

namespace torch_ops::cuda {

template void scan(int64_t, const LengthsUpTo&, const ScanOutput&);
template void transform_items(const Lists&, const FirstSorted&, const ItemOutput<int64_t>&);
template void transform_items(const Lists&, const IsAmongSorted<uint32_t>&,
                              const ItemOutput<bool>&);
template void transform_items(const Lists&, const IsAmongSorted<uint64_t>&,
                              const ItemOutput<bool>&);

}  // namespace torch_ops::cuda
