#include "reduce/totals.h"
#include "schedules/cuda/segmented_reduce.cuh"

namespace torch_ops::cuda {

template void segmented_reduce<reducers::Prod>(const ReduceInput&, const ReduceOutput&);
template void segmented_reduce<reducers::CountNonzero>(const ReduceInput&, const ReduceOutput&);
template void segmented_reduce<reducers::Any>(const ReduceInput&, const ReduceOutput&);
template void segmented_reduce<reducers::All>(const ReduceInput&, const ReduceOutput&);

}  // namespace torch_ops::cuda
