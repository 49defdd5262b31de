#include "reduce/cuda/reducer.cuh"
#include "reduce/totals.h"

namespace torch_ops::cuda {

TORCH_OPS_INSTANTIATE_REDUCER(reducers::Prod);
TORCH_OPS_INSTANTIATE_REDUCER(reducers::CountNonzero);
TORCH_OPS_INSTANTIATE_REDUCER(reducers::Any);
TORCH_OPS_INSTANTIATE_REDUCER(reducers::All);

}  // namespace torch_ops::cuda
