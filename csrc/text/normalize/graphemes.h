// Extended grapheme clusters (UAX #29), but that the two halves of a flag stay apart.
#pragma once

#include "text/characters.h"

namespace torch_ops::text {

// Is given a cluster's first character, and asked about each one after it.
class Cluster {
  using enum Grapheme;

 public:
  TORCH_OPS_HD explicit Cluster(Properties first) { add(first); }

  TORCH_OPS_HD bool takes(Properties next) {
    const bool joins = joins_last(next.grapheme());
    add(next);
    return joins;
  }

  // Whether a character needs no more context than this to be the first of a cluster.
  static TORCH_OPS_HD bool surely_begins(Properties last, Properties next) {
    const Grapheme kind = next.grapheme();
    return last.grapheme() != kPrepend && last.grapheme() != kLead &&
           (kind == kOther || kind == kOpenSyllable || kind == kClosedSyllable ||
            (kind == kConsonant && !last.has_any(kLinker | kInConjunct)));
  }

 private:
  static TORCH_OPS_HD bool stands_alone(Grapheme kind) {
    return kind == kReturn || kind == kNewline || kind == kControl;
  }

  TORCH_OPS_HD bool joins_last(Grapheme next) const {
    if (stands_alone(last_) || stands_alone(next)) {
      return last_ == kReturn && next == kNewline;
    }
    const bool after_vowel = last_ == kVowel || last_ == kOpenSyllable;
    switch (last_ == kPrepend ? kExtend : next) {
      case kExtend:
      case kJoiner:
      case kSpacingMark:
        return true;
      case kLead:
      case kOpenSyllable:
      case kClosedSyllable:
        return last_ == kLead;
      case kVowel:
        return last_ == kLead || after_vowel;
      case kTrail:
        return after_vowel || last_ == kTrail || last_ == kClosedSyllable;
      case kPictograph:
        return last_ == kJoiner && in_emoji_;
      case kConsonant:
        return is_linked_;
      default:
        return false;
    }
  }

  TORCH_OPS_HD void add(Properties next) {
    const Grapheme kind = next.grapheme();
    in_emoji_ = kind == kPictograph ||
                (in_emoji_ && last_ != kJoiner && (kind == kExtend || kind == kJoiner));
    const bool goes_on = in_conjunct_ && next.has_any(kLinker | kInConjunct);
    is_linked_ = goes_on && (is_linked_ || next.has_any(kLinker));
    in_conjunct_ = goes_on || kind == kConsonant;
    last_ = kind;
  }

  Grapheme last_ = kOther;
  bool in_emoji_ = false;
  bool in_conjunct_ = false;
  bool is_linked_ = false;
};

}  // namespace torch_ops::text
