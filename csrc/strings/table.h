// The hash table of strings and of integers, and the layout of the index tensor that stores one.
//
// Buckets of four 32-bit entries are probed linearly. An entry is 0, or a row + 1 under as many
// bits of the hash as are left. A record per row holds an integer, or a string's length and first
// piece, which settles a short key in one more read. Buckets and records are dense, so the table
// stays in cache far longer than one with the keys in its slots. A hash only finds candidates;
// bytes decide.
#pragma once

#include "core/atomics.h"
#include "strings/keys.h"

namespace torch_ops {

struct alignas(16) Bucket {
  static constexpr int kEntries = 4;
  uint32_t at[kEntries];
};

// A package aligns its constants to no more than this, and an index that lacked it would be copied.
struct alignas(16) Record {
  Piece first;
  int64_t length;

  static TORCH_OPS_HD Record of(const Key& key) { return {key.own, key.bytes.size()}; }
  static TORCH_OPS_HD Record missing() { return {{}, -1}; }
};

struct IntegerRecord {
  int64_t bits;

  static TORCH_OPS_HD IntegerRecord of(const IntegerKey& key) { return {key.bits}; }
  static TORCH_OPS_HD IntegerRecord missing() { return {}; }  // no entry leads to it
};

inline constexpr int64_t kMaxTableRows = (int64_t{1} << 31) - 2;

enum class Duplicates : uint8_t { kLastWins, kFirstWins };

template <class KeysView, class OneKey, class KeyRecord>
struct KeyTable {
  using Keys = KeysView;
  using Key = OneKey;
  using Record = KeyRecord;

  Keys keys;
  Bucket* buckets;  // keys.count + 1
  Record* records;  // keys.count, or null
  uint32_t row_mask;

  static TORCH_OPS_HD KeyTable of(const Keys& keys, Bucket* buckets, Record* records) {
    auto mask = static_cast<uint32_t>(keys.count);
    for (int shift = 1; shift < 32; shift *= 2) {
      mask |= mask >> shift;
    }
    return {keys, buckets, records, mask};
  }

  TORCH_OPS_HD uint32_t rows() const { return static_cast<uint32_t>(keys.count); }
  TORCH_OPS_HD uint32_t home(uint64_t hash) const { return (hash >> 32) * (rows() + 1) >> 32; }
  TORCH_OPS_HD uint32_t next(uint32_t bucket) const { return bucket == rows() ? 0 : bucket + 1; }
  TORCH_OPS_HD uint32_t tag(uint64_t hash) const { return static_cast<uint32_t>(hash) & ~row_mask; }

  // Below rows() only if the entry is in use, carries `tag` and is in range, whatever its bits.
  static TORCH_OPS_HD uint32_t row_of(uint32_t entry, uint32_t tag) { return (entry ^ tag) - 1; }

  // The lowest row from `from` on that the bucket offers for `tag`; rows() or more if there is
  // none.
  static TORCH_OPS_HD uint32_t candidate(const Bucket& bucket, uint32_t tag, uint32_t from = 0) {
    uint32_t lowest = ~from;
    TORCH_OPS_UNROLL
    for (const uint32_t entry : bucket.at) {
      lowest = lesser(lowest, row_of(entry, tag) - from);
    }
    return lowest + from;
  }

  // The row that equals `key`, one of `queries`, or -1. It ends even if no bucket has room.
  template <class Team>
  TORCH_OPS_HD int64_t find(const Team& team, const Keys& queries, const Key& key) const {
    const uint32_t wanted = tag(key.hash);
    const uint32_t first = home(key.hash);
    uint32_t at = first;
    do {
      const Bucket bucket = buckets[at];
      for (uint32_t row = candidate(bucket, wanted); row < rows();
           row = candidate(bucket, wanted, row + 1)) {
        if (matches(team, queries, key, row)) {
          return row;
        }
      }
      if (bucket.at[Bucket::kEntries - 1] == 0) {
        break;
      }
      at = next(at);
    } while (at != first);
    return -1;
  }

  // Adds one of the table's own keys, beside other threads doing the same. Returns the number of
  // its entry, which never moves.
  template <Duplicates kDuplicates, class Team>
  TORCH_OPS_HD int64_t insert(const Team& team, int64_t row, const Key& key) const {
    const uint32_t wanted = tag(key.hash);
    const uint32_t mine = wanted | static_cast<uint32_t>(row + 1);
    const bool leads = team.rank() == 0;
    for (uint32_t at = home(key.hash);; at = next(at)) {
      for (int place = 0; place < Bucket::kEntries; ++place) {
        uint32_t* const entry = &buckets[at].at[place];
        uint32_t seen = leads ? atomic_load(entry) : 0;
        if (leads && seen == 0) {
          seen = atomic_exchange_if(entry, 0, mine);
        }
        seen = static_cast<uint32_t>(team.sum(seen));
        const uint32_t other = row_of(seen, wanted);
        const bool duplicate = other < rows() && equals(team, keys, key, keys, other);
        if (duplicate && leads) {
          if constexpr (kDuplicates == Duplicates::kLastWins) {
            atomic_raise(entry, mine);
          } else {
            atomic_lower(entry, mine);
          }
        }
        if (seen == 0 || duplicate) {
          return int64_t{at} * Bucket::kEntries + place;
        }
      }
    }
  }

 private:
  template <class Team>
  TORCH_OPS_HD bool matches(const Team& team, const StringsView& strings, const Key& key,
                            uint32_t row) const {
    if constexpr (std::is_base_of_v<OneThread, Team>) {
      if (records != nullptr && key.bytes.size() <= kPieceBytes) {
        const Record record = kReadsOnce<Team> ? load_once(&records[row]) : records[row];
        const bool same_bytes =
            same(record.first, key.own);  // first, so that both halves load at once
        return same_bytes && record.length == key.bytes.size();
      }
    }
    return equals(team, strings, key, keys, row);
  }

  // A table of integers that is searched always has records.
  TORCH_OPS_HD bool matches(OneThread /*team*/, const IntegersView& integers, const Key& key,
                            uint32_t row) const {
    return records[row].bits == key.bits && integers.agrees_on(key.bits, keys);
  }
};

using Table = KeyTable<StringsView, Key, Record>;
using IntegerTable = KeyTable<IntegersView, IntegerKey, IntegerRecord>;

// An int64 tensor of shape [kVersion, words]: the seed, then the records and the buckets, whichever
// need more alignment first. The version is in the shape so that an index stored in an exported
// program is recognized without a read-back.
struct IndexLayout {
  static constexpr int64_t kVersion = 1;

  template <class AnyTable, class Size>
  static Size words(const Size& rows) {
    constexpr int64_t kPerRow = (sizeof(typename AnyTable::Record) + sizeof(Bucket)) / 8;
    constexpr int64_t kFixed = (sizeof(Seed) + sizeof(Bucket)) / 8;
    return rows * kPerRow + kFixed;
  }

  static TORCH_OPS_HD Seed* seed(void* index) { return static_cast<Seed*>(index); }

  static TORCH_OPS_HD Table table(void* index, const StringsView& keys) {
    auto* const records = reinterpret_cast<Record*>(seed(index) + 1);
    return Table::of(keys, reinterpret_cast<Bucket*>(records + keys.count), records);
  }

  static TORCH_OPS_HD IntegerTable table(void* index, const IntegersView& keys) {
    auto* const buckets = reinterpret_cast<Bucket*>(seed(index) + 1);
    return IntegerTable::of(keys, buckets,
                            reinterpret_cast<IntegerRecord*>(buckets + keys.count + 1));
  }
};

}  // namespace torch_ops
