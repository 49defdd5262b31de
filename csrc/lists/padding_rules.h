// Rules that pad lists, or take the padding off.
#pragma once

#include "core/bytes.h"
#include "schedules/rules.h"

namespace torch_ops {

struct PaddedLengths {
  Lists lists;
  MaskView list_valid;
  int64_t target;
  bool clip;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD int64_t operator()(int64_t list) const {
    const int64_t length = lists[list].size();  // read first, so that no branch holds loads up
    return list_valid[list] ? greater(clip ? 0 : length, target) : 0;
  }
};

struct PadIndex {
  static constexpr ItemTraits kTraits{.may_overrun = true};

  Lists lists;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD Range of_list(int64_t list) const { return lists[list]; }
  TORCH_OPS_HD int64_t operator()(Range source, Place place) const {
    return index_at(source, place.position);
  }
};

// The case where every list gets the same length, so offsets need no scan.
struct ClippedIndex {
  static constexpr CellTraits kTraits{};

  Lists lists;
  int64_t target;
  int64_t* index;
  int64_t* offsets;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD int64_t read(int64_t list, int64_t position) const {
    return index_at(lists[list], position);
  }
  TORCH_OPS_HD void write(int64_t list, int64_t position, int64_t item) const {
    index[list * target + position] = item;
    if (position == 0) {
      offsets[list + 1] = (list + 1) * target;
      if (list == 0) {
        offsets[0] = 0;
      }
    }
  }
};

// A cell is one word of the `width` items in a padded row.
template <class Word>
struct ToPadded {
  static constexpr CellTraits kTraits{};

  Lists lists;
  Rows<Word> values;
  MaskView valid;
  const Word* fill;
  int64_t words;  // per item
  int64_t width;
  bool pads_left;  // and keeps the last items
  Word* out;

  // The item at the start of a padded row, which may lie before the list.
  TORCH_OPS_HD int64_t first_of(Range list) const {
    return pads_left ? list.end - width : list.begin;
  }

  TORCH_OPS_HD Word read(int64_t list, int64_t cell) const {
    const int64_t position = words == 1 ? cell : cell / words;
    const int64_t word = cell - position * words;
    const Range source = lists[list];
    const int64_t item = first_of(source) + position;
    return *(source.contains(item) && valid[item] ? &values.data[item * values.stride + word]
                                                  : &fill[word]);
  }
  TORCH_OPS_HD void write(int64_t list, int64_t cell, Word word) const {
    out[list * width * words + cell] = word;
  }
};

// The same for items of one word, four to a cell, so that a list's bounds are read less often.
template <class Word>
struct ToPaddedByFours {
  static constexpr CellTraits kTraits{};

  struct alignas(lesser<size_t>(4 * sizeof(Word), 16)) Four {
    Word at[4];
  };

  ToPadded<Word> one;

  TORCH_OPS_HD Four read(int64_t list, int64_t cell) const {
    const Range source = one.lists[list];
    const int64_t first = one.first_of(source) + 4 * cell;
    const auto skipped = static_cast<int>(clamp<int64_t>(source.begin - first, 0, 4));
    const auto count = static_cast<int>(clamp<int64_t>(source.end - first, 0, 4));
    const Word fill = *one.fill;
    Four four;
    TORCH_OPS_UNROLL
    for (int k = 0; k < 4; ++k) {
      four.at[k] = k >= skipped && k < count ? one.values(first + k, 0) : fill;
    }
    if (one.valid.exists()) {
      TORCH_OPS_UNROLL
      for (int k = 0; k < 4; ++k) {
        four.at[k] = k >= skipped && k < count && one.valid[first + k] ? four.at[k] : fill;
      }
    }
    return four;
  }
  TORCH_OPS_HD void write(int64_t list, int64_t cell, const Four& four) const {
    store_whole(reinterpret_cast<Four*>(one.out + list * one.width) + cell, four);
  }
};

template <class Word>
struct FromPadded {
  static constexpr ItemTraits kTraits{.has_columns = true};

  Rows<Word> padded;
  MaskView valid;
  int64_t words;  // per item
  int64_t width;

  TORCH_OPS_HD const Word* of_list(int64_t list) const {
    return padded.data + list * padded.stride;
  }
  TORCH_OPS_HD Word operator()(const Word* row, Place place) const {
    const bool present = Range{0, width}.contains(place.position) && valid[place.item];
    return present ? row[place.position * words + place.column] : Word{};
  }
};

template <class Word>
struct FromLeftPadded {
  static constexpr ItemTraits kTraits{.has_columns = true};

  struct Row {
    const Word* words;
    int64_t end;  // of the list
  };

  Lists lists;
  FromPadded<Word> right;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD Row of_list(int64_t list) const { return {right.of_list(list), lists[list].end}; }
  TORCH_OPS_HD Word operator()(Row row, Place place) const {
    return right(row.words, {place.item, right.width - (row.end - place.item), place.column});
  }
};

struct CheckLengthsFit {
  Lists lists;
  int64_t width;

  TORCH_OPS_HD Fault operator()(int64_t list) const {
    const int64_t length = lists[list].size();
    return length > width ? Fault{Fault::kTooLong, list, length, width} : Fault{};
  }
};

}  // namespace torch_ops
