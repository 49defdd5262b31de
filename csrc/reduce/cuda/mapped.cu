#include "reduce/item_rules.h"
#include "schedules/cuda/reduce_and_map.cuh"

namespace torch_ops::cuda {

#define TORCH_OPS_INSTANTIATE(T)                                                         \
  template void reduce_and_map(const ReduceInput&, const Softmax<T>&, T*);               \
  template void reduce_and_map(const ReduceInput&, const LogSoftmax<T>&, T*);            \
  template void reduce_and_map(const ReduceInput&, const ShareAmongTies<false, T>&, T*); \
  template void reduce_and_map(const ReduceInput&, const ShareAmongTies<true, T>&, T*);
TORCH_OPS_INSTANTIATE(float)
TORCH_OPS_INSTANTIATE(double)

}  // namespace torch_ops::cuda
