#include "lists/padding_rules.h"
#include "schedules/cuda/find_fault.cuh"
#include "schedules/cuda/for_each.cuh"
#include "schedules/cuda/scan.cuh"
#include "schedules/cuda/transform_items.cuh"

namespace torch_ops::cuda {

template void scan(int64_t, const PaddedLengths&, const ScanOutput&);
template void transform_items(const Lists&, const PadIndex&, const ItemOutput<int64_t>&);
template void for_each_cell(int64_t, int64_t, const ClippedIndex&);
template void find_fault(int64_t, const CheckLengthsFit&, Fault*);

#define TORCH_OPS_INSTANTIATE(Word)                                                              \
  template void for_each_cell(int64_t, int64_t, const ToPadded<Word>&);                          \
  template void for_each_cell(int64_t, int64_t, const ToPaddedByFours<Word>&);                   \
  template void transform_items(const Lists&, const FromPadded<Word>&, const ItemOutput<Word>&); \
  template void transform_items(const Lists&, const FromLeftPadded<Word>&, const ItemOutput<Word>&);
TORCH_OPS_FOR_EACH_WORD(TORCH_OPS_INSTANTIATE)

}  // namespace torch_ops::cuda
