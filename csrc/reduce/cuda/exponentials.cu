#include "common/cuda/segmented_reduce.cuh"
#include "reduce/statistics.h"

namespace torch_ops::cuda {

template void segmented_reduce<reducers::LogSumExp>(const ReduceInput&, const ReduceOutput&);

}  // namespace torch_ops::cuda
