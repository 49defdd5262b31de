// What normalizers and tokenizers ask about a character.
#pragma once

#include "text/tables/characters.h"
#include "text/utf8.h"

namespace torch_ops::text {

inline constexpr int32_t kReplacementCharacter = 0xfffd;

// A byte that is not UTF-8 has none.
struct Properties {
  uint32_t bits;

  static TORCH_OPS_HD Properties of(int32_t code) { return {property_bits(code)}; }

  TORCH_OPS_HD bool has_any(uint32_t flags) const { return (bits & flags) != 0; }
  TORCH_OPS_HD Grapheme grapheme() const { return static_cast<Grapheme>(bits >> 20 & 15); }
  TORCH_OPS_HD int combining_class() const { return static_cast<int>(bits >> 24); }
};

TORCH_OPS_HD bool is_stray(int32_t code) { return code >> 7 == 0xdc80 >> 7; }

// The first character of bytes that are not empty, as Python's "replace" reads it: the longest
// start of a well-formed sequence is one U+FFFD.
TORCH_OPS_HD Character first_repaired(const Text& text, Range bytes) {
  const Character found = text.first_of(bytes);
  if (!is_stray(found.code)) [[likely]] {
    return found;
  }
  const int lead = found.code & 0xff;
  const int most = lead < 0xe0 || lead > 0xf4 ? 1 : lead < 0xf0 ? 2 : 3;
  int low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  int high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  int size = 1;
  for (; size < lesser<int64_t>(most, bytes.size()); ++size, low = 0x80, high = 0xbf) {
    if (text.data[bytes.begin + size] < low || text.data[bytes.begin + size] > high) {
      break;
    }
  }
  return {kReplacementCharacter, size};
}

TORCH_OPS_HD int64_t count_repaired(const Text& text, Range bytes) {
  int64_t count = 0;
  for (; bytes.size() > 0; ++count) {
    bytes.begin += first_repaired(text, bytes).bytes;
  }
  return count;
}

// Where the characters from the first on end of which `(flags & mask) == wanted`.
TORCH_OPS_HD int64_t skip_while(const Text& text, Range bytes, uint32_t mask, uint32_t wanted) {
  // A CPU takes the letters of an English word at once, and so need not guess where it ends.
  if (Block::kIsVector && bytes.size() > 0 && (property_bits('a') & mask) == wanted &&
      (property_bits('A') & mask) == wanted) {
    const Block block = text.block(bytes.begin, bytes.end);
    bytes.begin += lowest_one(~(block.between('a', 'z') | block.between('A', 'Z')) | 1U << 31);
  }
  while (bytes.size() > 0) {
    const Character next = text.first_of(bytes);
    if ((property_bits(next.code) & mask) != wanted) {
      break;
    }
    bytes.begin += next.bytes;
  }
  return bytes.begin;
}

// The same from the last one back.
TORCH_OPS_HD int64_t skip_back_while(const Text& text, Range bytes, uint32_t flag) {
  while (bytes.size() > 0) {
    const Character last = text.last_of(bytes);
    if (!Properties::of(last.code).has_any(flag)) {
      break;
    }
    bytes.end -= last.bytes;
  }
  return bytes.end;
}

}  // namespace torch_ops::text
