// What is sorted, in which order, and where it goes.
#pragma once

#include <cmath>
#include <type_traits>

#include "schedules/rules.h"

namespace torch_ops {

// Maps the bits of a value to an unsigned rank in the order wanted. Word is uint32_t or uint64_t.
template <class Word>
class Order {
 public:
  static constexpr Word kSign = Word{1} << (8 * sizeof(Word) - 1);

  Order(bool is_float, bool is_signed, bool descending)
      : sign_(is_signed ? kSign : 0),
        float_sign_(is_float ? kSign : 0),
        infinity_(is_float ? bit_cast<Word>(std::numeric_limits<Float>::infinity()) : ~Word{0}),
        direction_(descending ? ~Word{0} : 0) {}

  // Both zeros have one rank, and all NaNs the largest.
  TORCH_OPS_HD Word rank(Word word) const {
    const Word of_number = (word & float_sign_) != 0 ? Word{0} - word : word ^ sign_;
    return (is_nan(word) ? ~Word{0} : of_number) ^ direction_;
  }

  // The value of a rank, unless that is shared.
  TORCH_OPS_HD Word value(Word rank) const {
    rank ^= direction_;
    return (~rank & float_sign_) != 0 ? Word{0} - rank : rank ^ sign_;
  }

  TORCH_OPS_HD bool is_nan(Word word) const { return (word & ~kSign) > infinity_; }

  // Whether values with other bits have the same rank.
  TORCH_OPS_HD bool shares_rank(Word word) const {
    const bool is_zero_or_nan = !(std::abs(bit_cast<Float>(word)) > 0);
    return is_zero_or_nan && float_sign_ != 0;
  }

 private:
  using Float = std::conditional_t<sizeof(Word) == 4, float, double>;

  // Masks, so that one sequence of instructions serves every dtype.
  Word sign_;
  Word float_sign_;
  Word infinity_;
  Word direction_;
};

// Contiguous arrays with an entry per item. Those that are not wanted are null.
template <class Word>
struct SortedItems {
  Word* values = nullptr;    // 0 for an item that is missing or in no list
  bool* valid = nullptr;     // false for those
  int64_t* index = nullptr;  // where each item came from; -1 for one in no list

  TORCH_OPS_HD SortedItems from(int64_t item) const {
    const auto moved = [item](auto* array) { return array == nullptr ? nullptr : array + item; };
    return {moved(values), moved(valid), moved(index)};
  }

  TORCH_OPS_HD void store(int64_t item, Word value, bool present, int64_t source) const {
    if (values != nullptr) {
      values[item] = present ? value : 0;
    }
    if (valid != nullptr) {
      valid[item] = present;
    }
    if (index != nullptr) {
      index[item] = source;
    }
  }
};

// A stable sort within each list, with missing items last. Each device has a schedule for it.
template <class Word>
struct SortLists {
  Lists lists;
  const Word* values;
  MaskView valid;
  Order<Word> order;
  bool positions;  // the index counts within each list, not through the buffer
  SortedItems<Word> out;
};

// The first `k` of what that sort would give, for each list.
template <class Word>
struct SelectFirst {
  Lists lists;
  const Word* values;
  MaskView valid;
  Order<Word> order;
  int k;
  const int64_t* slots;  // offsets of the result, scanned from LengthsUpTo and within `room`
  int64_t room;
  Word* chosen_values;  // one of these two is null
  int64_t* index;
  int64_t* positions;
};

struct LengthsUpTo {
  Lists lists;
  int64_t most;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD int64_t operator()(int64_t list) const { return lesser(lists[list].size(), most); }
};

// The start of each list's `sorted` positions, or with `as_index` the items that they name.
struct FirstSorted {
  static constexpr ItemTraits kTraits{};

  Lists lists;
  const int64_t* sorted;
  bool as_index;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD int64_t of_list(int64_t list) const { return lists[list].begin; }
  TORCH_OPS_HD int64_t operator()(int64_t begin, Place place) const {
    return sorted[begin + place.position] + (as_index ? begin : 0);
  }
};

namespace cpu {

template <class Word>
void sort_lists(const SortLists<Word>& sort);

}  // namespace cpu

namespace cuda {

template <class Word>
void sort_lists(const SortLists<Word>& sort);

inline constexpr int kMostSelected = 32;

// For a `k` from 1 to kMostSelected, and at most INT32_MAX items.
template <class Word>
void select_first(const SelectFirst<Word>& select);

}  // namespace cuda
}  // namespace torch_ops
