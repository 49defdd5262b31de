// Where a text can be cut into stretches whose tokens, end to end, are those of the whole.
#pragma once

#include "text/stretches.h"
#include "text/tokenize/pieces.h"

namespace torch_ops::text {

// A letter or a digit that no normalizer deletes.
TORCH_OPS_HD bool ends_words(int32_t code) {
  return Properties::of(code).has_any(kEndsWords) || (code >= '0' && code <= '9');
}

// Between a word and one of the model's `cuts`, where no step of it looks across.
class AfterWords {
 public:
  explicit AfterWords(const Model& model)
      : map_(model.normalizer.map),
        changing_(model.pattern == PiecePattern::kNone ? 0 : model.normalizer.active_flags()) {
    for (int k = 0; k < Model::kMostCuts; ++k) {
      cuts_[k] = model.cuts[k];
      leads_[k] = static_cast<uint8_t>(encode(cuts_[k]));
    }
  }

  TORCH_OPS_HD bool operator()(const Text& text, Range string, int64_t at) const {
    bool may_be_cut = false;
    for (const uint8_t lead : leads_) {
      may_be_cut |= text.data[at] == lead;
    }
    if (!may_be_cut) [[likely]] {
      return false;
    }
    const int32_t next = text.first_of({at, string.end}).code;
    bool is_cut = false;
    for (const int32_t cut : cuts_) {
      is_cut |= next == cut && cut != 0;
    }
    if (!is_cut || at == string.begin) {
      return false;
    }
    const int32_t last = text.last_of({string.begin, at}).code;
    // What normalizing makes of a letter may end in a mark or a space, which a pattern joins to
    // what follows. Lowering does that to the dotted I, and nothing does it to Hangul.
    const bool may_change =
        last == kDottedI || (Properties::of(last).has_any(changing_) && !hangul::is_syllable(last));
    return ends_words(last) && !may_change && (!map_.exists() || map_.replacement_of(last) < 0);
  }

 private:
  CharacterMap map_;
  uint32_t changing_;
  int32_t cuts_[Model::kMostCuts]{};
  uint8_t leads_[Model::kMostCuts]{};  // their first bytes
};

// The last resort, for a run with no space. A seam follows a letter or a digit, among characters
// that the normalizer leaves alone and away from added tokens. There a piece ends, or no token of
// a BPE lies across, or WordPiece has already found the word too long.
//
// Only the stages (stages.h) can encode the parts of a piece.
class Seams {
 public:
  explicit Seams(const Model& model) : model_(model) {}

  TORCH_OPS_HD_OUTLINED Cut operator()(const Text& text, Range string, Range places) const {
    constexpr int64_t kMostPlaces = 64;
    const Cut none{places.end, false};
    places.end = lesser(places.end, places.begin + kMostPlaces);
    const bool compares_tokens =
        model_.algorithm == Algorithm::kBpe || model_.has_normalized_tokens;
    const int64_t margin = kNear + (compares_tokens ? model_.reach : 0);
    if (places.begin - margin < string.begin ||
        !is_steady(text, string,
                   {places.begin - margin, lesser(places.end + margin, string.end)})) {
      return none;
    }
    Covered covered{places.begin - model_.reach, 0};
    for (int64_t at = text.boundary(string, places.begin); at < places.end;) {
      const Character last = text.last_of({string.begin, at});
      const Character next = text.first_of({at, string.end});
      if (starts_afresh(text, at, last.code, next.code)) {
        const bool is_inside = is_one_piece(text, {at - last.bytes, at + next.bytes});
        // A stretch that begins between pieces would get a space of its own.
        if (is_inside ? can_split_piece(text, string, at, covered) : !model_.adds_space) {
          return is_near_added_token(text, string, at) ? none : Cut{at, is_inside};
        }
      }
      at += next.bytes;
    }
    return none;
  }

 private:
  static constexpr int kNear = 8;  // bytes, within which one character can change another

