#include "reduce/totals.h"
#include "schedules/cuda/segmented_reduce.cuh"

namespace torch_ops::cuda {

template void segmented_reduce<reducers::Sum>(const ReduceInput&, const ReduceOutput&);

}  // namespace torch_ops::cuda
