// The per-string schedule on the CPU. A batch is hashed, and its buckets and records are
// prefetched, before any of it is probed, so that the cache misses of many strings overlap.
#pragma once

#include <array>

#include "common/cpu/parallel.h"
#include "strings/lookup_rules.h"

namespace torch_ops::cpu {

inline void prefetch_candidate(const Table& table, const Key& key) {
  constexpr int64_t kLine = 64;
  const Bucket& bucket = table.buckets[table.home(key.hash)];
  const uint32_t row = lesser(Table::candidate(bucket, table.tag(key.hash)), table.rows() - 1);
  if (key.bytes.size() <= kPieceBytes) {
    __builtin_prefetch(&table.records[row]);
    return;
  }
  const Range bytes = table.keys[row];
  for (int64_t at = 0; at < lesser(bytes.size() + kLine - 1, 4 * kLine); at += kLine) {
    __builtin_prefetch(table.keys.data + lesser(bytes.begin + at, bytes.end));
  }
}

template <class Rule>
void visit_strings(const Rule rule, int64_t begin, int64_t end) {
  constexpr int64_t kBatch = 32;
  constexpr int64_t kCachedRows = 4096;
  const StringsView& strings = rule.strings();
  const Table& table = rule.table;
  const Seed seed = rule.seed();
  std::array<Key, kBatch> keys;
  for (int64_t first = begin; first < end; first += kBatch) {
    const int64_t count = lesser(kBatch, end - first);
    for (int64_t i = 0; i < count; ++i) {
      const Range bytes = strings.valid[first + i] ? strings[first + i] : Range{};
      keys[i] = make_key(OneThread{}, strings, bytes, seed);
      __builtin_prefetch(&table.buckets[table.home(keys[i].hash)]);
    }
    // Only a finished table may be read without atomics.
    if constexpr (std::is_same_v<Rule, FindKeys>) {
      for (int64_t i = 0; table.keys.count > kCachedRows && i < count; ++i) {
        prefetch_candidate(table, keys[i]);
      }
    }
    for (int64_t i = 0; i < count; ++i) {
      if (strings.valid[first + i]) {
        rule(OneThread{}, first + i, keys[i]);
      } else {
        rule.missing(first + i);
      }
    }
  }
}

template <class Rule>
void for_each_string(const Rule& rule) {
  parallel_for(rule.strings().count, kGrain / 16,
               [&](int64_t begin, int64_t end) { visit_strings(rule, begin, end); });
}

}  // namespace torch_ops::cpu
