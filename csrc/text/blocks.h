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

inline constexpr int kBlockBytes = 32;

// The first kBlockBytes of [at, end), in a buffer of `size`.
class WordBlock {
 public:
  TORCH_OPS_HD WordBlock(const uint8_t* data, int64_t size, int64_t at, int64_t end)
      : words_(load_words<4>(data, size, at, end)), visible_(low_bits(end - at)) {}

  TORCH_OPS_HD uint32_t visible() const { return visible_; }
  TORCH_OPS_HD uint32_t equal_to(uint8_t byte) const { return between(byte, byte); }

  // The bytes in [low, high]. Both are ASCII, or neither is.
  TORCH_OPS_HD uint32_t between(uint8_t low, uint8_t high) const {
    uint32_t mask = 0;
    TORCH_OPS_UNROLL
    for (int w = 0; w < 4; ++w) {
      mask |= flags_to_mask(flag_between(words_.at[w], low, high)) << 8 * w;
    }
    return mask & visible_;
  }

 private:
  Words<4> words_;
  uint32_t visible_;
};

#if defined(__SSE2__) && !defined(__CUDACC__)
// The same, in vectors.
class VectorBlock {
 public:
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
#else
using Block = WordBlock;
#endif

}  // namespace torch_ops::text
