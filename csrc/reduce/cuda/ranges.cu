#include "reduce/cuda/reducer.cuh"
#include "reduce/extremes.h"

namespace torch_ops::cuda {

TORCH_OPS_INSTANTIATE_REDUCER(reducers::PeakToPeak);

}  // namespace torch_ops::cuda
