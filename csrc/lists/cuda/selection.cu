#include "lists/selection_rules.h"
#include "schedules/cuda/find_fault.cuh"
#include "schedules/cuda/for_each.cuh"
#include "schedules/cuda/scan.cuh"
#include "schedules/cuda/transform_items.cuh"

namespace torch_ops::cuda {

template void scan(int64_t, const RangeLengths&, const ScanOutput&);
template void transform_items(const Lists&, const RangeItems&, const ItemOutput<int64_t>&);
template void transform_items(const Lists&, const MatchItems&, const ItemOutput<int64_t>&);
template void transform_items(const Lists&, const LocateItems&, const ItemOutput<int64_t>&);
template void find_fault(int64_t, const CheckSameLengths&, Fault*);
template void find_fault(int64_t, const CheckLocated&, Fault*);
template void for_each_cell(int64_t, int64_t, const LocateRows&);
template void find_fault(int64_t, const LocateRows&, Fault*);

#define TORCH_OPS_INSTANTIATE(Word) \
  template void for_each_cell(int64_t, int64_t, const Take<Word>&);
TORCH_OPS_FOR_EACH_WORD(TORCH_OPS_INSTANTIATE)

}  // namespace torch_ops::cuda
