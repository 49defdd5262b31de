// Rules that drop missing items. The mask is packed into words of 64 bits, whose counts are
// scanned; the new place of any item or offset is then one lookup and one population count.
#pragma once

#include "core/bytes.h"
#include "schedules/rules.h"

namespace torch_ops {

inline constexpr int64_t kMaskBits = 64;

// Items outside the lists count as missing.
struct PackMask {
  Lists lists;
  MaskView valid;   // if it does not exist,
  IndexView index;  // then negative entries of this are missing
  uint64_t* words;

  TORCH_OPS_HD uint64_t operator()(int64_t word) const {
    const Range visible = lists.visible();
    const int64_t first = word * kMaskBits;
    const int64_t begin = clamp(visible.begin, first, first + kMaskBits);
    const int64_t end = clamp(visible.end, begin, first + kMaskBits);
    uint64_t bits = 0;
    if (valid.stride == 1 && begin < end) {
      const Words<8> bytes = load_words<8>(valid.data, lists.items, begin, end);
      TORCH_OPS_UNROLL
      for (int i = 0; i < 8; ++i) {
        bits |= nonzero_bytes(bytes.at[i]) * 0x0102040810204080 >> 56 << (8 * i);  // a bit per byte
      }
      bits <<= begin - first;
    } else {
      for (int64_t item = begin; item < end; ++item) {
        bits |= uint64_t{valid.exists() ? valid[item] : index[item] >= 0} << (item - first);
      }
    }
    return words[word] = bits;
  }
};

struct CountBits {
  const uint64_t* words;
  TORCH_OPS_HD int64_t operator()(int64_t word) const { return count_ones(words[word]); }
};

// Both steps at once, which spares a small mask a launch.
struct PackAndCount {
  static constexpr int64_t kMostWords = 4096;

  PackMask pack;
  TORCH_OPS_HD int64_t operator()(int64_t word) const { return count_ones(pack(word)); }
};

struct Ranks {
  const uint64_t* words;
  const int64_t* before;  // per word, the kept items in earlier ones
  int64_t word_count;

  TORCH_OPS_HD bool keeps(uint64_t item) const {
    return (words[item / kMaskBits] >> item % kMaskBits & 1) != 0;
  }
  TORCH_OPS_HD int64_t operator[](uint64_t item) const {
    const uint64_t earlier = (uint64_t{1} << item % kMaskBits) - 1;
    return before[item / kMaskBits] + count_ones(words[item / kMaskBits] & earlier);
  }
  TORCH_OPS_HD int64_t total() const { return before[word_count]; }
};

struct RankOffsets {
  static constexpr CellTraits kTraits{};

  Lists lists;
  Ranks ranks;
  int64_t capacity;
  int64_t* out;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD int64_t read(int64_t i, int64_t /*column*/) const {
    return lesser(ranks[clamp<int64_t>(lists.offsets[i], 0, lists.items)], capacity);
  }
  TORCH_OPS_HD void write(int64_t i, int64_t /*column*/, int64_t offset) const { out[i] = offset; }
};

// In place of values: each item's own index.
struct OwnIndex {
  TORCH_OPS_HD int64_t operator()(int64_t item, int64_t /*column*/) const { return item; }
};

// Moves the kept items to the front of `out`, and fills the rest of it. Each device has a schedule
// for this rule alone, which takes the mask a word at a time.
template <class Word, class Source = Rows<Word>>
struct KeepItems {
  Source source;
  int64_t items;
  Ranks ranks;
  int64_t capacity;
  int64_t columns;
  Word spare_word;
  Word* out;
};

namespace cuda {

template <class Word, class Source>
void keep_items(const KeepItems<Word, Source>& rule);

}  // namespace cuda
}  // namespace torch_ops
