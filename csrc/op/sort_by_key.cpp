#include "op/sort_by_key.h"

#include <bit>

#include "op/tensor_views.h"

namespace torch_ops {

std::tuple<Tensor, Tensor> sort_by_key([[maybe_unused]] const Launcher& run, const Tensor& keys,
                                       [[maybe_unused]] int64_t largest, const Tensor& carried) {
#ifdef TORCH_OPS_WITH_CUDA
  // torch's radix sort makes a pass for every byte of the dtype, and carries int64.
  if (run.is_cuda() && keys.scalar_type() == at::kInt && keys.size(0) <= INT32_MAX) {
    const Tensor sorted = keys.new_empty(keys.sizes());
    const Tensor moved = keys.new_empty(keys.sizes());
    cuda::sort_pairs({data_of<uint32_t>(keys), data_of<uint32_t>(carried)},
                     {data_of<uint32_t>(sorted), data_of<uint32_t>(moved)},
                     static_cast<int>(keys.size(0)),
                     static_cast<int>(std::bit_width(static_cast<uint64_t>(largest | 1))));
    return {sorted, moved};
  }
#endif
  const auto [sorted, order] = keys.sort(std::optional<bool>(true));
  return {sorted, carried.index_select(0, order)};
}

}  // namespace torch_ops
