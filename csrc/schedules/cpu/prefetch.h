// Prefetching for a pass through memory that is too large for the caches.
//
// One core reads several pages at once much faster than it reads them one after another. So the
// pass is cut into windows of a few pages, and each step through one window prefetches a step of
// the next, whose pages take turns.
#pragma once

#include "core/host_device.h"

namespace torch_ops::cpu {

inline constexpr int kCacheLine = 64;
inline constexpr int kPrefetchStep = 128;

// A pass calls this at least once for each kPrefetchStep bytes that it reads.
TORCH_OPS_PREFETCHES void prefetch_next_window(const void* at) {
  constexpr int kPage = 4096;
  constexpr int kPages = 4;
  constexpr int kSteps = kPages * kPage / kPrefetchStep;
  struct Distances {
    int at[kSteps];
  };
  static constexpr Distances kDistances = [] {
    Distances distances{};
    for (int step = 0; step < kSteps; ++step) {
      const int target = step % kPages * kPage + step / kPages * kPrefetchStep;
      distances.at[step] = kPages * kPage + target - step * kPrefetchStep;
    }
    return distances;
  }();
  const uintptr_t step = reinterpret_cast<uintptr_t>(at) / kPrefetchStep;
  const uintptr_t target = step * kPrefetchStep + kDistances.at[step % kSteps];
  for (int line = 0; line < kPrefetchStep; line += kCacheLine) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside any object
    __builtin_prefetch(reinterpret_cast<const void*>(target + line));
  }
}

}  // namespace torch_ops::cpu
