#include "pool/pool_rules.h"
#include "schedules/cuda/find_fault.cuh"
#include "schedules/cuda/for_each.cuh"

namespace torch_ops::cuda {

static_assert(sizeof(Several<PoolPass<float, ColumnLane, false>>) + sizeof(int64_t) <= 4096,
              "older drivers take no more than 4 KiB of arguments");

template void for_each(int64_t, const Several<MarkNodes>&);
template void find_fault(int64_t, const CheckIds&, Fault*);

#define TORCH_OPS_INSTANTIATE_LANE(T, Lane)                                  \
  template void for_each(int64_t, const Several<PoolPass<T, Lane, false>>&); \
  template void for_each(int64_t, const Several<PoolPass<T, Lane, true>>&);  \
  template void for_each(int64_t, const DotRows<T, Lane>&);
#define TORCH_OPS_INSTANTIATE(T) \
  TORCH_OPS_INSTANTIATE_LANE(T, ColumnLane) TORCH_OPS_INSTANTIATE_LANE(T, WordLane<T>)
TORCH_OPS_FOR_EACH_TABLE_TYPE(TORCH_OPS_INSTANTIATE)

}  // namespace torch_ops::cuda
