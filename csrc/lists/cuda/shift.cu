#include "lists/shift_rules.h"
#include "schedules/cuda/transform_items.cuh"

namespace torch_ops::cuda {

#define TORCH_OPS_INSTANTIATE(Word)                                                               \
  template void transform_items(const Lists&, const ShiftedItem<Word>&, const ItemOutput<Word>&); \
  template void transform_items(const Lists&, const RolledItem<Word>&, const ItemOutput<Word>&);
TORCH_OPS_FOR_EACH_WORD(TORCH_OPS_INSTANTIATE)

}  // namespace torch_ops::cuda
