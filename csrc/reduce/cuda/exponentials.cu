#include "reduce/statistics.h"
#include "schedules/cuda/segmented_reduce.cuh"

namespace torch_ops::cuda {

template void segmented_reduce<reducers::LogSumExp>(const ReduceInput&, const ReduceOutput&);

}  // namespace torch_ops::cuda
