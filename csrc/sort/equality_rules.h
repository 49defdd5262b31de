// Rules that compare items within lists, by their ranks.
#pragma once

#include "sort/order.h"

namespace torch_ops {

// Whether an item is first in its list, or differs from the one before. Missing items are equal.
template <class Word>
struct DiffersFromPrevious {
  static constexpr ItemTraits kTraits{};

  struct Nothing {};

  const Word* values;
  MaskView valid;
  Order<Word> order;

  TORCH_OPS_HD Nothing of_list(int64_t /*list*/) const { return {}; }
  TORCH_OPS_HD bool operator()(Nothing /*list*/, Place place) const {
    const int64_t previous = greater<int64_t>(place.item - 1, 0);
    const Word word = values[place.item];
    const bool is_nan = order.is_nan(word);
    const bool differs = order.rank(word) != order.rank(values[previous]);
    const bool is_present = valid[place.item];
    const bool was_present = valid[previous];
    return (place.position == 0) | (is_present != was_present) | (is_present & (is_nan | differs));
  }
};

// Bisects the sorted members of an item's list.
template <class Word>
struct IsAmongSorted {
  static constexpr ItemTraits kTraits{};

  const Word* values;
  Lists member_lists;
  const Word* members;
  MaskView member_valid;
  Order<Word> order;

  auto indices() { return std::array{&member_lists.offsets}; }
  TORCH_OPS_HD Range of_list(int64_t list) const { return member_lists[list]; }
  TORCH_OPS_HD bool operator()(Range list, Place place) const {
    if (list.size() == 0 || order.is_nan(values[place.item])) {
      return false;
    }
    const Word wanted = order.rank(values[place.item]);
    int64_t last = list.begin;  // of those that are not greater
    for (int64_t size = list.size(); size > 1; size -= size / 2) {
      const int64_t middle = last + size / 2;
      const bool is_present = member_valid[middle];
      last = order.rank(members[middle]) <= wanted && is_present ? middle : last;
    }
    return order.rank(members[last]) == wanted && member_valid[last];
  }
};

// Bisects the sorted list of an item's row. Missing items count as greater than any other.
template <class Word>
struct PlaceInSorted {
  static constexpr ItemTraits kTraits{};

  const Word* values;
  Lists sorted_lists;
  const Word* sorted;
  MaskView sorted_valid;
  Order<Word> order;
  bool right;

  auto indices() { return std::array{&sorted_lists.offsets}; }
  TORCH_OPS_HD Range of_list(int64_t list) const { return sorted_lists[list]; }
  TORCH_OPS_HD int64_t operator()(Range list, Place place) const {
    if (list.size() == 0) {
      return 0;
    }
    const Word wanted = order.rank(values[place.item]);
    const auto comes_before = [&](int64_t at) {
      const Word rank = order.rank(sorted[at]);
      return static_cast<bool>(((rank < wanted) | (right & (rank == wanted))) & sorted_valid[at]);
    };
    int64_t last = list.begin;  // of those that come before, if any does
    for (int64_t size = list.size(); size > 1; size -= size / 2) {
      last += comes_before(last + size / 2) ? size / 2 : 0;
    }
    return last - list.begin + (comes_before(last) ? 1 : 0);
  }
};

// Whether an item belongs before the one that it follows.
template <class Word>
struct IsOutOfOrder {
  static constexpr ItemTraits kTraits{};

  struct Nothing {};

  const Word* values;
  MaskView valid;
  Order<Word> order;

  TORCH_OPS_HD Nothing of_list(int64_t /*list*/) const { return {}; }
  TORCH_OPS_HD bool operator()(Nothing /*list*/, Place place) const {
    const int64_t previous = greater<int64_t>(place.item - 1, 0);
    const bool is_less = order.rank(values[place.item]) < order.rank(values[previous]);
    return place.position > 0 && valid[place.item] && (is_less || !valid[previous]);
  }
};

// Leaves the list of the first flagged item, or -1.
struct FirstFlaggedList {
  Lists lists;
  const bool* flags;
  int64_t* list;

  TORCH_OPS_HD uint64_t operator()(int64_t i) const { return flags[i] ? i : kNoCandidate; }
  TORCH_OPS_HD void finish(uint64_t first) const {
    *list = first == kNoCandidate ? -1 : lists.owner(static_cast<int64_t>(first));
  }
};

}  // namespace torch_ops
