#include "reduce/cuda/reducer.cuh"
#include "reduce/extremes.h"

namespace torch_ops::cuda {

TORCH_OPS_INSTANTIATE_REDUCER(reducers::Min);
TORCH_OPS_INSTANTIATE_REDUCER(reducers::Max);

}  // namespace torch_ops::cuda
