// ATen's thread pool behind a narrow header.
#pragma once

#include <c10/util/FunctionRef.h>

#include <cstdint>

namespace torch_ops::cpu {

// Roughly how many cheap steps are worth waking a thread for.
inline constexpr int64_t kGrain = 32768;

int thread_count();

// Calls `body(begin, end)` on disjoint ranges that cover [0, count).
void parallel_for(int64_t count, int64_t grain, c10::function_ref<void(int64_t, int64_t)> body);

}  // namespace torch_ops::cpu
