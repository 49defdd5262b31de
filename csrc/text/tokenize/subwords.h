// The three ways to cut a piece into tokens.
//
// Each works in `slots`, one for every byte of the piece, and gives the tokens to `emit(id, bytes)`
// from the first on. That may overwrite the k-th slot when it is given the k-th token.
#pragma once

#include "text/tokenize/model.h"

namespace torch_ops::text {

// The longest token at each place. If there is none, the whole piece is unknown.
template <class Emit>
TORCH_OPS_HD void cut_word_pieces(const Model& model, const Text& text, Range piece, int32_t* slots,
                                  const Emit& emit) {
  constexpr int64_t kLongestToken = (1 << (31 - kIdBits)) - 1;
  int64_t count = 0;
  int64_t at = piece.begin;
  if (piece.size() <= model.longest_word || (piece.size() / 4 <= model.longest_word &&
                                             count_repaired(text, piece) <= model.longest_word)) {
    while (at < piece.end) {
      const Tries::Match match =
          model.tries.longest_prefix(count == 0 ? Tries::kTokens : Tries::kContinuations, text.data,
                                     {at, lesser(piece.end, at + kLongestToken)});
      if (match.id == kNoId) {
        break;
      }
      slots[count++] = static_cast<int32_t>(match.end - at) << kIdBits | match.id;
      at = match.end;
    }
  }
  if (at < piece.end) {
    return emit(model.unknown, piece);
  }
  at = piece.begin;
  for (int64_t i = 0; i < count; ++i) {
    const int32_t slot = slots[i];
    emit(slot & kIdMask, Range{at, at + (slot >> kIdBits)});
    at += slot >> kIdBits;
  }
}

// The tokens with the greatest sum of scores; of equal ways, the one found first.
template <class Emit>
TORCH_OPS_HD void cut_unigrams(const Model& model, const Text& text, Range piece, int32_t* slots,
                               const Emit& emit) {
  constexpr int kWindow = 128;  // longer than any token
  constexpr int32_t kUnreached = -1;
  const int64_t size = piece.size();
  // For each place, the best way there: its score, and in the slot before it the last token.
  double best[kWindow];
  best[0] = 0;
  for (int64_t i = 0; i < size; ++i) {
    slots[i] = kUnreached;
  }
  for (int64_t at = 0; at < size;) {
    const double so_far = best[at % kWindow];
    const auto offer = [&](int32_t id, int64_t scored, int64_t end) {
      const double score = so_far + bit_cast<double>(model.scores.at(scored, 0));
      if (slots[end - 1] == kUnreached || score > best[end % kWindow]) {
        best[end % kWindow] = score;
        slots[end - 1] = static_cast<int32_t>(end - at) << kIdBits | id;
      }
    };
    const Range rest{piece.begin + at, lesser(piece.end, piece.begin + at + kWindow - 1)};
    const int64_t next = at + text.first_of(rest).bytes;
    bool is_known = false;
    model.tries.for_each_prefix(Tries::kTokens, text.data, rest, [&](int32_t id, int64_t end) {
      offer(id, id, end - piece.begin);
      is_known |= end - piece.begin == next;
    });
    if (!is_known) {
      offer(model.unknown, model.scores.size - 1, next);
    }
    at = next;
  }
  int64_t first = size;  // the chosen tokens gather in the last slots
  for (int64_t end = size; end > 0; end -= slots[first] >> kIdBits) {
    const int32_t slot = slots[end - 1];
    slots[--first] = slot;
  }
  for (int64_t at = piece.begin; first < size;) {
    const int64_t begin = at;
    const int32_t id = slots[first] & kIdMask;
    do {  // unknown characters in a row are one token
      at += slots[first++] >> kIdBits;
    } while (id == model.unknown && first < size && (slots[first] & kIdMask) == id);
    emit(id, Range{begin, at});
  }
}

// Ranks, under levels that each hold the least of every kFan below. So the least of all is found
// and changed in logarithmic time, and a short piece has no level but its ranks.
class RankTree {
 public:
  static constexpr int kFan = 32;
  static constexpr int kRanksPerNode = 8;  // at least, once there are any nodes
  static constexpr int32_t kNone = 1 << Map::kValueBits;

