#include "reduce/cuda/reducer.cuh"
#include "reduce/totals.h"

namespace torch_ops::cuda {

TORCH_OPS_INSTANTIATE_REDUCER(reducers::Sum);

}  // namespace torch_ops::cuda
