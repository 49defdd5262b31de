#include "reduce/across.h"
#include "schedules/cuda/for_each.cuh"
#include "schedules/cuda/scan.cuh"

namespace torch_ops::cuda {

template void scan(int64_t, const Reaches&, const ScanOutput&);
template void for_each(int64_t, const KeepMembers&);

}  // namespace torch_ops::cuda
