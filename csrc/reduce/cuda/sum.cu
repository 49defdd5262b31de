#include "common/cuda/segmented_reduce.cuh"
#include "reduce/totals.h"

namespace torch_ops::cuda {

template void segmented_reduce<reducers::Sum>(const ReduceInput&, const ReduceOutput&);

}  // namespace torch_ops::cuda
