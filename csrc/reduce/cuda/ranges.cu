#include "reduce/extremes.h"
#include "schedules/cuda/segmented_reduce.cuh"

namespace torch_ops::cuda {

template void segmented_reduce<reducers::PeakToPeak>(const ReduceInput&, const ReduceOutput&);

}  // namespace torch_ops::cuda
