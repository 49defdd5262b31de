// Rules that enumerate tuples of items. A tuple is computed from its rank alone, so one huge list
// is shared among threads as evenly as many small ones.
#pragma once

#include <cmath>

#include "schedules/rules.h"

namespace torch_ops {

// n choose k, saturating once it is within a factor k of overflow.
TORCH_OPS_HD int64_t binomial(int64_t n, int64_t k) {
  if (n < k) {
    return 0;
  }
  if (k <= 3 && n < (1 << 20)) {  // without a division by a variable
    return k == 3 ? n * (n - 1) * (n - 2) / 6 : k == 2 ? n * (n - 1) / 2 : k == 1 ? n : 1;
  }
  k = lesser(k, n - k);
  int64_t result = 1;
  for (int64_t i = 1; i <= k; ++i) {
    result = saturating_multiply(result, n - k + i);
    if (result == kMaxIndex) {
      break;
    }
    result /= i;
  }
  return result;
}

struct CombinationCounts {
  Lists lists;
  int64_t n;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD int64_t operator()(int64_t list) const { return binomial(lists[list].size(), n); }
};

// The combinatorial number system, counted from the last combination to get lexical order.
struct Combinations {
  static constexpr ItemTraits kTraits{.has_columns = true};

  struct Source {
    int64_t origin;
    int64_t length;
    int64_t combinations;
  };

  Lists lists;
  int64_t n;
  bool as_index;  // members are counted through the buffer, and not within their list

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD int64_t origin(int64_t list, int64_t /*column*/) const {
    return as_index ? lists[list].begin : 0;
  }
  TORCH_OPS_HD Source of_list(int64_t list) const {
    const int64_t length = lists[list].size();
    return {origin(list, 0), length, binomial(length, n)};
  }
  TORCH_OPS_HD int64_t operator()(Source source, Place place) const {
    return source.origin + position(source, place);
  }

 private:
  TORCH_OPS_HD int64_t position(Source source, Place place) const {
    int64_t rest = source.combinations - 1 - place.position;
    if (n == 2 && source.length <= kMostPairedAtOnce) {
      const int larger = larger_digit(static_cast<int>(rest));
      const int smaller = static_cast<int>(rest) - (larger * (larger - 1) >> 1);
      return static_cast<int>(source.length) - 1 - (place.column == 0 ? larger : smaller);
    }
    int64_t digit = source.length;
    for (int64_t k = n; k >= n - place.column; --k) {
      // The largest digit below the last with binomial(digit, k) <= rest.
      int64_t low = k == 1 ? rest : k - 1;
      for (int64_t high = k == 1 ? rest : digit - 1; low < high;) {
        const int64_t middle = high - (high - low) / 2;
        if (binomial(middle, k) <= rest) {
          low = middle;
        } else {
          high = middle - 1;
        }
      }
      digit = low;
      rest -= binomial(digit, k);
    }
    return source.length - 1 - digit;
  }

  // For pairs from lists up to this long, float32 finds the digit with no search.
  static constexpr int kMostPairedAtOnce = 1 << 10;

  // The largest with binomial(digit, 2) <= rest.
  static TORCH_OPS_HD int larger_digit(int rest) {
    return static_cast<int>(std::sqrt(8 * static_cast<float>(rest) + 4) + 1) / 2;
  }
};

struct Factors {
  static constexpr int kMax = 8;
  Lists lists[kMax];
  int count;
};

struct ProductCounts {
  Factors factors;

  TORCH_OPS_HD int64_t operator()(int64_t list) const {
    int64_t product = 1;
    for (int i = 0; i < factors.count; ++i) {
      product = saturating_multiply(product, factors.lists[i][list].size());
    }
    return product;
  }
};

struct Products {
  static constexpr ItemTraits kTraits{.has_columns = true};

  Factors factors;
  bool as_index;  // as for Combinations

  struct Source {
    int64_t list;
    int64_t last_length;  // of the last factor's list
  };

  TORCH_OPS_HD int64_t origin(int64_t list, int64_t column) const {
    return as_index ? factors.lists[column][list].begin : 0;
  }
  TORCH_OPS_HD Source of_list(int64_t list) const {
    return {list, factors.lists[factors.count - 1][list].size()};
  }
  TORCH_OPS_HD int64_t operator()(Source source, Place place) const {
    return origin(source.list, place.column) + position(source, place);
  }

 private:
  TORCH_OPS_HD int64_t position(Source source, Place place) const {
    int64_t rest = place.position;
    int64_t length = source.last_length;
    for (int i = factors.count - 1; i > 0; length = factors.lists[i][source.list].size()) {
      const bool is_narrow = (rest | length) >> 32 == 0;
      const int64_t quotient =
          is_narrow ? static_cast<uint32_t>(rest) / static_cast<uint32_t>(length) : rest / length;
      if (i == place.column) {
        return rest - quotient * length;
      }
      rest = quotient;
      if (--i == 0) {
        break;
      }
    }
    return rest;
  }
};

}  // namespace torch_ops
