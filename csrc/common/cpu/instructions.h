// Choosing an instruction set at run time.
#pragma once

namespace torch_ops::cpu {

// Follows ATen's choice, which the environment variable ATEN_CPU_CAPABILITY overrides.
bool has_avx2();

#ifdef __x86_64__
// What it calls is inlined into it, so no function that others share is built for AVX2. There is no
// FMA, which would round differently.
template <class Body>
__attribute__((target("avx2,bmi,bmi2,popcnt"), flatten)) void run_with_avx2(const Body& body) {
  body();
}
#endif

// Calls `body()`, compiled for the best instructions that the processor has.
template <class Body>
void with_best_instructions(const Body& body) {
#ifdef __x86_64__
  if (has_avx2()) {
    return run_with_avx2(body);
  }
#endif
  body();
}

}  // namespace torch_ops::cpu
