// Rules that pick items, or say which to pick.
#pragma once

#include "schedules/rules.h"

namespace torch_ops {

template <class Word>
struct Take {
  static constexpr CellTraits kTraits{};

  struct Cell {
    Word word;
    bool found;
  };

  Rows<Word> table;
  int64_t rows;
  IndexView index;
  int64_t words;
  Word* out;
  bool* found;

  auto indices() { return std::array{&index}; }
  TORCH_OPS_HD Cell read(int64_t i, int64_t column) const {
    const int64_t row = index[i];
    const bool inside = Range{0, rows}.contains(row);
    return {inside && words > 0 ? table(row, column) : Word{}, inside};
  }
  TORCH_OPS_HD void write(int64_t i, int64_t column, const Cell& cell) const {
    if (words > 0) {
      out[i * words + column] = cell.word;
    }
    if (column == 0) {
      found[i] = cell.found;
    }
  }
};

struct RangeLengths {
  IndexView starts;
  IndexView stops;

  auto indices() { return std::array{&starts, &stops}; }
  TORCH_OPS_HD int64_t operator()(int64_t i) const {
    return Range::within(starts[i], stops[i], kMaxIndex).size();
  }
};

struct RangeItems {
  static constexpr ItemTraits kTraits{.may_overrun = true};

  IndexView starts;

  auto indices() { return std::array{&starts}; }
  TORCH_OPS_HD int64_t of_list(int64_t i) const { return greater<int64_t>(starts[i], 0); }
  TORCH_OPS_HD int64_t operator()(int64_t start, Place place) const {
    return saturating_add(start, place.position);
  }
};

struct MatchItems {
  static constexpr ItemTraits kTraits{.may_overrun = true};

  Lists other;
  MaskView list_valid;

  auto indices() { return std::array{&other.offsets}; }
  TORCH_OPS_HD Range of_list(int64_t list) const {
    return list_valid[list] ? other[list] : Range{};
  }
  TORCH_OPS_HD int64_t operator()(Range source, Place place) const {
    return index_at(source, place.position);
  }
};

struct CheckSameLengths {
  Lists lists;
  Lists other;
  MaskView list_valid;

  auto indices() { return std::array{&lists.offsets, &other.offsets}; }
  TORCH_OPS_HD Fault operator()(int64_t list) const {
    const int64_t ours = lists[list].size();
    const int64_t theirs = other[list].size();
    return list_valid[list] && ours != theirs ? Fault{Fault::kLengthDiffers, list, ours, theirs}
                                              : Fault{};
  }
};

struct LocateItems {
  static constexpr ItemTraits kTraits{};

  Lists lists;
  IndexView positions;
  MaskView valid;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD Range of_list(int64_t list) const { return lists[list]; }
  TORCH_OPS_HD int64_t operator()(Range source, Place place) const {
    const int64_t given = positions[place.item];
    const int64_t position = given < 0 ? given + source.size() : given;
    return valid[place.item] ? index_at(source, position) : -1;
  }
};

// The same among `rows` rows. As a check, it finds the positions that are out of range.
struct LocateRows {
  static constexpr CellTraits kTraits{};

  struct Cell {
    int64_t position;
    bool is_present;
  };

  IndexView positions;
  MaskView valid;
  int64_t rows;
  int64_t* out;
  int64_t* met_fault;  // optional; set to 1 if so

  auto indices() { return std::array{&positions}; }
  TORCH_OPS_HD Cell read(int64_t i, int64_t /*column*/) const { return {positions[i], valid[i]}; }
  TORCH_OPS_HD void write(int64_t i, int64_t /*column*/, Cell cell) const {
    const int64_t row = index_at({0, rows}, cell.position + (cell.position < 0 ? rows : 0));
    out[i] = cell.is_present ? row : -1;
    if (cell.is_present && row < 0 && met_fault != nullptr) {
      *static_cast<volatile int64_t*>(met_fault) = 1;
    }
  }
  TORCH_OPS_HD Fault operator()(int64_t i) const {
    return valid[i] && out[i] < 0 ? Fault{Fault::kOutOfRange, i, positions[i], rows} : Fault{};
  }
};

// A position that was present and found no item is out of range.
struct CheckLocated {
  LocateItems rule;
  Lists position_lists;
  const int64_t* located;

  TORCH_OPS_HD Fault operator()(int64_t i) const {
    if (located[i] >= 0 || !rule.valid[i] || !position_lists.visible().contains(i)) {
      return {};
    }
    const int64_t list = clamp<int64_t>(position_lists.owner(i), 0, position_lists.count - 1);
    return {Fault::kOutOfRange, i, rule.positions[i], rule.lists[list].size()};
  }
};

}  // namespace torch_ops
