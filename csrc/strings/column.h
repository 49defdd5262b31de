// What the operators on keys share.
#pragma once

#include "op/key_columns.h"
#include "strings/cpu/for_each_string.h"
#include "strings/cuda/schedules.h"
#include "strings/per_integer.h"
#include "torch_ops/integers.h"
#include "torch_ops/strings.h"

namespace torch_ops {

// For tables that no caller sees. It is drawn once per process, so that crafted keys cannot
// cluster.
const Seed& private_seed();

// Runs a per-key rule (strings/lookup_rules.h) on the schedule for its kind of key.
template <class Rule>
void for_each_key(const Launcher& run, const Rule& rule) {
  if constexpr (std::is_same_v<decltype(rule.column()), const IntegersView&>) {
    run.for_each_cell(rule.column().count, 1, PerInteger<Rule>{rule});
  } else if (rule.column().count > 0) {
    TORCH_OPS_ON_DEVICE(run, for_each_string(rule));
  }
}

// Refuses more keys than a table's entries can number.
void require_table_fits(const Arguments& args, int64_t rows);

}  // namespace torch_ops
