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
  Word* out;

  TORCH_OPS_HD Word read(int64_t list, int64_t cell) const {
    const int64_t position = words == 1 ? cell : cell / words;
    const int64_t word = cell - position * words;
    const Range source = lists[list];
    const int64_t item = source.begin + position;
    return *(item < source.end && valid[item] ? &values.data[item * values.stride + word]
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
    const int64_t first = source.begin + 4 * cell;
    const auto count = static_cast<int>(clamp<int64_t>(source.end - first, 0, 4));
    const Word fill = *one.fill;
    Four four;
    TORCH_OPS_UNROLL
    for (int k = 0; k < 4; ++k) {
      four.at[k] = k < count ? one.values(first + k, 0) : fill;
    }
    if (one.valid.exists()) {
      TORCH_OPS_UNROLL
      for (int k = 0; k < 4; ++k) {
        four.at[k] = k < count && one.valid[first + k] ? four.at[k] : fill;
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

struct CheckLengthsFit {
  Lists lists;
  int64_t width;

  TORCH_OPS_HD Fault operator()(int64_t list) const {
    const int64_t length = lists[list].size();
    return length > width ? Fault{Fault::kTooLong, list, length, width} : Fault{};
  }
};

}  // namespace torch_ops
