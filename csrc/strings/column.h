// A column of strings as an operator receives it: checked once, then viewed.
#pragma once

#include "op/readback.h"
#include "strings/cpu/for_each_string.h"
#include "strings/cuda/schedules.h"
#include "torch_ops/strings.h"

namespace torch_ops {

// Which arguments a column came in: `data`, `vocab_data` or `other_data`, and so on.
enum class Role : uint8_t { kQueries, kVocab, kOther };

class Column {
 public:
  // Checks shapes, dtypes and devices. `entry` is the column's place in a list of them.
  Column(const Arguments& args, Strings strings, Role role = Role::kQueries, int64_t entry = -1);

  const SymInt& rows() const { return rows_; }
  StringsView view() const;
  void check_bounds(Readback& readback) const;

 private:
  // An argument's name in each role.
  using Names = std::array<const char*, 3>;
  static constexpr Names kData{"data", "vocab_data", "other_data"};
  static constexpr Names kOffsets{"offsets", "vocab_offsets", "other_offsets"};
  static constexpr Names kStarts{"starts", "vocab_starts", "other_starts"};
  static constexpr Names kStops{"stops", "vocab_stops", "other_stops"};
  static constexpr Names kValid{"valid", "vocab_valid", "other_valid"};

  Name name(const Names& names) const { return {names[static_cast<size_t>(role_)], entry_}; }

  Strings strings_;
  Role role_;
  int64_t entry_;
  SymInt rows_;
};

// The starts and stops of a column in either form, for a `.view` overload.
Tensor starts_of(const Strings& strings);
Tensor stops_of(const Strings& strings);

// For tables that no caller sees. It is drawn once per process, so that crafted keys cannot
// cluster.
const Seed& private_seed();

template <class Rule>
void for_each_string(const Launcher& run, const Rule& rule) {
  if (rule.strings().count > 0) {
    TORCH_OPS_ON_DEVICE(run, for_each_string(rule));
  }
}

// Refuses more strings than a table's entries can number.
void require_table_fits(const Arguments& args, int64_t rows);

}  // namespace torch_ops
