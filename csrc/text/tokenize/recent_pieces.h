// The pieces that one thread of the CPU has cut during a call, since a text repeats its rare words.
#pragma once

#include <bit>

#include "text/tokenize/model.h"

namespace torch_ops::text {

// Each piece has one possible entry, which it takes over from any other.
class RecentPieces {
 public:
  static constexpr int kLongest = 24;

  struct Entry {
    Words<kLongest / 8> bytes;
    uint64_t size : 8;  // 0 in an unused entry
    uint64_t tokens : 8;
    uint64_t first_slot : 48;  // of the workspace, in which those tokens still stand
  };

  // Few for a short text, whose call should not be spent on clearing them.
  static int64_t entries_for(int64_t bytes) {
    return static_cast<int64_t>(std::bit_ceil<uint64_t>(clamp<int64_t>(bytes / 32, 2, 1 << 14)));
  }

  RecentPieces() = default;  // which remembers nothing
  RecentPieces(Entry* entries, int64_t count)
      : entries_(entries), bits_(std::countr_zero(static_cast<uint64_t>(count))) {}

  // The piece's entry, with no tokens if it is new there. Null if it can have none.
  TORCH_OPS_HD Entry* entry_of(const Text& text, Range piece) const {
    if (entries_ == nullptr || piece.size() > kLongest) {
      return nullptr;
    }
    const auto bytes = load_written_words<kLongest / 8>(text, piece);
    uint64_t hash = 0;
    for (const uint64_t word : bytes.at) {
      hash = (hash ^ hash >> 32 ^ word) * kMultiplier;
    }
    Entry& entry = entries_[hash >> (64 - bits_)];
    const auto size = static_cast<uint64_t>(piece.size());
    uint64_t differences = static_cast<uint64_t>(entry.size) ^ size;
    for (int k = 0; k < kLongest / 8; ++k) {
      differences |= entry.bytes.at[k] ^ bytes.at[k];
    }
    if (differences != 0) {
      entry = {bytes, size, 0, 0};
    }
    return &entry;
  }

 private:
  Entry* entries_ = nullptr;
  int bits_ = 0;
};

}  // namespace torch_ops::text
