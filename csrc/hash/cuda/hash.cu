#include "hash/hash_rules.h"
#include "schedules/cuda/for_each.cuh"

namespace torch_ops::cuda {

template void for_each_cell(int64_t, int64_t, const HashStrings&);
template void for_each_cell(int64_t, int64_t, const HashIntegers&);
template void for_each(int64_t, const CrossKeys&);

}  // namespace torch_ops::cuda
