// The rules that move items along their lists. A distance is at most 2^62 either way.
#pragma once

#include <algorithm>

#include "schedules/rules.h"

namespace torch_ops {

// The item `distance` places earlier, or zeros if the list has none there.
template <class Word>
struct ShiftedItem {
  static constexpr ItemTraits kTraits{.has_columns = true, .writes_runs = true};

  Lists lists;
  Rows<Word> values;
  int64_t distance;

  auto indices() { return std::array{&lists.offsets}; }

  // The end of the list that items come from. A GPU's tile holds more lists, the less each needs.
  TORCH_OPS_HD int64_t of_list(int64_t list) const {
    return clamp<int64_t>(lists.offsets[list + (distance > 0 ? 0 : 1)], 0, lists.items);
  }
  TORCH_OPS_HD Word operator()(int64_t bound, Place place) const {
    const int64_t source = place.item - distance;
    const bool exists = (source >= bound) == (distance > 0);
    const Word word = values(exists ? source : place.item, place.column);
    return exists ? word : Word{};
  }

  void write_run(int64_t bound, Range items, Word* out) const {
    std::fill_n(out, items.size(), Word{});
    const int64_t begin = distance > 0 ? greater(items.begin, bound + distance) : items.begin;
    const int64_t end = distance > 0 ? items.end : lesser(items.end, bound + distance);
    for (int64_t item = begin; item < end; ++item) {
      out[item - items.begin] = values(item - distance, 0);
    }
  }
};

// The same in lists whose ends are joined.
template <class Word>
struct RolledItem {
  static constexpr ItemTraits kTraits{.has_columns = true, .writes_runs = true};

  struct Source {
    Range list;
    int64_t distance;
  };

  Lists lists;
  Rows<Word> values;
  int64_t distance;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD Source of_list(int64_t list) const {
    const Range items = lists[list];
    const int64_t size = greater<int64_t>(items.size(), 1);
    const int64_t near = distance > size || distance < -size ? distance % size : distance;
    return {items, near < 0 ? near + size : near};
  }
  TORCH_OPS_HD Word operator()(Source source, Place place) const {
    const int64_t position = place.item - source.list.begin - source.distance;
    const int64_t index =
        index_at(source.list, position < 0 ? position + source.list.size() : position);
    return values(index < 0 ? place.item : index, place.column);
  }

  void write_run(Source source, Range items, Word* out) const {
    std::fill_n(out, items.size(), Word{});
    for (int turn = 0; turn <= 1; ++turn) {
      const int64_t back = source.distance - turn * source.list.size();
      const int64_t end = lesser(items.end, source.list.end + back);
      for (int64_t item = greater(items.begin, source.list.begin + back); item < end; ++item) {
        out[item - items.begin] = values(item - back, 0);
      }
    }
  }
};

}  // namespace torch_ops
