#include "lists/combination_rules.h"
#include "schedules/cuda/scan.cuh"
#include "schedules/cuda/transform_items.cuh"

namespace torch_ops::cuda {

template void scan(int64_t, const CombinationCounts&, const ScanOutput&);
template void scan(int64_t, const ProductCounts&, const ScanOutput&);
template void transform_items(const Lists&, const Combinations&, const ItemOutput<int64_t>&);
template void transform_items(const Lists&, const Products&, const ItemOutput<int64_t>&);

}  // namespace torch_ops::cuda
