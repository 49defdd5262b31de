#include "common/cpu/parallel.h"

#include <ATen/Parallel.h>

namespace torch_ops::cpu {

void parallel_for(int64_t count, int64_t grain, c10::function_ref<void(int64_t, int64_t)> body) {
  at::parallel_for(0, count, grain, body);
}

}  // namespace torch_ops::cpu
