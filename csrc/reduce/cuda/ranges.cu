#include "common/cuda/segmented_reduce.cuh"
#include "reduce/extremes.h"

namespace torch_ops::cuda {

template void segmented_reduce<reducers::PeakToPeak>(const ReduceInput&, const ReduceOutput&);

}  // namespace torch_ops::cuda
