// Built for AVX2 and BMI2 on x86-64, and empty elsewhere.
#ifdef __AVX2__
#include "reduce/cpu/vector_kernels_impl.h"

namespace torch_ops::cpu {

const InstructionSet kAvx2 = make_instruction_set<32>();

}  // namespace torch_ops::cpu
#endif
