// The per-string schedule on the CPU. A batch is hashed, and what its probes will read is
// prefetched, before any of it is probed, so that the cache misses of many strings overlap.
#pragma once

#include <array>
#include <bit>

#include "common/cpu/parallel.h"
#include "strings/cpu/find_short.h"

namespace torch_ops::cpu {

inline constexpr int64_t kCachedRows = 4096;  // a table of no more needs no prefetching
inline constexpr int64_t kCacheLine = 64;
inline constexpr int kStringsAhead =
    6;  // a burst of prefetches would overflow the processor's queue

// These are always inlined: GCC deletes a call to a function that only prefetches.

// The first few lines of a string.
TORCH_OPS_HD void prefetch_bytes(const uint8_t* at, int64_t bytes) {
  TORCH_OPS_UNROLL
  for (int64_t line = 0; line < 4 * kCacheLine; line += kCacheLine) {
    __builtin_prefetch(at + lesser(line, bytes));
  }
}

// The bytes of each key's likeliest match.
TORCH_OPS_HD void find_likely_bytes(const Table& table, const Key* keys, int count, Range* likely) {
  for (int i = 0; i < count; ++i) {
    const Bucket& bucket = table.buckets[table.home(keys[i].hash)];
    likely[i] =
        table.keys[lesser(Table::candidate(bucket, table.tag(keys[i].hash)), table.rows() - 1)];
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

TORCH_OPS_HD void load_bounds(const StringsView& strings, int64_t first, int64_t count,
                              Range* bounds) {
  strings.starts.specialize([&](const auto starts) {
    strings.stops.specialize([&](const auto stops) {
      for (int64_t i = 0; i < count; ++i) {
        bounds[i] = Range::within(starts[first + i], stops[first + i], strings.size);
      }
    });
  });
}

// Hashes and visits the strings of a batch whose bits are set in `chosen`.
template <class Rule>
TORCH_OPS_HD void visit_chosen(const Rule& rule, const Seed& seed, int64_t first,
                               const Range* bounds, uint64_t chosen) {
  const StringsView& strings = rule.strings();
  const Table& table = rule.table;
  std::array<Key, kStringBatch> keys;
  std::array<int64_t, kStringBatch> rows;
  int count = 0;
  for (; chosen != 0; chosen &= chosen - 1, ++count) {
    const Range bytes = bounds[std::countr_zero(chosen)];
    rows[count] = first + std::countr_zero(chosen);
    prefetch_bytes(strings.data + bytes.begin + kBytesAhead, bytes.size());
    with_team(bytes, [&](auto team) { keys[count] = make_key(team, strings, bytes, seed); });
    __builtin_prefetch(&table.buckets[table.home(keys[count].hash)]);
  }
  // Only a finished table may be read without atomics.
  const bool looks_ahead = std::is_same_v<Rule, FindKeys> && table.keys.count > kCachedRows;
  std::array<Range, kStringBatch> likely;
  if (looks_ahead) {
    find_likely_bytes(table, keys.data(), count, likely.data());
  }
  for (int i = -kStringsAhead; i < count; ++i) {
    if (const int later = i + kStringsAhead; looks_ahead && later < count) {
      prefetch_bytes(table.keys.data + likely[later].begin, likely[later].size());
    }
    if (i >= 0) {
      with_team(keys[i].bytes, [&](auto team) { rule(team, rows[i], keys[i]); });
    }
  }
}

template <class Rule>
__attribute__((flatten)) void visit_strings(const Rule rule, int64_t begin, int64_t end) {
  const StringsView& strings = rule.strings();
  const Seed seed = rule.seed();
  std::array<Range, kStringBatch> bounds;
  for (int64_t first = begin; first < end; first += kStringBatch) {
    const auto count = static_cast<int>(lesser<int64_t>(kStringBatch, end - first));
    load_bounds(strings, first, count, bounds.data());
    uint64_t left = ~uint64_t{0} >> (64 - count);
    if constexpr (std::is_same_v<Rule, FindKeys>) {
      const auto is_short = [&](int i) { return bounds[i].size() <= kPieceBytes; };
      if (rule.table.rows() > 0 && (is_short(0) || is_short(count / 2) || is_short(count - 1))) {
        left = find_short(rule, seed, first, count, bounds.data());
      }
    }
    for (int i = 0; strings.valid.exists() && i < count; ++i) {
      if (!strings.valid[first + i]) {
        rule.missing(first + i);
        left &= ~(uint64_t{1} << i);
      }
    }
    visit_chosen(rule, seed, first, bounds.data(), left);
  }
}

template <class Rule>
void for_each_string(const Rule& rule) {
  parallel_for(rule.strings().count, kGrain / 16,
               [&](int64_t begin, int64_t end) { visit_strings(rule, begin, end); });
}

}  // namespace torch_ops::cpu
