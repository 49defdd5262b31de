// Rules over one column: distinct keys, and the order and compaction of strings.
#pragma once

#include "schedules/rules.h"
#include "strings/table.h"

namespace torch_ops {

// Finding distinct keys takes four steps, which pass each row's state along in `links`.

// 1. A per-key rule (strings/lookup_rules.h): links each row to its entry in the table.
template <class AnyTable>
struct LinkToEntries {
  AnyTable table;
  Seed hash_seed;
  int64_t* links;

  TORCH_OPS_HD const typename AnyTable::Keys& column() const { return table.keys; }
  TORCH_OPS_HD Seed seed() const { return hash_seed; }
  TORCH_OPS_HD void missing(int64_t row) const { links[row] = -1; }

  template <class Team>
  TORCH_OPS_HD void operator()(const Team& team, int64_t row,
                               const typename AnyTable::Key& key) const {
    const int64_t entry = table.template insert<Duplicates::kFirstWins>(team, row, key);
    if (team.rank() == 0) {
      links[row] = entry;
    }
  }
};

// 2. Links each row to the first row with its key.
struct LinkToFirstRows {
  static constexpr CellTraits kTraits{};

  const uint32_t* entries;  // the table's buckets, end to end
  uint32_t row_mask;
  int64_t* links;

  TORCH_OPS_HD int64_t read(int64_t row, int64_t /*column*/) const {
    return links[row] < 0 ? -1 : int64_t{entries[links[row]] & row_mask} - 1;
  }
  TORCH_OPS_HD void write(int64_t row, int64_t /*column*/, int64_t first) const {
    links[row] = first;
  }
};

// 3. Scanned, to number the first rows.
struct IsFirstRow {
  const int64_t* links;
  TORCH_OPS_HD int64_t operator()(int64_t row) const { return links[row] == row ? 1 : 0; }
};

// 4. Replaces each link by its key's number, and fills in the rest.
struct NumberKeys {
  int64_t* links;
  const int64_t* numbers;
  int64_t capacity;
  int64_t* first_rows;
  int64_t* counts;

  TORCH_OPS_HD void operator()(int64_t row) const {
    const int64_t first = links[row];
    const int64_t number = first < 0 || numbers[first] >= capacity ? -1 : numbers[first];
    links[row] = number;
    if (number >= 0) {
      atomic_increment(&counts[number]);
      if (first == row) {
        first_rows[number] = row;
      }
    }
  }
};

struct ByteOrder {
  struct Key {
    uint64_t prefix;  // the first 8 bytes, big-endian, which settle most comparisons
    int64_t row;
  };

  StringsView strings;

  TORCH_OPS_HD Key key(int64_t row) const {
    return {strings.valid[row] ? big_endian(strings.piece(strings[row], 0).at[0]) : ~uint64_t{0},
            row};
  }

  TORCH_OPS_HD bool operator()(const Key& a, const Key& b) const {
    return a.prefix != b.prefix ? a.prefix < b.prefix : precedes(a.row, b.row);
  }

  // Out of line: a merge sort would inline it dozens of times.
  TORCH_OPS_HD_OUTLINED bool precedes(int64_t row_a, int64_t row_b) const {
    if (!strings.valid[row_a] || !strings.valid[row_b]) {
      return strings.valid[row_a];
    }
    const Range a = strings[row_a];
    const Range b = strings[row_b];
    const int64_t shared = a.begin == b.begin ? 0 : lesser(a.size(), b.size());
    for (int64_t skipped = 0; skipped < shared; skipped += kPieceBytes) {
      const Piece of_a = strings.piece(a, skipped);
      const Piece of_b = strings.piece(b, skipped);
      TORCH_OPS_UNROLL
      for (int word = 0; word < 3; ++word) {
        if (of_a.at[word] != of_b.at[word]) {
          return big_endian(of_a.at[word]) < big_endian(of_b.at[word]);
        }
      }
    }
    return a.size() < b.size();
  }
};

struct StringLengths {
  StringsView strings;
  TORCH_OPS_HD int64_t operator()(int64_t row) const {
    const int64_t length = strings[row].size();
    return strings.valid[row] ? length : 0;
  }
};

struct CopyBytes {
  static constexpr ItemTraits kTraits{};

  StringsView strings;

  TORCH_OPS_HD int64_t of_list(int64_t row) const { return strings[row].begin; }
  TORCH_OPS_HD uint8_t operator()(int64_t start, Place place) const {
    return strings.data[start + place.position];
  }
};

}  // namespace torch_ops
