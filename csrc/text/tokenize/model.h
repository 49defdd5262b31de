// A tokenizer as kernels see it: settings, and views of the sections of its table.
// docs/tokenizers.md states the format, and torch_ops/_tokenizer/tables.py writes it.
//
// The settings have been checked. The table has not: whatever it holds, no read leaves it and every
// search ends.
#pragma once

#include "text/normalize/normalizer.h"

namespace torch_ops::text {

inline constexpr int kIdBits = 21;
inline constexpr int32_t kIdMask = (1 << kIdBits) - 1;
inline constexpr int32_t kNoId = kIdMask;
inline constexpr uint64_t kMultiplier = 0x9e3779b97f4a7c15;

// Stands for the Metaspace character in a piece and in the table. UTF-8 has no such byte.
inline constexpr uint8_t kWordStart = 0xff;

// As load_words, for a text that the same kernel has written. A GPU must not read that through its
// cache for constant data, as load_words and the blocks of a Text do.
template <int kWords>
TORCH_OPS_HD Words<kWords> load_written_words(const Text& text, Range bytes) {
  return load_words<kWords, Bytes::kWrittenByKernel>(text.data, text.size, bytes.begin, bytes.end);
}

struct Section {
  const int64_t* entries;
  int64_t size;

  TORCH_OPS_HD int64_t at(int64_t i, int64_t otherwise) const {
    return static_cast<uint64_t>(i) < static_cast<uint64_t>(size) ? entries[i] : otherwise;
  }
};

// A hash table with linear probing, of 2^bits entries `key << kValueBits | value`, or -1.
struct Map {
  static constexpr int kValueBits = 22;
  static constexpr int kMostProbes = 64;

  const int64_t* entries;
  int bits;

  struct Found {
    int64_t slot;  // or -1
    int32_t value;
  };

  TORCH_OPS_HD Found find(uint64_t key) const {
    uint64_t slot = key * kMultiplier >> (64 - bits);
    for (int probes = 0; probes < kMostProbes; ++probes) {
      const auto entry = static_cast<uint64_t>(entries[slot]);
      if (entry >> kValueBits == key) {
        return {static_cast<int64_t>(slot), static_cast<int32_t>(entry % (1 << kValueBits))};
      }
      if (entry == ~uint64_t{0}) {
        break;
      }
      slot = (slot + 1) & ((uint64_t{1} << bits) - 1);
    }
    return {-1, 0};
  }
};

// Several tries in one Map from `node << 8 | byte`. A node's number is kRoots + its slot.
struct Tries {
  enum Root : uint8_t { kTokens, kContinuations, kAddedRaw, kAddedNormalized, kRoots };

  Map edges;

  // `visit(id, end)` for each key that begins the bytes, from the shortest on.
  template <class Visit>
  TORCH_OPS_HD void for_each_prefix(Root root, const uint8_t* data, Range bytes,
                                    const Visit& visit) const {
    uint64_t node = root;
    while (bytes.size() > 0) {
      const Map::Found child = edges.find(node << 8 | data[bytes.begin++]);
      if (child.slot < 0) {
        return;
      }
      node = kRoots + child.slot;
      if ((child.value & kIdMask) != kNoId) {
        visit(child.value & kIdMask, bytes.begin);
      }
    }
  }

  struct Match {
    int32_t id = kNoId;
    int64_t end = 0;
  };

  TORCH_OPS_HD Match longest_prefix(Root root, const uint8_t* data, Range bytes) const {
    Match match;
    for_each_prefix(root, data, bytes, [&](int32_t id, int64_t end) { match = {id, end}; });
    return match;
  }
};

// Short pieces that the model is known to make one token of. It may lack any of them: a piece has
// one possible slot, of its 12 bytes, its length and its id.
struct WholePieces {
  static constexpr int kLongest = 12;

  const int64_t* entries;
  int bits;

  TORCH_OPS_HD int32_t find(const Text& text, Range piece) const {
    if (piece.size() > kLongest) {
      return kNoId;
    }
    const auto words = load_written_words<2>(text, piece);
    const uint64_t rest = words.at[1] | static_cast<uint64_t>(piece.size()) << 32;
    const uint64_t slot = ((rest * kMultiplier) ^ words.at[0]) * kMultiplier >> (64 - bits);
    const auto first = static_cast<uint64_t>(entries[2 * slot]);
    const auto second = static_cast<uint64_t>(entries[2 * slot + 1]);
    const bool is_same = first == words.at[0] && second >> kIdBits == rest;
    return is_same ? static_cast<int32_t>(second & kIdMask) : kNoId;
  }
};

enum class Algorithm : uint8_t { kWordPiece, kBpe, kUnigram, kCount };

// A text is split by one of these, then each part may get a space before it, and then it is split
// by a Pattern.
enum class Splitter : uint8_t { kNone, kSpaces, kBert, kWords, kEachDigit, kDigits, kCount };
enum class PiecePattern : uint8_t { kNone, kGpt2, kLlama3, kQwen, kO200k, kMetaspace, kCount };

struct Model {
  static constexpr int kMostCuts = 4;

  Algorithm algorithm;
  Normalizer normalizer;
  Splitter splitter;
  PiecePattern pattern;
  bool adds_space;
  bool has_normalized_tokens;  // added ones, which are sought after the normalizer
  int32_t metaspace;
  int32_t unknown;         // an id, or kNoId
  int64_t longest_word;    // of WordPiece, in characters
  bool ignores_merges;     // BPE takes any piece whole that is a token
  bool trims_spans;        // of the spaces at a token's ends
  bool keeps_first_space;  // even so
  bool truncates_left;
  int32_t cuts[kMostCuts];  // characters before which a text that ends in a word may be cut; or 0
  // The bytes within which a token, or the length of a word, can matter to a seam. 0 allows none.
  int64_t reach;

  Tries tries;
  WholePieces whole_pieces;
  Map merges;      // from `left << kIdBits | right` to the rank
  Section merged;  // each rank's id
  Section scores;  // as bits: each id's, and then that of an unknown character
  Section added;   // each added token's id, and AddedFlags
  const int64_t*
      bytes;  // 256 of: the byte's id, and `1 << kIdBits << root` if it begins a key there

  TORCH_OPS_HD bool may_begin_key(Tries::Root root, uint8_t byte) const {
    return (bytes[byte] >> kIdBits >> root & 1) != 0;
  }

  // An added space takes the place of the byte before it. Whether that byte may have a token.
  TORCH_OPS_HD bool spaces_displace_tokens() const {
    return adds_space && (has_normalized_tokens ||
                          (splitter != Splitter::kNone && splitter != Splitter::kSpaces));
  }
};

}  // namespace torch_ops::text
