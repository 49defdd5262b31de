#include "reduce/statistics.h"
#include "schedules/cuda/segmented_reduce.cuh"

namespace torch_ops::cuda {

template void segmented_reduce<reducers::Mean>(const ReduceInput&, const ReduceOutput&);
template void segmented_reduce<reducers::Var>(const ReduceInput&, const ReduceOutput&);
template void segmented_reduce<reducers::Std>(const ReduceInput&, const ReduceOutput&);

}  // namespace torch_ops::cuda
