// Looks up a batch of strings of one piece each, in tight loops that take no branch on what they
// find. Each loop prefetches what the next will read. Only the first candidate of the first bucket
// is tried.
#pragma once

#include <array>

#include "schedules/cpu/specialize.h"
#include "strings/lookup_rules.h"

namespace torch_ops::cpu {

inline constexpr int kStringBatch = 64;

class ShortLookups {
 public:
  // The table must have keys.
  ShortLookups(const FindKeys& rule, const Seed& seed)
      : queries_(rule.queries),
        table_(rule.table),
        seed_(seed),
        codes_(rule.codes),
        unknown_(rule.unknown) {}

  auto indices() { return std::array{&queries_.starts, &queries_.stops}; }

  // Returns a bit for each string that it does not settle.
  uint64_t find(int64_t first, int count) const {
    uint64_t left = 0;
    const auto leave = [&](int i) { left |= uint64_t{1} << i; };
    std::array<Query, kStringBatch> queries;
    for (int i = 0; i < count; ++i) {
      if (!read(first + i, queries[i])) [[unlikely]] {
        queries[i] = {};
        leave(i);
      }
      __builtin_prefetch(&table_.buckets[queries[i].home]);
    }
    std::array<uint32_t, kStringBatch> candidates;
    for (int i = 0; i < count; ++i) {
      candidates[i] = candidate(queries[i]);
      __builtin_prefetch(&table_.records[lesser(candidates[i], table_.rows() - 1)]);
    }
    for (int i = 0; i < count; ++i) {
      if (!settle(first + i, queries[i], candidates[i])) [[unlikely]] {
        leave(i);
      }
    }
    return left;
  }

 private:
  struct Query {
    Piece piece;
    int64_t length;
    uint32_t home;
    uint32_t tag;
  };

  // False for a string that is longer, or near an end of the buffer.
  TORCH_OPS_HD bool read(int64_t row, Query& query) const {
    const int64_t begin = queries_.starts[row];
    const auto length = static_cast<int64_t>(static_cast<uint64_t>(queries_.stops[row]) - begin);
    if (!Range{0, kPieceBytes + 1}.contains(length) || !is_inner<3>(queries_.size, begin, begin)) {
      return false;
    }
    const Piece piece = load_inner_words<3>(queries_.data + begin, static_cast<int>(length));
    const uint64_t hash = finish_hash(hash_term(piece, 0, seed_), length, seed_);
    query = {piece, length, table_.home(hash), table_.tag(hash)};
    return true;
  }

  // Table::candidate, on all entries at once.
  TORCH_OPS_HD uint32_t candidate(const Query& query) const {
    using Entries [[gnu::vector_size(sizeof(Bucket))]] = uint32_t;
    Entries rows = (bit_cast<Entries>(table_.buckets[query.home]) ^ query.tag) - 1;
    const Entries halves = __builtin_shufflevector(rows, rows, 2, 3, 0, 1);
    rows = halves < rows ? halves : rows;
    const Entries pairs = __builtin_shufflevector(rows, rows, 1, 0, 3, 2);
    return (pairs < rows ? pairs : rows)[0];
  }

  // Writes a code, and returns whether it is final.
  TORCH_OPS_HD bool settle(int64_t query_row, const Query& query, uint32_t candidate) const {
    const uint32_t row = lesser(candidate, table_.rows() - 1);
    const Record& record = table_.records[row];
    const uint64_t differences =
        (record.first.at[0] ^ query.piece.at[0]) | (record.first.at[1] ^ query.piece.at[1]) |
        (record.first.at[2] ^ query.piece.at[2]) | (record.length ^ query.length);
    const uint64_t offered = -static_cast<uint64_t>(candidate == row);
    const uint64_t last_entry = table_.buckets[query.home].at[Bucket::kEntries - 1];
    codes_[query_row] = unknown_ ^ static_cast<int64_t>((unknown_ ^ row) & offered);
    return ((differences & offered) | (last_entry & ~offered)) == 0;
  }

  StringsView queries_;
  Table table_;
  Seed seed_;
  int64_t* codes_;
  int64_t unknown_;
};

}  // namespace torch_ops::cpu
