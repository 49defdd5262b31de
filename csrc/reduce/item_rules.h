// Rules that go with the reducers: from lists back to their items, and across lists.
#pragma once

#include "reduce/statistics.h"
#include "schedules/rules.h"

namespace torch_ops {

template <class Word>
struct Broadcast {
  static constexpr ItemTraits kTraits{.has_columns = true, .may_overrun = true};

  Rows<Word> per_list;
  MaskView valid;

  TORCH_OPS_HD const Word* of_list(int64_t list) const {
    return per_list.data + list * per_list.stride;
  }
  TORCH_OPS_HD Word operator()(const Word* row, Place place) const {
    const Word word = row[place.column];
    return valid[place.item] ? word : Word{};
  }
};

// The case of one word per list and no mask, which reads nothing per item.
template <class Word>
struct Repeat {
  static constexpr ItemTraits kTraits{.may_overrun = true};

  Rows<Word> per_list;

  TORCH_OPS_HD Word of_list(int64_t list) const { return per_list(list, 0); }
  TORCH_OPS_HD Word operator()(Word word, Place /*place*/) const { return word; }
};

struct CountItems {
  static constexpr CellTraits kTraits{};

  Lists lists;
  int64_t* counts;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD int64_t read(int64_t list, int64_t /*column*/) const { return lists[list].size(); }
  TORCH_OPS_HD void write(int64_t list, int64_t /*column*/, int64_t count) const {
    counts[list] = count;
  }
};

template <class T>
struct Softmax {
  using Item = T;
  using Functor = reducers::FindSoftmaxScale<T>;
  using Scale = reducers::SoftmaxScale<T>;

  TORCH_OPS_HD Scale of_list(int64_t /*list*/, int64_t /*column*/, Scale scale) const {
    return scale;
  }
  TORCH_OPS_HD T operator()(Scale scale, T item) const {
    return std::exp(item - scale.peak) * scale.factor;
  }
};

// The gradient of min and max: shared evenly among ties, and NaN where the result is, as in amax.
template <bool kLargest, class T>
struct ShareAmongTies {
  using Item = T;
  using Functor = reducers::CountTies<kLargest, T>;

  struct alignas(2 * sizeof(T)) Share {
    T result;
    T grad;
  };

  Rows<T> results;
  Rows<T> grads;

  TORCH_OPS_HD Share of_list(int64_t list, int64_t column, T ties) const {
    return {results(list, column), grads(list, column) * reducers::reciprocal(ties)};
  }
  TORCH_OPS_HD T operator()(Share share, T item) const {
    return is_nan(share.result) ? share.result : item == share.result ? share.grad : 0;
  }
};

// Sums the items at one position over a chunk of lists, which is short enough for float32 accuracy.
template <class T>
struct SumAcrossChunks {
  static constexpr int kChunk = 32;

  Lists lists;
  Rows<T> values;  // at least one
  MaskView valid;
  int64_t columns;
  int64_t cells;  // positions times columns
  T* sums;        // [chunks, cells]

  TORCH_OPS_HD void operator()(int64_t task) const {
    const int64_t chunk = task / cells;
    const int64_t position = (task - chunk * cells) / columns;
    const int64_t column = task - chunk * cells - position * columns;
    const auto bound = [&](int k) {
      return clamp<int64_t>(lists.offsets[lesser(chunk * kChunk + k, lists.count)], 0, lists.items);
    };
    T sum = 0;
    int64_t item = bound(0) + position;
    TORCH_OPS_UNROLL
    for (int k = 1; k <= kChunk; ++k) {
      const int64_t end = bound(k);
      const int64_t row = item < end ? item : 0;
      const T value = values(row, column);
      const bool present = valid[row];
      sum += item < end && present ? value : 0;
      item = end + position;
    }
    sums[task] = sum;
  }
};

}  // namespace torch_ops
