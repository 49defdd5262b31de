// Rules that say which items and lists are hidden, and how lists nest.
#pragma once

#include "schedules/rules.h"

namespace torch_ops {

struct VisibleItems {
  static constexpr CellTraits kTraits{};

  Lists lists;
  MaskView valid;
  bool* out;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD bool read(int64_t item, int64_t /*column*/) const {
    return lists.visible().contains(item) && valid[item];
  }
  TORCH_OPS_HD void write(int64_t item, int64_t /*column*/, bool is_visible) const {
    out[item] = is_visible;
  }
};

// -1 if there is none, which is what kNoCandidate is as a signed number.
struct FirstVisible {
  MaskView visible;
  int64_t* out;

  TORCH_OPS_HD uint64_t operator()(int64_t row) const { return visible[row] ? row : kNoCandidate; }
  TORCH_OPS_HD void finish(uint64_t least) const { *out = static_cast<int64_t>(least); }
};

template <class Word>
struct ReplaceHidden {
  static constexpr CellTraits kTraits{};

  Rows<Word> values;
  MaskView visible;
  const int64_t* first_visible;
  Rows<Word> ones;  // one row
  int64_t words;
  Word* out;

  TORCH_OPS_HD Word read(int64_t row, int64_t column) const {
    const int64_t source = visible[row] ? row : *first_visible;
    return source >= 0 ? values(source, column) : ones(0, column);
  }
  TORCH_OPS_HD void write(int64_t row, int64_t column, Word word) const {
    out[row * words + column] = word;
  }
};

// Range 0 is the rows before the first list, and the last range those after the last list.
struct KeptRanges {
  Lists lists;
  MaskView keep;
  int64_t* starts;
  int64_t* stops;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD void operator()(int64_t i) const {
    const int64_t list = i - 1;
    const bool is_list = Range{0, lists.count}.contains(list);
    const Range range = is_list  ? lists[list]
                        : i == 0 ? Range{0, lists.visible().begin}
                                 : Range{lists.visible().end, lists.items};
    starts[i] = range.begin;
    stops[i] = is_list && !keep[list] ? range.begin : range.end;
  }
};

struct HidesItems {
  Lists lists;
  MaskView keep;
  bool* out;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD uint64_t operator()(int64_t list) const {
    return !keep[list] && lists[list].size() > 0 ? 0 : kNoCandidate;
  }
  TORCH_OPS_HD void finish(uint64_t least) const { *out = least != kNoCandidate; }
};

struct TrimLists {
  Lists lists;
  Lists outer;  // over those lists
  int64_t* out;

  auto indices() { return std::array{&lists.offsets, &outer.offsets}; }
  TORCH_OPS_HD void operator()(int64_t i) const {
    const Range held = outer.visible();
    out[i] = lists.offsets[clamp(i, held.begin, held.end)];
  }
};

struct CheckedIndex {
  IndexView index;
  MaskView valid;
  int64_t rows;
  int64_t* out;

  auto indices() { return std::array{&index}; }
  TORCH_OPS_HD void operator()(int64_t i) const {
    out[i] = valid[i] ? index_at({0, rows}, index[i]) : -1;
  }
};

struct CheckPresentIndex {
  CheckIndex check;
  MaskView valid;

  TORCH_OPS_HD Fault operator()(int64_t i) const { return valid[i] ? check(i) : Fault{}; }
};

struct KeptLengths {
  Lists lists;
  MaskView keep;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD int64_t operator()(int64_t list) const {
    return keep[list] ? lists[list].size() : 0;
  }
};

struct PartnerLength {
  static constexpr ItemTraits kTraits{.may_overrun = true};

  Lists partners;

  auto indices() { return std::array{&partners.offsets}; }
  TORCH_OPS_HD int64_t of_list(int64_t list) const { return partners[list].size(); }
  TORCH_OPS_HD int64_t operator()(int64_t length, Place /*place*/) const { return length; }
};

}  // namespace torch_ops
