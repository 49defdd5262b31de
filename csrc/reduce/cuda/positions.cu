#include "reduce/cuda/reducer.cuh"
#include "reduce/extremes.h"

namespace torch_ops::cuda {

TORCH_OPS_INSTANTIATE_REDUCER(reducers::ArgMin);
TORCH_OPS_INSTANTIATE_REDUCER(reducers::ArgMax);

}  // namespace torch_ops::cuda
