// Finding the tokens that stand in a text as they are, before the model sees the rest.
#pragma once

#include "text/tokenize/model.h"

namespace torch_ops::text {

enum AddedFlag : int32_t {
  kSpecial = 1 << kIdBits,
  kSingleWord = kSpecial << 1,
  kStripsLeft = kSpecial << 2,
  kStripsRight = kSpecial << 3,
};

struct AddedToken {
  int32_t bits;  // kNoId after the last
  Range gap;     // the text before it
  Range bytes;   // with the spaces that it strips
  int64_t at;    // the first of its own bytes, which no other token and no gap has

  TORCH_OPS_HD int32_t id() const { return bits & kIdMask; }
};

// The longest at the leftmost place, again and again.
class AddedTokens {
 public:
  TORCH_OPS_HD AddedTokens(const Model& model, Tries::Root root, const Text& text, Range bytes,
                           bool skips_special)
      : model_(model),
        root_(root),
        text_(text),
        all_(bytes),
        skips_special_(skips_special),
        at_(bytes.begin),
        done_(bytes.begin) {}

  TORCH_OPS_HD_OUTLINED AddedToken next() {
    for (at_ = candidate(at_); at_ < all_.end; at_ = candidate(at_)) {
      const Tries::Match match = model_.tries.longest_prefix(root_, text_.data, {at_, all_.end});
      if (match.id == kNoId) {
        ++at_;
        continue;
      }
      const int64_t at = at_;
      Range bytes{at, match.end};
      at_ = match.end;
      const auto bits = static_cast<int32_t>(model_.added.at(match.id, kNoId));
      if ((bits & kIdMask) == kNoId || (skips_special_ && (bits & kSpecial) != 0) ||
          ((bits & kSingleWord) != 0 && touches_word(bytes))) {
        continue;
      }
      if ((bits & kStripsLeft) != 0) {
        bytes.begin = skip_back_while(text_, {done_, greater(bytes.begin, done_)}, kWhite);
      }
      if ((bits & kStripsRight) != 0) {  // up to `done_`, it can only meet spaces
        bytes.end = skip_while(text_, {greater(bytes.end, done_), all_.end}, kWhite, kWhite);
      }
      const Range gap{done_, greater(bytes.begin, done_)};
      done_ = bytes.end;
      return {bits, gap, {lesser(bytes.begin, bytes.end - 1), bytes.end}, at};
    }
    return {kNoId, {done_, all_.end}, {all_.end, all_.end}, all_.end};
  }

 private:
  TORCH_OPS_HD int64_t candidate(int64_t at) const {
    const int64_t flag = int64_t{1} << kIdBits << root_;
    for (int64_t flags = 0; at + 8 <= all_.end; at += 8) {
      const uint64_t word = Block::kIsVector ? 0 : load_written_words<1>(text_, {at, at + 8}).at[0];
      TORCH_OPS_UNROLL
      for (int k = 0; k < 8; ++k) {
        flags |= model_.bytes[Block::kIsVector ? text_.data[at + k] : word >> 8 * k & 0xff];
      }
      if ((flags & flag) != 0) {
        break;
      }
    }
    while (at < all_.end && !model_.may_begin_key(root_, text_.data[at])) {
      ++at;
    }
    return at;
  }

  TORCH_OPS_HD bool touches_word(Range bytes) const {
    const auto is_word = [](Character c) { return Properties::of(c.code).has_any(kWord); };
    return (bytes.begin > all_.begin && is_word(text_.last_of({all_.begin, bytes.begin}))) ||
           (bytes.end < all_.end && is_word(text_.first_of({bytes.end, all_.end})));
  }

  const Model& model_;
  Tries::Root root_;
  Text text_;
  Range all_;
  bool skips_special_;
  int64_t at_;    // where the search goes on
  int64_t done_;  // the end of the last token
};

}  // namespace torch_ops::text
