// The per-string schedule on the CPU. A batch is hashed, and what its probes will read is
// prefetched, before any of it is probed, so that the cache misses of many strings overlap.
#pragma once

#include <array>
#include <bit>

#include "schedules/cpu/parallel.h"
#include "schedules/cpu/prefetch.h"
#include "strings/cpu/find_short.h"

namespace torch_ops::cpu {

inline constexpr int64_t kBytesAhead = 2048;  // of the strings being read
inline constexpr int64_t kCachedRows = 4096;  // a table of no more needs no prefetching
// A burst of prefetches would overflow the processor's queue.
inline constexpr int kStringsAhead = 12;

// The first few lines of a string, each once: a repeated prefetch takes up room in the queue.
TORCH_OPS_PREFETCHES void prefetch_bytes(const uint8_t* at, int64_t bytes) {
  constexpr int64_t kMost = int64_t{4} * kCacheLine;
  for (int64_t line = 0; line < lesser(bytes, kMost); line += kCacheLine) {
    __builtin_prefetch(at + line);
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

// Hashes and visits the strings of a batch whose bits are set in `chosen`.
template <class Rule>
TORCH_OPS_HD void visit_chosen(const Rule& rule, const Seed& seed, int64_t first, uint64_t chosen) {
  const StringsView& strings = rule.column();
  const Table& table = rule.table;
  std::array<Key, kStringBatch> keys;
  std::array<int64_t, kStringBatch> rows;
  int count = 0;
  for (; chosen != 0; chosen &= chosen - 1, ++count) {
    rows[count] = first + std::countr_zero(chosen);
    const Range bytes = strings[rows[count]];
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
      const uint8_t* const at = table.keys.data + likely[later].begin;
      const auto skew = static_cast<int64_t>(reinterpret_cast<uintptr_t>(at) % kCacheLine);
      prefetch_bytes(at - skew, likely[later].size() + skew);
    }
    if (i >= 0) {
      with_team(keys[i].bytes, [&](auto team) { rule(team, rows[i], keys[i]); });
    }
  }
}

template <class Rule>
__attribute__((flatten)) void visit_strings(const Rule rule, int64_t begin, int64_t end) {
  const StringsView& strings = rule.column();
  for (int64_t row = begin; row < end; ++row) {
    if (const Range bytes = strings[row]; strings.valid[row]) {
      with_team(bytes, [&](auto team) { rule(team, row, bytes); });
    } else {
      rule.missing(row);
    }
  }
}

template <TakesKeys Rule>
__attribute__((flatten)) void visit_strings(const Rule rule, int64_t begin, int64_t end) {
  const StringsView& strings = rule.column();
  const Seed seed = rule.seed();
  for (int64_t first = begin; first < end; first += kStringBatch) {
    const auto count = static_cast<int>(lesser<int64_t>(kStringBatch, end - first));
    uint64_t left = ~uint64_t{0} >> (64 - count);
    if constexpr (std::is_same_v<Rule, FindKeys>) {
      const auto is_short = [&](int i) { return strings[first + i].size() <= kPieceBytes; };
      if (rule.table.rows() > 0 && (is_short(0) || is_short(count / 2) || is_short(count - 1))) {
        with_known_indices(ShortLookups(rule, seed),
                           [&](const ShortLookups& lookups) { left = lookups.find(first, count); });
      }
    }
    for (int i = 0; strings.valid.exists() && i < count; ++i) {
      if (!strings.valid[first + i]) {
        rule.missing(first + i);
        left &= ~(uint64_t{1} << i);
      }
    }
    visit_chosen(rule, seed, first, left);
  }
}

template <class Rule>
void for_each_string(const Rule& rule) {
  parallel_for(rule.column().count, kGrain / 16,
               [&](int64_t begin, int64_t end) { visit_strings(rule, begin, end); });
}

}  // namespace torch_ops::cpu
