// The pre-tokenizers, which split a normalized text into the pieces that a model cuts up.
#pragma once

#include "text/tokenize/model.h"

namespace torch_ops::text {

// The first part of `bytes`, which is empty only if there is none.
TORCH_OPS_HD Range first_part(Splitter splitter, const Text& text, Range bytes) {
  if (splitter == Splitter::kSpaces || splitter == Splitter::kBert ||
      splitter == Splitter::kWords) {
    bytes.begin = skip_while(text, bytes, kWhite, kWhite);
  }
  if (splitter == Splitter::kNone || bytes.size() == 0) {
    return bytes;
  }
  const Character first = text.first_of(bytes);
  const uint32_t mask = splitter == Splitter::kSpaces  ? kWhite
                        : splitter == Splitter::kBert  ? kWhite | kPunctuation
                        : splitter == Splitter::kWords ? kWhite | kWord
                                                       : kDigit;
  const uint32_t own = property_bits(first.code) & mask;
  const Range rest{bytes.begin + first.bytes, bytes.end};
  const bool stands_alone =
      own != 0 && (splitter == Splitter::kBert || splitter == Splitter::kEachDigit);
  return {bytes.begin, stands_alone ? rest.begin : skip_while(text, rest, mask, own)};
}

// The regular expressions of byte-level BPE. Each function gives the end of its match at the start
// of the bytes, or their start if there is none. torch_ops/_tokenizer/pieces.py has the originals.
class PatternMatch {
 public:
  // `bytes` is not empty.
  TORCH_OPS_HD PatternMatch(const Text& text, Range bytes)
      : text_(text), begin_(bytes.begin), end_(bytes.end), first_(text.first_of(bytes)) {}

  TORCH_OPS_HD int64_t gpt2() const {
    if (const int64_t end = contraction(begin_, false); end > begin_) {
      return end;
    }
    const int64_t from = first_.code == ' ' && begin_ + 1 < end_ ? begin_ + 1 : begin_;
    const uint32_t own = flags_at(from) & kClasses;
    return own == kWhite ? spaces() : skip(from, kClasses, own);
  }

  // Llama 3's and cl100k's, with numbers of up to 3 digits, and Qwen's.
  TORCH_OPS_HD int64_t llama(int digits) const {
    if (const int64_t end = contraction(begin_, true); end > begin_) {
      return end;
    }
    const int64_t from = after_leader();
    const int64_t end = skip(from, kLetter, kLetter);
    return end > from ? end : not_a_word(digits, '\n');
  }

  TORCH_OPS_HD int64_t o200k() const {
    const int64_t from = after_leader();
    int64_t end = cased_word(from, false);
    end = end < 0 && from > begin_ ? cased_word(begin_, false) : end;
    end = end < 0 ? cased_word(from, true) : end;
    return end < 0 ? not_a_word(3, '/') : contraction(end, true);
  }

 private:
  static constexpr uint32_t kClasses = kLetter | kNumber | kWhite;

  TORCH_OPS_HD uint32_t flags_at(int64_t at) const {
    return property_bits(text_.first_of({at, end_}).code);
  }
  TORCH_OPS_HD int64_t skip(int64_t at, uint32_t mask, uint32_t wanted) const {
    return skip_while(text_, {at, end_}, mask, wanted);
  }
  static TORCH_OPS_HD bool breaks_line(int32_t code) { return code == '\r' || code == '\n'; }

  // 's|'t|'re|'ve|'m|'ll|'d
  TORCH_OPS_HD int64_t contraction(int64_t at, bool in_any_case) const {
    if (at == end_ || text_.data[at] != '\'') [[likely]] {
      return at;
    }
    const uint64_t word = load_written_words<1>(text_, {at + 1, end_}).at[0];
    const uint64_t two = (word | (in_any_case ? case_bits(word, 'A', 'Z') : 0)) & 0xffff;
    const uint64_t one = two & 0xff;
    if (one == 's' || one == 't' || one == 'm' || one == 'd') {
      return at + 2;
    }
    constexpr uint64_t kLongS = 0xbfc5;  // U+017F, which folds to s
    const bool has_two = two == ('r' | 'e' << 8) || two == ('v' | 'e' << 8) ||
                         two == ('l' | 'l' << 8) || (in_any_case && two == kLongS);
    return has_two ? at + 3 : at;
  }

  // [^\r\n\p{L}\p{N}]?
  TORCH_OPS_HD int64_t after_leader() const {
    const bool leads =
        !breaks_line(first_.code) && !Properties::of(first_.code).has_any(kLetter | kNumber);
    return leads ? begin_ + first_.bytes : begin_;
  }

