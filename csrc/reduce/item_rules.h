// Rules that go with the reducers: from lists back to their items, and running sums.
#pragma once

#include "reduce/statistics.h"

namespace torch_ops {

template <class Word>
struct Broadcast {
  static constexpr bool kMayOverrun = true;

  Rows<Word> per_list;
  MaskView valid;

  TORCH_OPS_HD auto operator()(int64_t list) const {
    return [row = per_list.data + list * per_list.stride, valid = valid](Place place) {
      const Word word = row[place.column];
      return valid[place.item] ? word : Word{};
    };
  }
};

struct CountItems {
  Lists lists;
  int64_t* counts;

  TORCH_OPS_HD int64_t read(int64_t list, int64_t /*column*/) const { return lists[list].size(); }
  TORCH_OPS_HD void write(int64_t list, int64_t /*column*/, int64_t count) const {
    counts[list] = count;
  }
};

template <class T>
struct Softmax {
  Rows<T> values;
  Rows<reducers::SoftmaxScale<T>> scales;
  MaskView valid;

  TORCH_OPS_HD auto operator()(int64_t list) const {
    return [this, list](Place place) {
      const reducers::SoftmaxScale<T> scale = scales(list, place.column);
      const T share = std::exp(values(place.item, place.column) - scale.peak) * scale.factor;
      return valid[place.item] ? share : 0;
    };
  }
};

// The gradient of min and max: shared evenly among ties, and NaN where the result is, as in amax.
template <class T>
struct ShareAmongTies {
  Rows<T> values;
  Rows<T> results;
  Rows<T> grads;
  Rows<T> ties;
  MaskView valid;
  bool skip_nan;

  TORCH_OPS_HD auto operator()(int64_t list) const {
    return [this, list](Place place) -> T {
      const T value = values(place.item, place.column);
      const T result = results(list, place.column);
      const T share = grads(list, place.column) * reducers::reciprocal(ties(list, place.column));
      const bool present = valid[place.item] && !(skip_nan && is_nan(value));
      return !present ? 0 : is_nan(result) ? result : value == result ? share : 0;
    };
  }
};

// Running sums, a chunk of one column per call, in a fixed order.
//
// A first pass writes the sum that each full chunk ends on to `tails`. Their own running sums,
// found in the same way one level up, are the `carries` that the second pass starts from. Level k
// sees the lists' bounds divided by kChunk^k.
template <class Item, class Sum>
struct RunningSums {
  static constexpr int kChunkBits = 6;
  static constexpr int64_t kChunk = int64_t{1} << kChunkBits;

  Lists lists;
  bool reverse;
  int level;
  int64_t columns;
  Rows<Item> in;
  MaskView valid;
  Sum* tails;  // null in the second pass
  const Sum* carries;
  Item* out;

  TORCH_OPS_HD void operator()(int64_t task) const {
    const int64_t chunk = task / columns;
    const int64_t column = task - chunk * columns;
    const Range visible = lists.visible();
    const int64_t first = chunk * kChunk;
    const int64_t last = lesser(first + kChunk, visible.size() >> (level * kChunkBits));
    int64_t next = bound_after(first, 0, visible);
    const bool continues = first < last && chunk > 0 && bound(next - 1, visible) < first;
    Sum sum = continues && carries != nullptr ? carries[(chunk - 1) * columns + column] : 0;
    int64_t end = bound(next, visible);
    for (int64_t at = first; at < last; ++at) {
      if (at >= end) {
        next = bound_after(at, next + 1, visible);
        end = bound(next, visible);
        sum = 0;
      }
      const int64_t row = level > 0 ? at : reverse ? visible.end - 1 - at : visible.begin + at;
      const bool present = valid[row];
      sum += present ? in(row, column) : 0;
      if (tails == nullptr) {
        out[row * columns + column] = present ? static_cast<Item>(sum) : 0;
      }
    }
    if (tails != nullptr) {
      tails[task] = sum;
    }
  }

 private:
  TORCH_OPS_HD int64_t bound(int64_t i, Range visible) const {
    if (i < 0 || i > lists.count) {
      return kMaxIndex;
    }
    const int64_t offset =
        clamp(lists.offsets[reverse ? lists.count - i : i], visible.begin, visible.end);
    return (reverse ? visible.end - offset : offset - visible.begin) >> (level * kChunkBits);
  }

  // The first bound from `low` on that lies after `at`. Most often it is `low` itself.
  TORCH_OPS_HD int64_t bound_after(int64_t at, int64_t low, Range visible) const {
    int64_t high = low;
    for (int64_t step = 1; bound(high, visible) <= at; step *= 8) {
      low = high + 1;
      high += step;
    }
    while (low < high) {
      const int64_t middle = low + (high - low) / 2;
      if (bound(middle, visible) <= at) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }
};

}  // namespace torch_ops
