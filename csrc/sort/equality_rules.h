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
  static constexpr ItemTraits kTraits{.writes_runs = true};

  const Word* values;
  Lists sorted_lists;
  const Word* sorted;
  MaskView sorted_valid;
  Order<Word> order;
  bool right;

  auto indices() { return std::array{&sorted_lists.offsets}; }
  TORCH_OPS_HD Range of_list(int64_t list) const { return sorted_lists[list]; }
  TORCH_OPS_HD int64_t operator()(Range list, Place place) const {
    int64_t found = 0;
    search<1>(list, place.item, &found);
    return found;
  }

  // Each step of a search waits for the one before, so a CPU takes several searches in turn.
  void write_run(Range list, Range items, int64_t* out) const {
    constexpr int kAtOnce = 8;
    for (int64_t next = items.begin; next < items.end; next += kAtOnce) {
      const int64_t first = lesser(next, items.end - kAtOnce);
      search<kAtOnce>(list, first, out + (first - items.begin));
    }
  }

 private:
  template <int kCount>
  TORCH_OPS_HD void search(Range list, int64_t first, int64_t* out) const {
    Word wanted[kCount];
    int64_t last[kCount];  // of those that come before, if any does
    for (int k = 0; k < kCount; ++k) {
      wanted[k] = order.rank(values[first + k]);
      last[k] = list.begin;
    }
    const auto comes_before = [&](int k, int64_t at) -> int64_t {
      const Word rank = order.rank(sorted[at]);
      return ((rank < wanted[k]) | (right & (rank == wanted[k]))) & sorted_valid[at];
    };
    for (int64_t size = list.size(); size > 1; size -= size / 2) {
      TORCH_OPS_UNROLL
      for (int k = 0; k < kCount; ++k) {
        last[k] += size / 2 & -comes_before(k, last[k] + size / 2);
      }
    }
    for (int k = 0; k < kCount; ++k) {
      out[k] = list.size() == 0 ? 0 : last[k] - list.begin + comes_before(k, last[k]);
    }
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
