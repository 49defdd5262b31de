// Runs a per-key rule (strings/lookup_rules.h) on integers, each of which one thread can take.
#pragma once

#include "strings/lookup_rules.h"

namespace torch_ops {

template <class Rule>
struct PerInteger {
  static constexpr CellTraits kTraits{.prefetches = true};

  struct Cell {
    IntegerKey key;
    bool valid;
  };

  Rule rule;

  // Only the column is read here, so that a thread's loads from it overlap.
  TORCH_OPS_HD Cell read(int64_t row, int64_t /*column*/) const {
    return {key_at(row), rule.column().valid[row]};
  }

  TORCH_OPS_HD void write(int64_t row, int64_t /*column*/, const Cell& cell) const {
    if (cell.valid) {
      rule(OneThread{}, row, cell.key);
    } else {
      rule.missing(row);
    }
  }

  // The bucket of `row`, and the likeliest record of an earlier row, whose bucket has arrived.
  TORCH_OPS_PREFETCHES void prefetch(int64_t row) const {
    constexpr int64_t kCachedKeys = 16384;
    constexpr int64_t kRowsBehind = 64;
    const IntegerTable& table = rule.table;
    if (table.keys.count <= kCachedKeys) {
      return;
    }
    __builtin_prefetch(&table.buckets[table.home(key_at(row).hash)]);
    // Only a finished table may be read without atomics.
    if constexpr (std::is_same_v<Rule, FindIntegers>) {
      const uint64_t hash = key_at(greater<int64_t>(row - kRowsBehind, 0)).hash;
      const uint32_t likely = table.candidate(table.buckets[table.home(hash)], table.tag(hash));
      __builtin_prefetch(&table.records[lesser(likely, table.rows() - 1)]);
    }
  }

 private:
  TORCH_OPS_HD IntegerKey key_at(int64_t row) const {
    return make_key(rule.column().bits[row], rule.seed());
  }
};

}  // namespace torch_ops