  // `rank_at(place)` fills it.
  template <class RankAt>
  TORCH_OPS_HD RankTree(int32_t* ranks, int64_t count, int32_t* nodes, const RankAt& rank_at) {
    levels_[0] = {ranks, count};
    for (int64_t place = 0; place < count; ++place) {
      levels_[0].set(place, rank_at(place));
    }
    for (; count > kFan; nodes += count) {
      count = ceil_div<int64_t>(count, kFan);
      levels_[++top_] = {nodes, count};
      for (int64_t node = 0; node < count; ++node) {
        levels_[top_].set(node, levels_[top_ - 1].least(node).rank);
      }
    }
  }

  struct Least {
    int32_t rank;
    int64_t place;  // the first that has it
  };

  TORCH_OPS_HD Least least() const {
    Least found{kNone, 0};
    for (int level = top_; level >= 0; --level) {
      found = levels_[level].least(found.place);
    }
    return found;
  }

  // A group is searched only if it may have lost its least rank, and most changes stop low down.
  TORCH_OPS_HD void set(int64_t place, int32_t rank) {
    for (int level = 0; level < top_; ++level) {
      const int32_t replaced = levels_[level].rank(place);
      levels_[level].set(place, rank);
      place /= kFan;
      const int32_t least = levels_[level + 1].rank(place);
      if (rank > least) {
        rank = replaced > least ? least : levels_[level].least(place).rank;
      }
      if (rank == least) {
        return;
      }
    }
    levels_[top_].set(place, rank);
  }

 private:
  // An entry is a rank above its place in its group, so that the least entry tells both.
  struct Level {
    int32_t* entries;
    int64_t count;

    TORCH_OPS_HD int32_t rank(int64_t place) const { return entries[place] / kFan; }

    TORCH_OPS_HD void set(int64_t place, int32_t rank) const {
      entries[place] = rank * kFan + static_cast<int32_t>(place & (kFan - 1));
    }

    TORCH_OPS_HD Least least(int64_t group) const {
      const int32_t* const members = entries + group * kFan;
      const auto size = static_cast<int>(lesser<int64_t>(count - group * kFan, kFan));
      int32_t found = members[0];
      for (int k = 1; k < size; ++k) {
        found = lesser(found, members[k]);
      }
      return {found / kFan, group * kFan + (found & (kFan - 1))};
    }
  };

  Level levels_[9];  // for more bytes than any device holds
  int top_ = 0;
};

// Where tokenizers puts the tokens of a piece from which it has dropped bytes. It spells each byte
// as a character of one or two bytes, and lays the tokens end to end over the whole piece's
// spelling.
class ShiftedPlaces {
 public:
  TORCH_OPS_HD ShiftedPlaces(const Model& model, const Text& text, Range piece)
      : model_(model), text_(text), kept_(piece.begin), at_(piece.begin) {}

  // Of the next token, which is made of `bytes` of those that were kept.
  TORCH_OPS_HD_OUTLINED Range next(int64_t bytes) {
    const int64_t begin = at_;
    for (; bytes > 0; ++kept_) {
      const bool is_kept = (model_.bytes[text_.data[kept_]] & kIdMask) != kNoId;
      covered_ += is_kept ? width(kept_) : 0;
      bytes -= is_kept ? 1 : 0;
    }
    for (; covered_ > 0 && covered_ >= width(at_); ++at_) {
      covered_ -= width(at_);
    }
    return {begin, at_ + covered_};
  }

 private:
  TORCH_OPS_HD int width(int64_t at) const {
    return text_.data[at] > ' ' && text_.data[at] <= '~' ? 1 : 2;
  }

