#include "common/cuda/for_each.cuh"
#include "common/cuda/scan.cuh"
#include "lists/drop_rules.h"

namespace torch_ops::cuda {

template void for_each(int64_t, const PackMask&);
template void scan(int64_t, const CountBits&, const ScanOutput&);
template void for_each_cell(int64_t, int64_t, const RankOffsets&);
template void for_each_cell(int64_t, int64_t, const KeepItems<int64_t, OwnIndex>&);

#define TORCH_OPS_INSTANTIATE(Word) \
  template void for_each_cell(int64_t, int64_t, const KeepItems<Word>&);
TORCH_OPS_FOR_EACH_WORD(TORCH_OPS_INSTANTIATE)

}  // namespace torch_ops::cuda
