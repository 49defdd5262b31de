#include "reduce/cuda/reducer.cuh"
#include "reduce/statistics.h"

namespace torch_ops::cuda {

TORCH_OPS_INSTANTIATE_REDUCER(reducers::LogSumExp);

}  // namespace torch_ops::cuda
