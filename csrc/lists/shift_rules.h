// The rule that moves items along their lists.
#pragma once

#include <algorithm>

#include "schedules/rules.h"

namespace torch_ops {

// The item `distance` places earlier, or zeros if the list has none there and does not wrap.
template <class Word>
struct ShiftedItem {
  static constexpr ItemTraits kTraits{.has_columns = true, .writes_runs = true};

  struct Source {
    Range list;
    int64_t distance;
  };

  Lists lists;
  Rows<Word> values;
  int64_t distance;  // of at most 2^62 either way
  bool wraps;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD Source of_list(int64_t list) const {
    const Range items = lists[list];
    const int64_t size = greater<int64_t>(items.size(), 1);
    const bool is_far = wraps && (distance > size || distance < -size);
    const int64_t near = is_far ? distance % size : distance;
    return {items, wraps && near < 0 ? near + size : near};
  }
  TORCH_OPS_HD Word operator()(Source source, Place place) const {
    const int64_t position = place.item - source.list.begin - source.distance;
    const int64_t index =
        index_at(source.list, wraps && position < 0 ? position + source.list.size() : position);
    const Word word = values(index < 0 ? place.item : index, place.column);
    return index < 0 ? Word{} : word;
  }

  void write_run(Source source, Range items, Word* out) const {
    std::fill_n(out, items.size(), Word{});
    for (int turn = 0; turn <= (wraps ? 1 : 0); ++turn) {
      const int64_t back = source.distance - turn * source.list.size();
      const int64_t end = lesser(items.end, source.list.end + back);
      for (int64_t item = greater(items.begin, source.list.begin + back); item < end; ++item) {
        out[item - items.begin] = values(item - back, 0);
      }
    }
  }
};

}  // namespace torch_ops
