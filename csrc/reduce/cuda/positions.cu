#include "reduce/extremes.h"
#include "schedules/cuda/segmented_reduce.cuh"

namespace torch_ops::cuda {

template void segmented_reduce<reducers::ArgMin>(const ReduceInput&, const ReduceOutput&);
template void segmented_reduce<reducers::ArgMax>(const ReduceInput&, const ReduceOutput&);

}  // namespace torch_ops::cuda
