// The per-string schedule on the CPU. A batch is hashed, and what its probes will read is
// prefetched, before any of it is probed, so that the cache misses of many strings overlap.
#pragma once

#include <array>

#include "common/cpu/parallel.h"
#include "strings/lookup_rules.h"

namespace torch_ops::cpu {

inline constexpr int64_t kStringBatch = 32;
inline constexpr int64_t kCachedRows = 4096;  // a table of no more needs no prefetching
inline constexpr int64_t kCacheLine = 64;

// The first few lines from `at` on, as far as `bytes` reach.
inline void prefetch_bytes(const uint8_t* at, int64_t bytes) {
  for (int64_t line = 0; line < lesser(bytes + kCacheLine - 1, 4 * kCacheLine);
       line += kCacheLine) {
    __builtin_prefetch(at + line);
  }
}

// Each key's likeliest match. A long key's takes two steps: its bounds, then its bytes.
inline void prefetch_candidates(const Table& table, const Key* keys, int64_t count) {
  std::array<uint32_t, kStringBatch> long_rows;
  int64_t long_count = 0;
  for (int64_t i = 0; i < count; ++i) {
    const Bucket& bucket = table.buckets[table.home(keys[i].hash)];
    const uint32_t row =
        lesser(Table::candidate(bucket, table.tag(keys[i].hash)), table.rows() - 1);
    if (keys[i].bytes.size() <= kPieceBytes) {
      __builtin_prefetch(&table.records[row]);
    } else {
      long_rows[long_count++] = row;
    }
  }
  std::array<Range, kStringBatch> bounds;
  for (int64_t i = 0; i < long_count; ++i) {
    bounds[i] = table.keys[long_rows[i]];
  }
  for (int64_t i = 0; i < long_count; ++i) {
    prefetch_bytes(table.keys.data + bounds[i].begin, bounds[i].size());
  }
}

template <class Rule>
void visit_strings(const Rule rule, int64_t begin, int64_t end) {
  constexpr int64_t kAhead = 2048;
  const StringsView& strings = rule.strings();
  const Table& table = rule.table;
  const Seed seed = rule.seed();
  const bool prefetches = table.keys.count > kCachedRows;
  std::array<Key, kStringBatch> keys;
  for (int64_t first = begin; first < end; first += kStringBatch) {
    const int64_t count = lesser(kStringBatch, end - first);
    strings.starts.specialize([&](const auto starts) {
      strings.stops.specialize([&](const auto stops) {
        for (int64_t i = 0; i < count; ++i) {
          keys[i].bytes = Range::within(starts[first + i], stops[first + i], strings.size);
        }
      });
    });
    for (int64_t i = 0; i < count; ++i) {
      const Range bytes = strings.valid[first + i] ? keys[i].bytes : Range{};
      __builtin_prefetch(strings.data + bytes.begin + kAhead);
      __builtin_prefetch(strings.data + (bytes.begin + bytes.end) / 2 + kAhead);
      keys[i] = make_key(OneThread{}, strings, bytes, seed);
      if (prefetches) {
        __builtin_prefetch(&table.buckets[table.home(keys[i].hash)]);
      }
    }
    // Only a finished table may be read without atomics.
    if (std::is_same_v<Rule, FindKeys> && prefetches) {
      prefetch_candidates(table, keys.data(), count);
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
