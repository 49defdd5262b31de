// SentencePiece's precompiled map from characters to their replacements.
//
// It is the file's double-array trie with a unit in each entry, and behind it the replacements as
// code points, each ended by a 0. A leaf holds the place of its replacement. Whatever the entries
// are, no read leaves them, and a replacement is at most kLongest valid characters.
#pragma once

#include "text/characters.h"

namespace torch_ops::text {

struct CharacterMap {
  static constexpr int kLongest = 32;
  static constexpr int kLongestCluster = 5;  // in bytes, that is replaced whole

  const int64_t* entries = nullptr;
  int64_t size = 0;

  // The walk down the trie, which ends at the shortest key on its way, as tokenizers' does.
  struct Search {
    uint32_t node;
    int64_t replacement = -1;
    bool is_over = false;
  };

  TORCH_OPS_HD bool exists() const { return size > 0; }
  TORCH_OPS_HD Search start() const { return {children(unit(0))}; }

  TORCH_OPS_HD void step(Search& search, int32_t code) const {
    uint32_t bytes = encode(code);
    for (int left = encoded_size(code); left > 0 && !search.is_over; --left, bytes >>= 8) {
      step_byte(search, bytes & 0xff);
    }
  }

  // Whether the bytes begin with a key that can apply.
  TORCH_OPS_HD bool has_key_at(const Text& text, Range bytes) const {
    Search search = start();
    const int64_t end = lesser(bytes.end, bytes.begin + kLongestCluster);
    for (int64_t at = bytes.begin; at < end && !search.is_over; ++at) {
      step_byte(search, text.data[at]);
    }
    return search.replacement >= 0;
  }

  // Its place, or -1.
  TORCH_OPS_HD int64_t replacement_of(int32_t code) const {
    Search search = start();
    step(search, code);
    return search.replacement;
  }

  // 0 ends it.
  TORCH_OPS_HD int32_t code_at(int64_t replacement, int place) const {
    const uint32_t code = place < kLongest ? unit(replacement + place) : 0;
    return code <= 0x10ffff && code >> 11 != 0xd800 >> 11 ? static_cast<int32_t>(code) : 0;
  }

 private:
  TORCH_OPS_HD void step_byte(Search& search, uint32_t byte) const {
    const uint32_t found = unit(search.node ^ byte);
    search.node ^= byte ^ children(found);
    search.is_over = byte == 0 || (found & 0x800000ff) != byte;
    if (!search.is_over && (found & 0x100) != 0) {
      search = {0, unit(search.node) & 0x7fffffff, true};
    }
  }

  TORCH_OPS_HD uint32_t unit(int64_t at) const {
    return at < size ? static_cast<uint32_t>(entries[at]) : 0;
  }
  static TORCH_OPS_HD uint32_t children(uint32_t unit) { return unit >> 10 << (unit >> 6 & 8); }
};

}  // namespace torch_ops::text
