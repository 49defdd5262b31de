#include "lists/copy_rules.h"
#include "schedules/cuda/scan.cuh"
#include "schedules/cuda/transform_items.cuh"

namespace torch_ops::cuda {

template void scan(int64_t, const SlicedRanges&, const ScanOutput&);
template void scan(int64_t, const JoinedLengths&, const ScanOutput&);

#define TORCH_OPS_INSTANTIATE(Word)                                                              \
  template void transform_items(const Lists&, std::span<const ItemJob<CopyRanges<Word>, Word>>); \
  template void transform_items(const Lists&, std::span<const ItemJob<JoinLists<Word>, Word>>);
TORCH_OPS_FOR_EACH_WORD(TORCH_OPS_INSTANTIATE)

}  // namespace torch_ops::cuda
