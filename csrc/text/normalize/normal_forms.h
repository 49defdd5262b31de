// Unicode's normal forms (UAX #15), with no memory: a run of marks is read once for each combining
// class in it, however long it is.
//
// Each character of the result comes with the number of source characters that it uses up, which
// is how tokenizers aligns a normalized text with the original.
#pragma once

#include "text/characters.h"

namespace torch_ops::text {

namespace hangul {
inline constexpr int32_t kSyllable = 0xac00;
inline constexpr int32_t kLead = 0x1100;
inline constexpr int32_t kVowel = 0x1161;
inline constexpr int32_t kNoTrail = 0x11a7;
inline constexpr int kLeads = 19;
inline constexpr int kVowels = 21;
inline constexpr int kTrails = 28;

TORCH_OPS_HD bool is_among(int32_t code, int32_t first, int count) {
  return code >= first && code < first + count;
}
TORCH_OPS_HD bool is_syllable(int32_t code) {
  return is_among(code, kSyllable, kLeads * kVowels * kTrails);
}
}  // namespace hangul

// Its place among rising keys, or -1.
template <class Key>
TORCH_OPS_HD int find_sorted(const Key* keys, int count, Key wanted) {
  int low = 0;
  for (; count > 1; count -= count / 2) {
    low += keys[low + count / 2] <= wanted ? count / 2 : 0;
  }
  return keys[low] == wanted ? low : -1;
}

struct NormalForm {
  uint32_t decomposed;  // the flag of the characters that it takes apart
  bool composes;
  bool as_of_unicode_9;

  TORCH_OPS_HD Properties properties(int32_t code) const {
    const Properties all = Properties::of(code);
    return as_of_unicode_9 && all.has_any(kNewer) ? Properties{0} : all;
  }

  // A character with none of these stays as it is, and nothing after it affects anything before it.
  TORCH_OPS_HD uint32_t active_flags() const {
    return decomposed | (composes ? kSecond : 0U) | 0xff000000;
  }
  TORCH_OPS_HD bool is_inert(int32_t code) const {
    return !properties(code).has_any(active_flags());
  }

  // Whether nothing from this character on affects anything before it. The few characters of class
  // 0 whose parts begin with a mark all extend a grapheme.
  TORCH_OPS_HD bool is_boundary(int32_t code) const {
    const Properties own = properties(code);
    return !own.has_any(active_flags()) ||
           (!composes && own.combining_class() == 0 && own.grapheme() != Grapheme::kExtend);
  }

  // Or -1.
  TORCH_OPS_HD int32_t composed(int32_t first, int32_t second) const {
    using namespace hangul;
    if (first < 0 || !properties(second).has_any(kSecond)) {
      return -1;
    }
    if (is_among(first, hangul::kLead, kLeads) && is_among(second, hangul::kVowel, kVowels)) {
      return kSyllable + ((first - hangul::kLead) * kVowels + second - hangul::kVowel) * kTrails;
    }
    if (is_syllable(first) && (first - kSyllable) % kTrails == 0 &&
        is_among(second, kNoTrail + 1, kTrails - 1)) {
      return first + second - kNoTrail;
    }
    const Compositions table = compositions();
    const int at = find_sorted(table.pairs, table.count, int64_t{first} << 21 | second);
    return at >= 0 && properties(table.composed[at]).has_any(kCanonical) ? table.composed[at] : -1;
  }
};

// The full decomposition of one character, which is in canonical order.
class Parts {
 public:
  Parts() = default;

  // `code` may be -1.
  TORCH_OPS_HD Parts(const NormalForm& form, int32_t code) : whole_(code), count_(1) {
    if (hangul::is_syllable(code)) {
      count_ = (code - hangul::kSyllable) % hangul::kTrails == 0 ? 2 : 3;
    } else if (code >= 0 && form.properties(code).has_any(form.decomposed)) {
      if (form.decomposed == kCanonical || !look_up(compatible_decompositions())) {
        look_up(canonical_decompositions());
      }
    }
  }

  TORCH_OPS_HD int size() const { return count_; }

