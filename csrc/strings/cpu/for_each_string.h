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

// These two are always inlined: GCC deletes a call to a function that only prefetches.

// The first few lines from `at` on, as far as `bytes` reach.
TORCH_OPS_HD void prefetch_bytes(const uint8_t* at, int64_t bytes) {
  for (int64_t line = 0; line < lesser(bytes + kCacheLine - 1, 4 * kCacheLine);
       line += kCacheLine) {
    __builtin_prefetch(at + line);
  }
}

// Each key's likeliest match. A long key's takes two steps: its bounds, then its bytes.
TORCH_OPS_HD void prefetch_candidates(const Table& table, const Key* keys, int64_t count) {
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

// Calls `body(team)` with the cheapest team that can take a string.
template <class Body>
TORCH_OPS_HD void with_team(Range bytes, Body&& body) {
  if (bytes.size() <= kPieceBytes) {
    body(OnePiece{});
  } else {
    body(OneThread{});
  }
}

// The bounds of a batch. A missing string gets none, so that its bytes are not read.
TORCH_OPS_HD void load_bounds(const StringsView& strings, int64_t first, int64_t count,
                              Range* bounds) {
  strings.starts.specialize([&](const auto starts) {
    strings.stops.specialize([&](const auto stops) {
      for (int64_t i = 0; i < count; ++i) {
        bounds[i] = Range::within(starts[first + i], stops[first + i], strings.size);
      }
    });
  });
  for (int64_t i = 0; strings.valid.exists() && i < count; ++i) {
    bounds[i] = strings.valid[first + i] ? bounds[i] : Range{};
  }
  constexpr int64_t kAhead = 4096;
  const int64_t stretch = lesser(bounds[count - 1].end - bounds[0].begin, kAhead);
  for (int64_t at = 0; at < stretch; at += kCacheLine) {
    __builtin_prefetch(strings.data + bounds[0].begin + kAhead + at);
  }
}

template <class Rule>
__attribute__((flatten)) void visit_strings(const Rule rule, int64_t begin, int64_t end) {
  const StringsView& strings = rule.strings();
  const Table& table = rule.table;
  const Seed seed = rule.seed();
  std::array<Range, kStringBatch> bounds;
  std::array<Key, kStringBatch> keys;
  for (int64_t first = begin; first < end; first += kStringBatch) {
    const int64_t count = lesser(kStringBatch, end - first);
    load_bounds(strings, first, count, bounds.data());
    for (int64_t i = 0; i < count; ++i) {
      with_team(bounds[i], [&](auto team) { keys[i] = make_key(team, strings, bounds[i], seed); });
      __builtin_prefetch(&table.buckets[table.home(keys[i].hash)]);
    }
    // Only a finished table may be read without atomics.
    if (std::is_same_v<Rule, FindKeys> && table.keys.count > kCachedRows) {
      prefetch_candidates(table, keys.data(), count);
    }
    for (int64_t i = 0; i < count; ++i) {
      if (strings.valid[first + i]) {
        with_team(bounds[i], [&](auto team) { rule(team, first + i, keys[i]); });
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
