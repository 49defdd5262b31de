// Rules that go with the reducers: from lists back to their items.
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

// The peak is subtracted first, since a large one would round the logarithm away.
template <class T>
struct LogSoftmax {
  using Item = T;
  using Functor = reducers::FindSoftmaxScale<T>;

  struct alignas(2 * sizeof(T)) Shift {
    T peak;
    T logarithm;
  };

  TORCH_OPS_HD Shift of_list(int64_t /*list*/, int64_t /*column*/,
                             reducers::SoftmaxScale<T> scale) const {
    return {scale.peak, std::log(scale.factor)};
  }
  TORCH_OPS_HD T operator()(Shift shift, T item) const {
    return (item - shift.peak) + shift.logarithm;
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

}  // namespace torch_ops
