#include "schedules/cuda/for_each.cuh"
#include "strings/column_rules.h"
#include "strings/per_integer.h"

namespace torch_ops::cuda {

template void for_each_cell(int64_t, int64_t, const PerInteger<InsertInto<IntegerTable>>&);
template void for_each_cell(int64_t, int64_t, const PerInteger<FindIntegers>&);
template void for_each_cell(int64_t, int64_t, const PerInteger<LinkToEntries<IntegerTable>>&);

}  // namespace torch_ops::cuda
