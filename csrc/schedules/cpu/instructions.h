// Choosing an instruction set at run time.
#pragma once

namespace torch_ops::cpu {

// Follows ATen's choice, which the environment variable ATEN_CPU_CAPABILITY overrides.
bool has_avx2();

// Only where has_avx2(). What it calls is inlined into it, so no function that others share is
// built for AVX2. There is no FMA, which would round differently.
template <class Body>
#ifdef __x86_64__
__attribute__((target("avx2,bmi,bmi2,popcnt"), flatten))
#endif
void run_with_avx2(const Body& body) {
  body();
}

// Calls `body()`, compiled for the best instructions that the processor has.
template <class Body>
void with_best_instructions(const Body& body) {
  has_avx2() ? run_with_avx2(body) : body();
}

}  // namespace torch_ops::cpu
