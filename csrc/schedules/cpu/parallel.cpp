#include "schedules/cpu/parallel.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <atomic>

namespace torch_ops::cpu {

int thread_count() { return at::get_num_threads(); }

void parallel_for(int64_t count, int64_t grain, c10::function_ref<void(int64_t, int64_t)> body) {
  // Threads claim chunks as they go: equal shares would wait for whichever core is slowed down.
  constexpr int64_t kChunksPerThread = 8;
  const int64_t threads = thread_count();
  if (threads == 1 || count <= grain) {
    return at::parallel_for(0, count, grain, body);
  }
  const int64_t chunk = std::max(grain, count / (threads * kChunksPerThread));
  std::atomic<int64_t> next = 0;
  at::parallel_for(0, count, grain, [&](int64_t /*begin*/, int64_t /*end*/) {
    for (int64_t first = next.fetch_add(chunk); first < count; first = next.fetch_add(chunk)) {
      body(first, std::min(first + chunk, count));
    }
  });
}

}  // namespace torch_ops::cpu
