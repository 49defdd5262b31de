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
  return static_cast<uint32_t>((uint64_t{1} << lesser<int64_t>(count, 32)) - 1);
}

// The high bit of each byte in [low, high]. Both are ASCII, or neither is.
TORCH_OPS_HD uint64_t flag_between(uint64_t word, uint8_t low, uint8_t high) {
  const uint64_t seven_bits = word & ~kHighBits;
  const uint64_t from_low = seven_bits + (0x80 - (low & 0x7f)) * kEachByte;
  const uint64_t past_high = seven_bits + (0x7f - (high & 0x7f)) * kEachByte;
  return from_low & ~past_high & (low < 0x80 ? ~word : word) & kHighBits;
}

// Those high bits, side by side.
TORCH_OPS_HD uint32_t flags_to_mask(uint64_t flags) {
  constexpr uint32_t kGather = 0x00204081;
  return static_cast<uint32_t>(flags) * kGather >> 28 |
         static_cast<uint32_t>(flags >> 32) * kGather >> 28 << 4;
}

struct Block {
  static constexpr int kBytes = 32;

  Words<4> words;
  uint32_t visible;  // no test finds the other bytes

  TORCH_OPS_HD uint32_t between_by_words(uint8_t low, uint8_t high) const {
    uint32_t mask = 0;
    TORCH_OPS_UNROLL
    for (int w = 0; w < 4; ++w) {
      mask |= flags_to_mask(flag_between(words.at[w], low, high)) << 8 * w;
    }
    return mask & visible;
  }

  // The bytes in [low, high]. Both are ASCII, or neither is.
  TORCH_OPS_HD uint32_t between(uint8_t low, uint8_t high) const {
#if defined(__SSE2__) && !defined(__CUDACC__)
    uint32_t mask = 0;
    TORCH_OPS_UNROLL
    for (int w = 0; w < 4; w += 2) {
      // With `low` moved to -128, one signed comparison tests both ends.
      const __m128i moved = _mm_add_epi8(bit_cast<__m128i>(Words<2>{words.at[w], words.at[w + 1]}),
                                         _mm_set1_epi8(static_cast<char>(0x80 - low)));
      const __m128i beyond = _mm_set1_epi8(static_cast<char>(high - low - 127));
      mask |= static_cast<uint32_t>(_mm_movemask_epi8(_mm_cmplt_epi8(moved, beyond))) << 8 * w;
    }
    return mask & visible;
#else
    return between_by_words(low, high);
#endif
  }

  TORCH_OPS_HD uint32_t equal_to(uint8_t byte) const { return between(byte, byte); }
};

}  // namespace torch_ops::text