  const Model& model_;
  const Text& text_;
  int64_t kept_;  // the byte after the tokens so far
  int64_t at_;    // and the one in whose spelling they end
  int64_t covered_ = 0;
};

// The token that a BPE which ignores merges takes a whole piece for, or kNoId.
TORCH_OPS_HD int32_t unmerged_token(const Model& model, const Text& text, Range piece) {
  if (!model.ignores_merges) {
    return kNoId;
  }
  const Tries::Match match = model.tries.longest_prefix(Tries::kTokens, text.data, piece);
  return match.end == piece.end ? match.id : kNoId;
}

TORCH_OPS_HD int32_t rank_of_pair(const Model& model, int32_t left, int32_t right) {
  const Map::Found found = model.merges.find(static_cast<uint64_t>(left) << kIdBits | right);
  return found.slot < 0 ? RankTree::kNone : found.value;
}

// As merge_byte_pairs, for a usual word, in which a bit says where each token begins. Returns
// false, with nothing emitted, if the piece is too long or has a byte with no token.
template <class Emit>
TORCH_OPS_HD bool merge_few_byte_pairs(const Model& model, const Text& text, Range piece,
                                       const Emit& emit) {
  constexpr int kMost = 32;
  constexpr int32_t kNoPair = RankTree::kNone * kMost;
  if (piece.size() > kMost) {
    return false;
  }
  const auto size = static_cast<int>(piece.size());
  int32_t ids[kMost];
  int32_t pairs[kMost];  // the rank of each token with the next, above its place
  for (int at = 0; at < size; ++at) {
    ids[at] = static_cast<int32_t>(model.bytes[text.data[piece.begin + at]] & kIdMask);
    if (ids[at] == kNoId) {
      return false;
    }
  }
  const auto pair_up = [&](int left, int right) {
    pairs[left] = rank_of_pair(model, ids[left], ids[right]) * kMost + left;
  };
  for (int at = 1; at < size; ++at) {
    pair_up(at - 1, at);
  }
  uint32_t starts = low_bits(size);
  for (;;) {
    int32_t least = kNoPair;
    for (int at = 0; at + 1 < size; ++at) {
      least = lesser(least, pairs[at]);
    }
    if (least == kNoPair) {
      break;
    }
    const int left = least % kMost;
    const int right = lowest_one(starts & ~1U << left);
    starts ^= 1U << right;
    ids[left] = static_cast<int32_t>(model.merged.at(least / kMost, 0) & kIdMask);
    pairs[left] = pairs[right] = kNoPair;
    if (const uint32_t later = starts & ~1U << left; later != 0) {
      pair_up(left, lowest_one(later));
    }
    if (left > 0) {
      pair_up(highest_one(starts & low_bits(left)), left);
    }
  }
  while (starts != 0) {
    const int at = lowest_one(starts);
    starts &= starts - 1;
    emit(ids[at], Range{piece.begin + at, piece.begin + (starts != 0 ? lowest_one(starts) : size)});
  }
  return true;
}

// Merges the pair of the lowest rank, and of those the first, until none is left. A token's id is
// in its first slot, and its negated length in its second and its last.
//
// `ranks` and `nodes` are the room of a RankTree.
template <class Emit>
TORCH_OPS_HD void merge_byte_pairs(const Model& model, const Text& text, Range piece,
                                   int32_t* slots, int32_t* ranks, int32_t* nodes,
                                   const Emit& emit) {
  if (merge_few_byte_pairs(model, text, piece, emit)) {
    return;
  }
  int64_t size = 0;  // a byte with no token is dropped
  for (int64_t at = piece.begin; at < piece.end; ++at) {
    slots[size] = static_cast<int32_t>(model.bytes[text.data[at]] & kIdMask);
    size += slots[size] != kNoId ? 1 : 0;
  }
  if (size == 0) {
    return;
  }
  const auto length = [&](int64_t at) {
    return at + 1 < size && slots[at + 1] < 0 ? -slots[at + 1] : 1;
  };
  const auto rank_of = [&](int64_t left, int64_t right) {
    return right < size ? rank_of_pair(model, slots[left], slots[right]) : RankTree::kNone;
  };
  RankTree tree(ranks, size, nodes, [&](int64_t at) { return rank_of(at, at + 1); });
  for (auto pair = tree.least(); pair.rank != RankTree::kNone; pair = tree.least()) {
    const int64_t left = pair.place;
    const int64_t right = left + length(left);
    const int64_t end = right + length(right);
    if (end - left >= std::numeric_limits<int32_t>::max()) [[unlikely]] {
      break;  // only a damaged table has such a token
    }
    slots[left] = static_cast<int32_t>(model.merged.at(pair.rank, 0) & kIdMask);
    slots[right] = slots[left + 1] = slots[end - 1] = static_cast<int32_t>(left - end);
    tree.set(right, RankTree::kNone);
    tree.set(left, rank_of(left, end));
    if (left > 0) {
      const int64_t before = left + lesser(slots[left - 1], -1);
      tree.set(before, rank_of(before, left));
    }
  }
  ShiftedPlaces shifted(model, text, piece);
  for (int64_t at = 0; at < size;) {
    const int64_t end = at + length(at);
    emit(slots[at], size == piece.size() ? Range{piece.begin + at, piece.begin + end}
                                         : shifted.next(end - at));
    at = end;
  }
}

}  // namespace torch_ops::text
