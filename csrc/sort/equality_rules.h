// Rules that find equal items within lists, by their ranks.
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

}  // namespace torch_ops