  // Capitals and then at least one small letter, or else capitals alone; or -1. Letters with no
  // case, and marks, count as both.
  TORCH_OPS_HD int64_t cased_word(int64_t at, bool may_be_capitals) const {
    int64_t capitals = skip(at, kNotLower, kNotLower);
    if (const int64_t end = skip(capitals, kNotUpper, kNotUpper); end > capitals) {
      return end;
    }
    while (capitals > at && !may_be_capitals) {
      const Character last = text_.last_of({at, capitals});
      if (Properties::of(last.code).has_any(kNotUpper)) {
        break;
      }
      capitals -= last.bytes;
    }
    return capitals > at ? capitals : -1;
  }

  // \p{N}{1,digits}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+, with one more character
  // that may follow the symbols.
  TORCH_OPS_HD int64_t not_a_word(int digits, uint8_t also_trailing) const {
    int64_t at = begin_;
    for (; digits > 0 && at < end_ && (flags_at(at) & kNumber) != 0; --digits) {
      at += text_.first_of({at, end_}).bytes;
    }
    if (at > begin_) {
      return at;
    }
    const int64_t from = first_.code == ' ' ? begin_ + 1 : begin_;
    if (at = skip(from, kClasses, 0); at > from) {
      while (at < end_ && (breaks_line(text_.data[at]) || text_.data[at] == also_trailing)) {
        ++at;
      }
      return at;
    }
    for (at = skip(begin_, kWhite, kWhite); at > begin_; --at) {
      if (breaks_line(text_.data[at - 1])) {
        return at;
      }
    }
    return spaces();
  }

  // \s+(?!\S)|\s+
  TORCH_OPS_HD int64_t spaces() const {
    const int64_t end = skip(begin_ + first_.bytes, kWhite, kWhite);
    const bool leaves_one = end < end_ && end > begin_ + first_.bytes;
    return leaves_one ? end - text_.last_of({begin_, end}).bytes : end;
  }

  const Text& text_;
  int64_t begin_;
  int64_t end_;
  Character first_;
};

// The first place of a space or of `metaspace`, or else the end. The bytes are valid UTF-8.
TORCH_OPS_HD int64_t next_space(const Text& text, Range bytes, int32_t metaspace) {
  const auto lead = static_cast<uint8_t>(encode(metaspace));
  while (bytes.size() > 0) {
    if (Block::kIsVector) {
      const Block block = text.block(bytes.begin, bytes.end);
      const uint32_t stops = block.equal_to(' ') | block.equal_to(lead) | ~block.visible();
      bytes.begin += lowest_one(stops | 1U << 31);
    }
    if (bytes.size() == 0 || text.data[bytes.begin] == ' ' ||
        (text.data[bytes.begin] == lead && text.first_of(bytes).code == metaspace)) {
      break;
    }
    ++bytes.begin;
  }
  return bytes.begin;
}

// Where the first piece of `bytes` ends, which are not empty.
TORCH_OPS_HD int64_t end_of_piece(const Model& model, const Text& text, Range bytes) {
  const PatternMatch match(text, bytes);
  switch (model.pattern) {
    case PiecePattern::kGpt2:
      return match.gpt2();
    case PiecePattern::kLlama3:
    case PiecePattern::kQwen:
      return match.llama(model.pattern == PiecePattern::kQwen ? 1 : 3);
    case PiecePattern::kO200k:
      return match.o200k();
    case PiecePattern::kMetaspace:
      return next_space(text, {bytes.begin + text.first_of(bytes).bytes, bytes.end},
                        model.metaspace);
    default:
      return bytes.end;
  }
}

// `visit(piece)` for each piece of the bytes, as the model's table spells it. That may change its
// first byte in `data`, which holds the text, and an added space takes the byte before a part.
// Bytes that begin inside a piece get none at their start.
template <class Visit>
TORCH_OPS_HD void for_each_piece(const Model& model, const Text& text, uint8_t* data,
                                 uint32_t* origins, Range bytes, bool begins_inside,
                                 const Visit& visit) {
  const bool has_metaspace = model.pattern == PiecePattern::kMetaspace;
  const auto is_space = [&](int32_t code) {
    return code == ' ' || (has_metaspace && code == model.metaspace);
  };
  for (Range part = first_part(model.splitter, text, bytes); part.size() > 0;
       part = first_part(model.splitter, text, {part.end, bytes.end})) {
    if (model.adds_space && !is_space(text.first_of(part).code) &&
        !(begins_inside && part.begin == bytes.begin)) {
      data[--part.begin] = ' ';
      if (origins != nullptr) {
        origins[part.begin] = origins[part.begin + 1];
      }
    }
    while (part.size() > 0) {
      Range piece{part.begin, end_of_piece(model, text, part)};
      if (has_metaspace) {
        if (const Character first = text.first_of(piece); is_space(first.code)) {
          piece.begin += first.bytes - 1;
          data[piece.begin] = kWordStart;
        }
      }
      visit(piece);
      part.begin = piece.end;
    }
  }
}

}  // namespace torch_ops::text
