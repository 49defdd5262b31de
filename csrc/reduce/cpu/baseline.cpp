#include "reduce/cpu/vector_kernels_impl.h"
#include "schedules/cpu/instructions.h"

namespace torch_ops::cpu {

const InstructionSet kBaseline = make_instruction_set<16>();

const InstructionSet& instruction_set() {
#ifdef __x86_64__
  return has_avx2() ? kAvx2 : kBaseline;
#else
  return kBaseline;
#endif
}

}  // namespace torch_ops::cpu
