// Looks up a batch of strings of one piece each, in three tight loops that take no branch on what
// they find. Each loop prefetches what the next will read.
#pragma once

#include <array>

#include "strings/lookup_rules.h"

namespace torch_ops::cpu {

inline constexpr int kStringBatch = 64;
inline constexpr int64_t kBytesAhead = 2048;  // of the strings being read

// It tries the first candidate of the first bucket alone. Returns a bit for each string that this
// does not settle. The table must have keys.
inline uint64_t find_short(const FindKeys& shared, const Seed& shared_seed, int64_t first,
                           int count, const Range* bounds) {
  const Table table = shared.table;
  const Seed seed = shared_seed;
  const uint8_t* const data = shared.queries.data;
  const int64_t size = shared.queries.size;
  std::array<Record, kStringBatch> wanted;
  std::array<uint32_t, kStringBatch> homes;
  std::array<uint32_t, kStringBatch> tags;
  uint64_t left = 0;
  for (int i = 0; i < count; ++i) {
    const Range bytes = bounds[i];
    __builtin_prefetch(data + bytes.begin + kBytesAhead);
    Piece piece{};
    if (bytes.size() <= kPieceBytes && is_inner<3>(size, bytes.begin, bytes.begin)) [[likely]] {
      piece = load_inner_words<3>(data + bytes.begin, static_cast<int>(bytes.size()));
    } else {
      left |= uint64_t{1} << i;
    }
    const uint64_t hash = finish_hash(hash_term(piece, 0, seed), bytes.size(), seed);
    wanted[i] = {piece, bytes.size()};
    homes[i] = table.home(hash);
    tags[i] = table.tag(hash);
    __builtin_prefetch(&table.buckets[homes[i]]);
  }

  std::array<uint32_t, kStringBatch> candidates;
  for (int i = 0; i < count; ++i) {
    candidates[i] = Table::candidate(table.buckets[homes[i]], tags[i]);
    __builtin_prefetch(&table.records[lesser(candidates[i], table.rows() - 1)]);
  }

  int64_t* const codes = shared.codes + first;
  const int64_t unknown = shared.unknown;
  uint64_t unsure = 0;
  for (int i = count - 1; i >= 0; --i) {
    const uint32_t row = lesser(candidates[i], table.rows() - 1);
    const Record& record = table.records[row];
    const int64_t offered = row == candidates[i];
    const int64_t same_bytes = same(record.first, wanted[i].first);
    const int64_t equal = offered & same_bytes & (record.length == wanted[i].length);
    const int64_t absent = (offered ^ 1) & (table.buckets[homes[i]].at[Bucket::kEntries - 1] == 0);
    codes[i] = unknown ^ ((unknown ^ row) & -equal);
    unsure = 2 * unsure + (1 ^ (equal | absent));
  }
  return left | unsure;
}

}  // namespace torch_ops::cpu
