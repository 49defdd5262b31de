// Rules that copy whole stretches of rows into new lists. The new offsets are scanned from the very
// lengths that the copies go by, so no position lies outside its source.
#pragma once

#include "schedules/rules.h"

namespace torch_ops {

// Ranges of a buffer, each sliced as Python would by `[start:stop][::step]`.
struct SlicedRanges {
  IndexView starts;
  IndexView stops;
  int64_t items;
  int64_t start;
  int64_t stop;
  int64_t step;  // not 0, and small enough to multiply by a row's stride

  auto indices() { return std::array{&starts, &stops}; }

  // Before the step.
  TORCH_OPS_HD Range operator[](int64_t i) const {
    const Range whole = Range::within(starts[i], stops[i], items);
    const auto resolve = [&](int64_t at) {
      return at < 0 ? greater(whole.end + at, whole.begin) : whole.begin + lesser(at, whole.size());
    };
    return {resolve(start), greater(resolve(start), resolve(stop))};
  }
  TORCH_OPS_HD int64_t operator()(int64_t i) const {
    const int64_t size = (*this)[i].size();
    return step == 1 || step == -1 ? size : ceil_div(size, greater(step, -step));
  }
};

template <class Word>
struct CopyRanges {
  static constexpr ItemTraits kTraits{.has_columns = true};

  SlicedRanges ranges;
  Rows<Word> source;

  TORCH_OPS_HD int64_t of_list(int64_t i) const {
    const Range range = ranges[i];
    const int64_t first = ranges.step > 0 ? range.begin : greater(range.end - 1, range.begin);
    return first * source.stride;
  }
  TORCH_OPS_HD Word operator()(int64_t first_word, Place place) const {
    return source.data[first_word + place.position * (ranges.step * source.stride) + place.column];
  }
};

struct JoinedLengths {
  Lists first;
  Lists second;

  auto indices() { return std::array{&first.offsets, &second.offsets}; }
  TORCH_OPS_HD int64_t operator()(int64_t list) const {
    return saturating_add(first[list].size(), second[list].size());
  }
};

template <class Word>
struct JoinLists {
  static constexpr ItemTraits kTraits{.has_columns = true};

  struct Sources {
    Range first;
    int64_t second_begin;
  };

  JoinedLengths lists;
  Rows<Word> first;
  Rows<Word> second;

  TORCH_OPS_HD Sources of_list(int64_t list) const {
    return {lists.first[list], lists.second[list].begin};
  }
  TORCH_OPS_HD Word operator()(const Sources& sources, Place place) const {
    const int64_t beyond = place.position - sources.first.size();
    const Word* const row = beyond < 0
                                ? first.data + (sources.first.end + beyond) * first.stride
                                : second.data + (sources.second_begin + beyond) * second.stride;
    return row[place.column];
  }
};

}  // namespace torch_ops