  TORCH_OPS_HD int32_t operator[](int place) const {
    if (parts_ != nullptr) {
      return parts_[place];
    }
    const int32_t number = whole_ - hangul::kSyllable;
    return count_ == 1  ? whole_
           : place == 0 ? hangul::kLead + number / (hangul::kVowels * hangul::kTrails)
           : place == 1 ? hangul::kVowel + number / hangul::kTrails % hangul::kVowels
                        : hangul::kNoTrail + number % hangul::kTrails;
  }

 private:
  TORCH_OPS_HD bool look_up(const Decompositions& table) {
    const int at = find_sorted(table.codes, table.count, whole_);
    if (at >= 0) {
      parts_ = table.parts + table.offsets[at];
      count_ = table.offsets[at + 1] - table.offsets[at];
    }
    return at >= 0;
  }

  const int32_t* parts_ = nullptr;
  int32_t whole_ = 0;
  int count_ = 0;
};

// The decomposed characters of a `Source`, which is copyable and has `next()`: a code, or -1.
template <class Source>
class Decomposed {
 public:
  TORCH_OPS_HD Decomposed(NormalForm form, Source source) : form_(form), source_(source) {
    advance();
  }

  TORCH_OPS_HD bool is_done() const { return code_ < 0; }
  TORCH_OPS_HD int32_t code() const { return code_; }
  TORCH_OPS_HD int combining_class() const { return class_; }
  TORCH_OPS_HD int uses() const { return place_ == 0 ? 1 : 0; }

  TORCH_OPS_HD_OUTLINED void advance() {
    if (++place_ >= parts_.size()) {
      parts_ = {form_, source_.next()};
      place_ = 0;
    }
    code_ = parts_[place_];
    class_ = code_ < 0 ? 0 : form_.properties(code_).combining_class();
  }

 private:
  NormalForm form_;
  Source source_;
  Parts parts_;
  int place_ = 0;
  int32_t code_ = 0;
  int class_ = 0;
};

// `visit(mark)` in canonical order for the marks from `first` on. Returns what follows them.
template <class Reader, class Visit>
TORCH_OPS_HD Reader for_each_mark(const Reader& first, const Visit& visit) {
  constexpr int kNone = 256;
  Reader mark = first;
  for (int current = 0, next = kNone; current != kNone; current = next, next = kNone) {
    for (mark = first; mark.combining_class() != 0; mark.advance()) {
      if (mark.combining_class() == current) {
        visit(mark);
      } else if (mark.combining_class() > current) {
        next = lesser(next, mark.combining_class());
      }
    }
  }
  return mark;
}

// A starter that later characters may yet compose with.
struct Starter {
  int32_t code = -1;
  int uses = 0;
  int blocking_class = 0;  // of the last mark that it did not absorb

  template <class Reader>
  TORCH_OPS_HD bool absorb(const NormalForm& form, const Reader& next) {
    const bool is_blocked = blocking_class != 0 && blocking_class >= next.combining_class();
    const int32_t both = form.composes && !is_blocked ? form.composed(code, next.code()) : -1;
    if (both < 0) {
      blocking_class = next.combining_class();
      return false;
    }
    code = both;
    uses += next.uses();
    return true;
  }
};

// `put(code, uses)` for each character of the source's normal form.
template <class Source, class Put>
TORCH_OPS_HD void write_normal_form(const NormalForm& form, const Source& source, const Put& put) {
  using Reader = Decomposed<Source>;
  Starter held;
  const auto release = [&] {
    if (held.code >= 0) {
      put(held.code, held.uses);
    }
    held = {};
  };
  for (Reader next(form, source); !next.is_done();) {
    if (next.combining_class() == 0) {
      if (!held.absorb(form, next)) {
        release();
        held = {next.code(), next.uses()};
      }
      next.advance();
      continue;
    }
    // The starter goes before the marks that it leaves, so it must meet them all first.
    Starter again = held;
    if (form.composes) {
      const Reader after =
          for_each_mark(next, [&](const Reader& mark) { held.absorb(form, mark); });
      if (held.blocking_class == 0) {
        next = after;
        continue;
      }
    }
    release();
    next = for_each_mark(next, [&](const Reader& mark) {
      if (!again.absorb(form, mark)) {
        put(mark.code(), mark.uses());
      }
    });
  }
  release();
}

}  // namespace torch_ops::text
