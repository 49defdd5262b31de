#include "schedules/cuda/find_fault.cuh"
#include "schedules/cuda/for_each.cuh"
#include "strings/cuda/for_each_string.cuh"

namespace torch_ops::cuda {

template void for_each(int64_t, const ClearTable&);
template void for_each_string(const InsertKeys&);
template void for_each_string(const FindKeys&);
template void for_each_cell(int64_t, int64_t, const RemapCodes&);
template void find_fault(int64_t, const CheckCodes&, Fault*);

}  // namespace torch_ops::cuda
