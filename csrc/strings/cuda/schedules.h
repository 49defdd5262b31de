// The string schedules on CUDA, as host C++ sees them.
#pragma once

#include <span>

#include "strings/lookup_rules.h"

namespace torch_ops::cuda {

// Runs a per-key rule (strings/lookup_rules.h).
template <class Rule>
void for_each_string(const Rule& rule);

// Builds and probes the tables of many small columns at once.
void lookup_small(std::span<const SmallLookup> lookups, const Seed& seed, int64_t unknown,
                  int64_t null);

}  // namespace torch_ops::cuda
