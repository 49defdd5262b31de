#include "reduce/item_rules.h"
#include "schedules/cuda/for_each.cuh"
#include "schedules/cuda/transform_items.cuh"

namespace torch_ops::cuda {

#define TORCH_OPS_INSTANTIATE(Word)                                                             \
  template void transform_items(const Lists&, const Broadcast<Word>&, const ItemOutput<Word>&); \
  template void transform_items(const Lists&, const Repeat<Word>&, const ItemOutput<Word>&);
TORCH_OPS_FOR_EACH_WORD(TORCH_OPS_INSTANTIATE)

template void for_each_cell(int64_t, int64_t, const CountItems&);

}  // namespace torch_ops::cuda
