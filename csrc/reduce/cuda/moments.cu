#include "reduce/cuda/reducer.cuh"
#include "reduce/statistics.h"

namespace torch_ops::cuda {

TORCH_OPS_INSTANTIATE_REDUCER(reducers::Mean);
TORCH_OPS_INSTANTIATE_REDUCER(reducers::Var);
TORCH_OPS_INSTANTIATE_REDUCER(reducers::Std);

}  // namespace torch_ops::cuda
