// Rules that fill and probe a table.
//
// A per-key rule has `column()`, `table`, `seed()`, `missing(row)` and `operator()(team, row,
// key)`. Its schedule hashes each key of the column, with a team that suits a string's length. One
// with no `table` or `seed()` gets the string's Range in place of its key.
#pragma once

#include "schedules/rules.h"
#include "strings/table.h"

namespace torch_ops {

struct ClearTable {
  Bucket* buckets;
  Seed* stored_seed;  // optional
  Seed seed;

  TORCH_OPS_HD void operator()(int64_t i) const {
    buckets[i] = Bucket{};
    if (i == 0 && stored_seed != nullptr) {
      *stored_seed = seed;
    }
  }
};

template <class AnyTable>
struct InsertInto {
  using Record = typename AnyTable::Record;

  AnyTable table;
  Seed hash_seed;

  TORCH_OPS_HD const typename AnyTable::Keys& column() const { return table.keys; }
  TORCH_OPS_HD Seed seed() const { return hash_seed; }
  TORCH_OPS_HD void missing(int64_t row) const { store(row, Record::missing()); }

  template <class Team>
  TORCH_OPS_HD void operator()(const Team& team, int64_t row,
                               const typename AnyTable::Key& key) const {
    if (team.rank() == 0) {
      store(row, Record::of(key));
    }
    table.template insert<Duplicates::kLastWins>(team, row, key);
  }

 private:
  TORCH_OPS_HD void store(int64_t row, const Record& record) const {
    if (table.records != nullptr) {
      table.records[row] = record;
    }
  }
};

template <class AnyTable>
struct FindIn {
  typename AnyTable::Keys queries;
  AnyTable table;
  const Seed* stored_seed;
  int64_t* codes;
  int64_t unknown;
  int64_t null;

  TORCH_OPS_HD const typename AnyTable::Keys& column() const { return queries; }
  TORCH_OPS_HD Seed seed() const { return *stored_seed; }
  TORCH_OPS_HD void missing(int64_t row) const { codes[row] = null; }

  template <class Team>
  TORCH_OPS_HD void operator()(const Team& team, int64_t row,
                               const typename AnyTable::Key& key) const {
    const int64_t found = table.find(team, queries, key);
    if constexpr (kReadsOnce<Team>) {
      store_once(&codes[row], found < 0 ? unknown : found);
    } else if (team.rank() == 0) {
      codes[row] = found < 0 ? unknown : found;
    }
  }
};

using InsertKeys = InsertInto<Table>;
using FindKeys = FindIn<Table>;
using FindIntegers = FindIn<IntegerTable>;

// A column and its vocabulary, small enough to share a launch with others.
struct SmallLookup {
  static constexpr int64_t kMaxUnindexedKeys = 1024;  // their table lives in shared memory
  static constexpr int64_t kMaxQueries = 65536;
  static constexpr int64_t kMaxBytes = 1 << 21;  // no string gets more than a warp

  StringsView queries;
  StringsView vocab;
  void* index;  // null if there is none
  int64_t* codes;

  bool qualifies() const {
    return queries.count <= kMaxQueries && queries.size <= kMaxBytes &&
           (index != nullptr || (vocab.count <= kMaxUnindexedKeys && vocab.size <= kMaxBytes));
  }
};

// A batch of columns of codes, each with its own map.
struct RemapCodes {
  static constexpr CellTraits kTraits{};

  static constexpr int kMaxColumns = 64;

  struct Map {
    IndexView values;
    int64_t size;
  };

  IndexView codes;  // by element
  int64_t row_stride;
  int64_t column_stride;
  int64_t all_columns;
  int64_t first_column;
  int64_t* out;
  Map maps[kMaxColumns];

  TORCH_OPS_HD int64_t code(int64_t row, int64_t column) const {
    return codes[row * row_stride + (first_column + column) * column_stride];
  }
  TORCH_OPS_HD int64_t read(int64_t row, int64_t column) const {
    const int64_t at = code(row, column);
    return Range{0, maps[column].size}.contains(at) ? maps[column].values[at] : -1;
  }
  TORCH_OPS_HD void write(int64_t row, int64_t column, int64_t value) const {
    out[row * all_columns + first_column + column] = value;
  }
};

// Reports a code by its place in the flattened [rows, all_columns] matrix.
struct CheckCodes {
  RemapCodes batch;
  int64_t columns;

  TORCH_OPS_HD Fault operator()(int64_t cell) const {
    const int64_t row = cell / columns;
    const int64_t column = cell - row * columns;
    const int64_t code = batch.code(row, column);
    const int64_t size = batch.maps[column].size;
    const int64_t place = row * batch.all_columns + batch.first_column + column;
    return code >= size ? Fault{Fault::kOutOfRange, place, code, size} : Fault{};
  }
};

}  // namespace torch_ops
