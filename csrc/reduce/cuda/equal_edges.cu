#include "reduce/equal_edges.h"
#include "schedules/cuda/for_each.cuh"
#include "schedules/cuda/segmented_reduce.cuh"

namespace torch_ops::cuda {

template void segmented_reduce<reducers::FiniteEnds>(const ReduceInput&, const ReduceOutput&);
template void for_each(int64_t, const EqualEdges<float>&);
template void for_each(int64_t, const EqualEdges<double>&);
template void for_each(int64_t, const ExactEqualEdges&);

}  // namespace torch_ops::cuda
