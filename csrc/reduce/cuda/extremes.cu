#include "reduce/extremes.h"
#include "schedules/cuda/segmented_reduce.cuh"

namespace torch_ops::cuda {

template void segmented_reduce<reducers::Min>(const ReduceInput&, const ReduceOutput&);
template void segmented_reduce<reducers::Max>(const ReduceInput&, const ReduceOutput&);

}  // namespace torch_ops::cuda
