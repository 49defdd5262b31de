// All that a reducer needs on CUDA.
#pragma once

#include "reduce/cuda/reduce_across.cuh"
#include "schedules/cuda/segmented_reduce.cuh"

#define TORCH_OPS_INSTANTIATE_REDUCER(Reducer)                                      \
  template void segmented_reduce<Reducer>(const ReduceInput&, const ReduceOutput&); \
  template void reduce_across<Reducer>(const AcrossPass&)
