#include "schedules/cpu/instructions.h"

#include <ATen/Version.h>

namespace torch_ops::cpu {

bool has_avx2() {
#ifdef __x86_64__
  static const bool has =
      at::get_cpu_capability().starts_with("AVX") && __builtin_cpu_supports("bmi2");
  return has;
#else
  return false;
#endif
}

}  // namespace torch_ops::cpu
