#include "lists/structure_rules.h"
#include "schedules/cuda/find_fault.cuh"
#include "schedules/cuda/for_each.cuh"
#include "schedules/cuda/scan.cuh"
#include "schedules/cuda/transform_items.cuh"

namespace torch_ops::cuda {

template void for_each_cell(int64_t, int64_t, const VisibleItems&);
template void find_least(int64_t, const FirstVisible&);
template void for_each(int64_t, const KeptRanges&);
template void find_least(int64_t, const HidesItems&);
template void for_each(int64_t, const TrimLists&);
template void for_each(int64_t, const CheckedIndex&);
template void find_fault(int64_t, const CheckPresentIndex&, Fault*);
template void scan(int64_t, const KeptLengths&, const ScanOutput&);
template void transform_items(const Lists&, const PartnerLength&, const ItemOutput<int64_t>&);

#define TORCH_OPS_REPLACE_HIDDEN(Word) \
  template void for_each_cell(int64_t, int64_t, const ReplaceHidden<Word>&);
TORCH_OPS_FOR_EACH_WORD(TORCH_OPS_REPLACE_HIDDEN)

}  // namespace torch_ops::cuda
