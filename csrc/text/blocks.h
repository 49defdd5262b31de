// Looking at many bytes at once: a test of a block gives a mask with a bit for each byte.
#pragma once

#include "core/bytes.h"

#if defined(__SSE2__) && !defined(__CUDACC__)
#include <emmintrin.h>
#endif

namespace torch_ops::text {

inline constexpr uint64_t kEachByte = 0x0101010101010101;
inline constexpr uint64_t kHighBits = 0x80 * kEachByte;

// The lowest `count` bits, which must not be negative; all 32 if it is more.
TORCH_OPS_HD uint32_t low_bits(int64_t count) {
#ifdef __CUDA_ARCH__
  return count >> 32 != 0 ? ~0U : __funnelshift_lc(~0U, 0, count);
#else
  return static_cast<uint32_t>((uint64_t{1} << lesser<int64_t>(count, 32)) - 1);
#endif
}

// The high bit of each byte in [low, high]. Both are ASCII, or neither is.
template <class Word>
TORCH_OPS_HD Word flag_between(Word word, uint8_t low, uint8_t high) {
  constexpr auto kEach = static_cast<Word>(kEachByte);
  const Word moved = word ^ (low & 0x80) * kEach;  // so that the range is ASCII
  const Word seven_bits = word & 0x7f * kEach;
  const Word from_low = seven_bits + (0x80 - (low & 0x7f)) * kEach;
  const Word past_high = seven_bits + (0x7f - (high & 0x7f)) * kEach;
  return from_low & ~past_high & (~moved & 0x80 * kEach);
}

// The bit by which the two cases differ, in each byte that is one of these ASCII letters.
template <class Word>
TORCH_OPS_HD Word case_bits(Word word, uint8_t first, uint8_t last) {
  return flag_between(word, first, last) >> 2;
}

// The high bits of eight bytes, side by side.
TORCH_OPS_HD uint32_t flags_to_mask(uint32_t first, uint32_t second) {
  return ((first >> 4) + second) * 0x00204081 >> 24;
}

inline constexpr int kBlockBytes = 32;

// A block has the first `reach()` bytes of [at, end), which is not empty, in a buffer of `size`.
// This one ends at an aligned address, so that a GPU loads it in two words and shifts only masks.
class AlignedBlock {
 public:
  static constexpr bool kIsVector = false;

  TORCH_OPS_HD AlignedBlock(const uint8_t* data, int64_t size, int64_t at, int64_t end)
      : skipped_(static_cast<int>(reinterpret_cast<uintptr_t>(data + at) % kBlockBytes)),
        visible_(low_bits(end - at) & ~0U >> skipped_) {
    const uint64_t whole_blocks_before = greater<int64_t>(size - kBlockBytes + 1, 0);
    if (static_cast<uint64_t>(at - skipped_) >= whole_blocks_before) [[unlikely]] {
      const int count = static_cast<int>(lesser<int64_t>(end - at, reach()));
      words_ = bit_cast<Aligned>(load_bytewise<4>(data + at, count));
      shift_ = 0;
    } else {
      words_ = load_aligned(data + at - skipped_);
      shift_ = skipped_;
    }
  }

  TORCH_OPS_HD int reach() const { return kBlockBytes - skipped_; }
  TORCH_OPS_HD uint32_t visible() const { return visible_; }

  TORCH_OPS_HD uint32_t equal_to(uint8_t byte) const {
    return mask_of([=](uint32_t word) {
      const uint32_t differences = word ^ byte * 0x01010101U;
      return ~(((differences & 0x7f7f7f7f) + 0x7f7f7f7f) | differences) & 0x80808080;
    });
  }

  // The bytes in [low, high]. Both are ASCII, or neither is.
  TORCH_OPS_HD uint32_t between(uint8_t low, uint8_t high) const {
    return mask_of([=](uint32_t word) { return flag_between(word, low, high); });
  }

  // The bytes from 0xc0 on, with which a character of several may begin.
  TORCH_OPS_HD uint32_t leads() const {
    return mask_of([](uint32_t word) { return word & word << 1 & 0x80808080; });
  }

 private:
  struct Aligned {
    uint32_t at[kBlockBytes / 4];
  };

