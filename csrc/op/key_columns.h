// A column of strings or of integers as an operator receives it: checked once, then viewed.
#pragma once

#include "core/key_views.h"
#include "op/readback.h"

namespace torch_ops {

// Which arguments a column came in: `data`, `vocab_data` or `other_data`, and so on.
enum class Role : uint8_t { kQueries, kVocab, kOther };

class StringColumn {
 public:
  // Checks shapes, dtypes and devices. `strings` is the public struct, which this layer cannot
  // name. `entry` is the column's place in a list of them.
  template <class Strings>
  StringColumn(const Arguments& args, Strings strings, Role role = Role::kQueries,
               int64_t entry = -1)
      : data_(std::move(strings.data)),
        bounds_(std::move(strings.bounds)),
        stops_(std::move(strings.stops)),
        valid_(std::move(strings.valid)),
        role_(role),
        entry_(entry) {
    prepare(args);
  }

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
  void prepare(const Arguments& args);

  Tensor data_;
  Tensor bounds_;  // offsets, or starts
  OptionalTensor stops_;
  OptionalTensor valid_;
  Role role_;
  int64_t entry_;
  SymInt rows_;
};

class IntegerColumn {
 public:
  // `values` has any shape and any integer dtype, or bool. `valid` has the same shape.
  IntegerColumn(const Arguments& args, Name name, const Tensor& values, Name valid_name,
                const OptionalTensor& valid);

  // The number of integers, over all dimensions.
  const SymInt& rows() const { return rows_; }
  IntegersView view() const;

 private:
  Tensor bits_;
  OptionalTensor valid_;
  SymInt rows_;
  bool is_uint64_;
};

}  // namespace torch_ops