  // Whether the model sees these bytes as they are, in one gap, and with no space among them.
  TORCH_OPS_HD bool is_steady(const Text& text, Range string, Range bytes) const {
    const Normalizer& normalizer = model_.normalizer;
    const uint32_t active = normalizer.active_flags() | kWhite;
    for (int64_t at = text.boundary(string, bytes.begin); at < bytes.end;) {
      const Character own = text.first_of({at, string.end});
      if (is_stray(own.code) || Properties::of(own.code).has_any(active) ||
          own.code == model_.metaspace ||
          (normalizer.has_any(kLower) && to_lower(own.code) != own.code) ||
          (normalizer.map.exists() && normalizer.map.has_key_at(text, {at, string.end}))) {
        return false;
      }
      for (const int64_t end = at + own.bytes; at < end; ++at) {
        const int64_t id = model_.bytes[text.data[at]] & kIdMask;
        if (model_.algorithm == Algorithm::kBpe && id == model_.unknown) {
          return false;
        }
      }
    }
    return true;
  }

  // Whether the pre-tokenizer splits each side alone as it does within the whole. It may not in a
  // contraction, in a number that it takes in threes, or where o200k goes by an earlier case.
  TORCH_OPS_HD bool starts_afresh(const Text& text, int64_t at, int32_t last, int32_t next) const {
    for (int64_t near = at - 3; near <= at; ++near) {
      if (text.data[near] == '\'') {
        return false;
      }
    }
    const bool goes_by_case = model_.pattern == PiecePattern::kO200k;
    const Properties before = Properties::of(last);
    const Properties after = Properties::of(next);
    if (before.has_any(kNumber)) {
      const bool takes_threes = goes_by_case || model_.pattern == PiecePattern::kLlama3;
      return ends_words(last) && !(takes_threes && after.has_any(kNumber));
    }
    const bool has_no_case = after.has_any(kNotLower) && after.has_any(kNotUpper);
    return ends_words(last) && !(goes_by_case && (before.has_any(kNotLower) || has_no_case));
  }

  TORCH_OPS_HD bool is_one_piece(const Text& text, Range bytes) const {
    const Range part = first_part(model_.splitter, text, bytes);
    return part.size() == bytes.size() && end_of_piece(model_, text, part) == bytes.end;
  }

  // The tokens of the vocabulary that begin before `tried` end by `end`.
  struct Covered {
    int64_t tried;
    int64_t end;
  };

  // Unigram's ties fall by how its running score rounds, which depends on all of the piece.
  TORCH_OPS_HD bool can_split_piece(const Text& text, Range string, int64_t at,
                                    Covered& covered) const {
    if (model_.algorithm != Algorithm::kBpe) {
      return model_.algorithm == Algorithm::kWordPiece &&
             follows_overlong_word(text, {greater(at - model_.reach, string.begin), at});
    }
    for (; covered.tried < at; ++covered.tried) {
      const Range bytes{covered.tried, lesser(covered.tried + model_.reach, string.end)};
      covered.end =
          greater(covered.end, model_.tries.longest_prefix(Tries::kTokens, text.data, bytes).end);
    }
    return covered.end <= at;
  }

  // It counts only what is sure to stay at least one character of the same word.
  TORCH_OPS_HD bool follows_overlong_word(const Text& text, Range bytes) const {
    if (model_.normalizer.map.exists() || model_.pattern != PiecePattern::kNone ||
        model_.splitter == Splitter::kEachDigit || model_.splitter == Splitter::kDigits) {
      return false;
    }
    int64_t count = 0;
    for (; bytes.size() > 0 && count <= model_.longest_word; ++count) {
      const Character last = text.last_of(bytes);
      const Properties own = Properties::of(last.code);
      if (!ends_words(last.code) || !own.has_any(kWord) ||
          own.has_any(kChinese | kSecond | kPunctuation)) {
        break;
      }
      bytes.end -= last.bytes;
    }
    return count > model_.longest_word;
  }

  TORCH_OPS_HD bool is_near_added_token(const Text& text, Range string, int64_t at) const {
    for (int64_t start = greater(at - model_.reach, string.begin); start <= at; ++start) {
      const Range bytes{start, lesser(start + model_.reach, string.end)};
      for (const Tries::Root root : {Tries::kAddedRaw, Tries::kAddedNormalized}) {
        if (model_.may_begin_key(root, text.data[start]) &&
            model_.tries.longest_prefix(root, text.data, bytes).id != kNoId) {
          return true;
        }
      }
    }
    return false;
  }

  Model model_;
};

}  // namespace torch_ops::text