  template <class Flags>
  TORCH_OPS_HD uint32_t mask_of(const Flags& flags) const {
    uint32_t mask = 0;
    TORCH_OPS_UNROLL
    for (int w = kBlockBytes / 4 - 2; w >= 0; w -= 2) {
      mask = mask << 8 | flags_to_mask(flags(words_.at[w]), flags(words_.at[w + 1]));
    }
    return mask >> shift_ & visible_;
  }

  static TORCH_OPS_HD Aligned load_aligned(const uint8_t* first) {
#ifdef __CUDA_ARCH__
    const auto* const halves = reinterpret_cast<const uint4*>(first);
    const uint4 both[] = {__ldg(halves), __ldg(halves + 1)};
    return bit_cast<Aligned>(both);
#else
    return bit_cast<Aligned>(*reinterpret_cast<const uint8_t (*)[kBlockBytes]>(first));
#endif
  }

  int skipped_;
  int shift_;
  uint32_t visible_;
  Aligned words_;
};

// This one is a single word from any address, for a GPU where its bytes are seldom all of a kind.
class WordBlock {
 public:
  TORCH_OPS_HD WordBlock(const uint8_t* data, int64_t size, int64_t at, int64_t end)
      : word_(load_words<1>(data, size, at, end).at[0]), visible_(low_bits(end - at)) {}

  static TORCH_OPS_HD int reach() { return 8; }

  TORCH_OPS_HD uint32_t equal_to(uint8_t byte) const { return between(byte, byte); }

  TORCH_OPS_HD uint32_t between(uint8_t low, uint8_t high) const {
    const uint64_t flags = flag_between(word_, low, high);
    return flags_to_mask(flags, flags >> 32) & visible_;
  }

 private:
  uint64_t word_;
  uint32_t visible_;
};

#if defined(__SSE2__) && !defined(__CUDACC__)
// This one is two of the CPU's vectors, from any address.
class VectorBlock {
 public:
  static constexpr bool kIsVector = true;  // so a further test, or a further block, costs little

  TORCH_OPS_HD VectorBlock(const uint8_t* data, int64_t size, int64_t at, int64_t end)
      : visible_(low_bits(end - at)) {
    const uint8_t* bytes = data + at;
    Words<4> last_of_buffer;
    if (size - at < kBlockBytes) [[unlikely]] {
      last_of_buffer = load_bytewise<4>(bytes, static_cast<int>(size - at));
      bytes = reinterpret_cast<const uint8_t*>(&last_of_buffer);
    }
    memcpy(&first_, bytes, 16);
    memcpy(&second_, bytes + 16, 16);
  }

  static TORCH_OPS_HD int reach() { return kBlockBytes; }
  TORCH_OPS_HD uint32_t visible() const { return visible_; }

  TORCH_OPS_HD uint32_t equal_to(uint8_t byte) const {
    return mask_of(_mm_cmpeq_epi8(first_, each(byte)), _mm_cmpeq_epi8(second_, each(byte)));
  }

  // With `low` moved to -128, one signed comparison tests both ends.
  TORCH_OPS_HD uint32_t between(uint8_t low, uint8_t high) const {
    const __m128i step = each(0x80 - low);
    const __m128i beyond = each(high - low - 127);
    return mask_of(_mm_cmplt_epi8(_mm_add_epi8(first_, step), beyond),
                   _mm_cmplt_epi8(_mm_add_epi8(second_, step), beyond));
  }

  TORCH_OPS_HD uint32_t leads() const { return between(0xc0, 0xff); }

 private:
  static TORCH_OPS_HD __m128i each(int byte) { return _mm_set1_epi8(static_cast<char>(byte)); }

  TORCH_OPS_HD uint32_t mask_of(__m128i first, __m128i second) const {
    return (_mm_movemask_epi8(first) | static_cast<uint32_t>(_mm_movemask_epi8(second)) << 16) &
           visible_;
  }

  __m128i first_;
  __m128i second_;
  uint32_t visible_;
};

using Block = VectorBlock;
using CheapBlock = VectorBlock;
#else
using Block = AlignedBlock;
using CheapBlock = WordBlock;
#endif

}  // namespace torch_ops::text
