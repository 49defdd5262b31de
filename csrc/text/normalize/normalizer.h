// The steps that rewrite a text character by character, in one pass and in a fixed order.
#pragma once

#include "text/normalize/character_map.h"
#include "text/normalize/graphemes.h"
#include "text/normalize/normal_forms.h"
#include "text/normalize/utf8_sink.h"
#include "text/tables/unicode.h"

namespace torch_ops::text {

// As `Normalization` in torch_ops/text.h, which says what each does. Programs store these numbers.
enum Step : uint16_t {
  kRepair = 1 << 0,
  kClean = 1 << 1,
  kPadChinese = 1 << 2,
  kDecompose = 1 << 3,
  kDecomposeCompatibly = 1 << 4,
  kCompose = 1 << 5,
  kAsOfUnicode9 = 1 << 6,
  kStripAccents = 1 << 7,
  kStripBertAccents = 1 << 8,
  kStripMarks = 1 << 9,
  kLower = 1 << 10,
  kCollapseSpaces = 1 << 11,
  kMapKeepsAscii = 1 << 12,
  kAllSteps = (1 << 13) - 1
};

inline constexpr int32_t kDottedI = 0x130;  // the one character whose lower case is two

struct Normalizer {
  uint32_t steps = 0;
  CharacterMap map{};  // in place of cleaning and of a normal form

  TORCH_OPS_HD bool has_any(uint32_t wanted) const { return (steps & wanted) != 0; }
  TORCH_OPS_HD bool has_form() const { return has_any(kDecompose | kDecomposeCompatibly); }
  TORCH_OPS_HD NormalForm form() const {
    return {has_any(kDecomposeCompatibly) ? kCompatible : kCanonical, has_any(kCompose),
            has_any(kAsOfUnicode9)};
  }

  TORCH_OPS_HD uint32_t stripped_flags() const {
    return (has_any(kStripAccents) ? kAccent : 0U) |
           (has_any(kStripBertAccents) ? kBertAccent : 0U) | (has_any(kStripMarks) ? kMark : 0U);
  }

  // Only the map and kLower can change a character beyond ASCII that has none of these.
  TORCH_OPS_HD uint32_t active_flags() const {
    return stripped_flags() | (has_any(kClean) ? kUnclean | kWhite : 0U) |
           (has_any(kPadChinese) ? kChinese : 0U) | (has_form() ? form().active_flags() : 0U);
  }

  // Whether what becomes of a character can depend on those after it.
  TORCH_OPS_HD bool looks_ahead() const { return map.exists() || has_any(kCompose); }
};

// The characters that cleaning leaves.
struct CleanCharacters {
  Text text;
  Range bytes;
  uint32_t steps;
  int64_t count;  // of those read, the deleted too

  TORCH_OPS_HD int32_t next() {
    while (bytes.size() > 0) {
      const Character found =
          (steps & kRepair) != 0 ? first_repaired(text, bytes) : text.first_of(bytes);
      bytes.begin += found.bytes;
      ++count;
      if ((steps & kClean) == 0) {
        return found.code;
      }
      if (const Properties own = Properties::of(found.code); !own.has_any(kUnclean)) {
        return own.has_any(kWhite) ? ' ' : found.code;
      }
    }
    return -1;
  }
};

struct Normalized {
  int64_t end;  // the sink's position
  int64_t next_origin;
  // tokenizers overlooks it when the map deletes a text's first characters, so that all its spans
  // are early by their number. These are too, and so depend on where the text begins.
  bool origins_lag;
};

// One run of a normalizer over a text, or over a part that can be normalized by itself.
class NormalizerRun {
 public:
  // `origin` is that of the first character.
  TORCH_OPS_HD NormalizerRun(const Normalizer& normalizer, const Text& text, Range bytes,
                             int64_t origin, const Utf8Sink& sink)
      : own_(normalizer),
        active_flags_(normalizer.active_flags()),
        source_{text, bytes, normalizer.steps, origin},
        sink_(sink) {}

  // Without a CPU's vectors, a step takes a word of ASCII or else one character where it can, so
  // that a GPU's lanes stay together.
  TORCH_OPS_HD Normalized run() {
    const bool keeps_ascii = !own_.map.exists() || own_.has_any(kMapKeepsAscii);
    const bool takes_runs = Block::kIsVector || own_.looks_ahead();
    while (source_.bytes.size() > 0) {
      Run kept;
      if (source_.text.data[source_.bytes.begin] < 0x80) {
        kept = keeps_ascii ? kept_ascii() : Run{};
      } else if (takes_runs) {
        kept = kept_characters();
      }
      if (kept.bytes > 0) {
        copy(kept);
      } else if (own_.map.exists()) {
        aside([](NormalizerRun& run) { run.map_cluster(); });
      } else {
        normalize_next();
      }
    }
    sink_.finish();
    return {sink_.position(), source_.count, lag_ > 0};
  }

 private:
  // Of characters from the next on, which no step changes but for the case of ASCII.
  struct Run {
    int64_t bytes = 0;
    int64_t characters = 0;
  };

  // For a rare step that is not inlined. It gets a copy, so that a GPU keeps this one in registers.
  template <class Step>
  TORCH_OPS_HD void aside(const Step& step) {
    if (Block::kIsVector) {
      return step(*this);
    }
    NormalizerRun other = *this;
    step(other);
    source_.bytes.begin = other.source_.bytes.begin;
    source_.count = other.source_.count;
    sink_.go_on_from(other.sink_);
    lag_ = other.lag_;
    last_ = other.last_;
    after_space_ = other.after_space_;
  }

  // Up to a block of those that need no table.
  TORCH_OPS_HD Run kept_ascii() const {
    const CheapBlock block(source_.text.data, source_.text.size, source_.bytes.begin,
                           source_.bytes.end);
    const bool keeps_controls = !own_.has_any(kClean) && !own_.map.exists();
    uint32_t plain = keeps_controls ? block.between(0, 0x7f) : block.between(' ', '~');
    if (own_.has_any(kCollapseSpaces)) {
      const uint32_t spaces = block.equal_to(' ');
      plain &= ~(spaces & (spaces << 1 | (after_space_ ? 1 : 0)));
    }
    int count = plain == ~0U ? CheapBlock::reach() : lowest_one(~plain);
    if (own_.looks_ahead() && count < source_.bytes.size() &&
        source_.text.data[source_.bytes.begin + count] >= 0x80) {
      --count;
    }
    return {count, count};
  }

  // It takes in the single spaces between words, and leaves any longer ASCII to the blocks.
  TORCH_OPS_HD Run kept_characters() const {
    constexpr int kMostUnsettled = 16;  // bytes, which the next call would read again
    const Text text = source_.text;
    Range rest = source_.bytes;
    Run seen;
    Run kept;  // the part of `seen` that no later character can affect
    Properties last{0};
    for (bool after_ascii = false; rest.size() > 0; ++seen.characters) {
      const Character next = text.first_of(rest);
      const Properties own = Properties::of(next.code);
      const bool is_ascii = next.code < 0x80;
      const bool is_active =
          is_stray(next.code) || (next.code != ' ' && own.has_any(active_flags_));
      const bool stands_apart =
          own_.map.exists() ? Cluster::surely_begins(last, own) : !is_active || !own_.looks_ahead();
      kept = stands_apart ? seen : kept;
      if (is_active || (is_ascii && after_ascii) || seen.bytes - kept.bytes > kMostUnsettled ||
          (own_.has_any(kLower) && to_lower(next.code) != next.code) ||
          (own_.map.exists() && own_.map.has_key_at(text, rest))) {
        return kept;
      }
      rest.begin += next.bytes;
      seen.bytes += next.bytes;
      last = own;
      after_ascii = is_ascii;
    }
    return seen;
  }

  TORCH_OPS_HD void copy(Run kept) {
    const Range bytes{source_.bytes.begin, source_.bytes.begin + kept.bytes};
    sink_.copy(source_.text, bytes, own_.has_any(kLower), source_.count - lag_);
    after_space_ = source_.text.data[bytes.end - 1] == ' ';
    last_ = Last::kOwn;
    source_.bytes.begin = bytes.end;
    source_.count += kept.characters;
  }

  TORCH_OPS_HD void normalize_next() {
    CleanCharacters from = source_;
    const int32_t code = source_.next();
    if (code < 0) {
      return;
    }
    const int64_t origin = source_.count - 1;
    const bool pads = own_.has_any(kPadChinese) && Properties::of(code).has_any(kChinese);
    if (pads) {
      put(' ', origin);
    }
    const NormalForm form = own_.form();
    const bool is_active = own_.has_form() && !form.is_inert(code);
    if (((is_active || (own_.has_form() && form.composes)) && take_dependents(pads)) ||
        (is_active && form.composes)) {
      from.bytes.end = source_.bytes.begin;
      aside([from](NormalizerRun& run) { run.put_normal_form(from); });
    } else if (is_active) {
      const Parts parts(form, code);
      TORCH_OPS_NO_UNROLL
      for (int place = 0; place < parts.size(); ++place) {
        put(parts[place], origin);
      }
    } else {
      put(code, origin);
    }
    if (pads) {
      put(' ', origin);
    }
  }

  // Reads on up to the next character that can be normalized without those before it. Returns
  // whether there were any.
  TORCH_OPS_HD bool take_dependents(bool is_padded) {
    const int64_t first = source_.bytes.begin;
    for (CleanCharacters ahead = source_; !is_padded; source_ = ahead) {
      const int32_t code = ahead.next();
      if (code < 0 || own_.form().is_boundary(code) || Properties::of(code).has_any(kChinese)) {
        break;
      }
    }
    return source_.bytes.begin != first;
  }

  TORCH_OPS_HD_OUTLINED void put_normal_form(CleanCharacters from) {
    CleanCharacters used = from;
    write_normal_form(own_.form(), from, [&](int32_t code, int uses) {
      if (uses > 0) {
        used.next();
      }
      put(code, greater(used.count - 1, from.count));
      for (; uses > 1; --uses) {
        used.next();
      }
    });
  }

  // A short cluster is replaced whole if a key begins it.
  TORCH_OPS_HD_OUTLINED void map_cluster() {
    CleanCharacters each = source_;
    int32_t code = source_.next();
    if (code < 0) {
      return;
    }
    CharacterMap::Search search = own_.map.start();
    int64_t bytes = 0;
    Cluster cluster(Properties::of(code));
    for (CleanCharacters ahead = source_;; source_ = ahead) {
      bytes += encoded_size(code);
      own_.map.step(search, code);
      code = ahead.next();
      if (code < 0 || !cluster.takes(Properties::of(code))) {
        break;
      }
    }
    const int64_t characters = source_.count - each.count;
    if (bytes <= CharacterMap::kLongestCluster && search.replacement >= 0) {
      return put_replacement(search.replacement, each.count, characters);
    }
    while (each.bytes.begin < source_.bytes.begin) {
      code = each.next();
      if (const int64_t found = characters > 1 ? own_.map.replacement_of(code) : -1; found >= 0) {
        put_replacement(found, each.count - 1, 1);
      } else {
        put(code, each.count - 1 - lag_);
        last_ = Last::kOwn;
      }
    }
  }

  TORCH_OPS_HD void put_replacement(int64_t replacement, int64_t origin, int64_t characters) {
    int place = 0;
    for (; own_.map.code_at(replacement, place) != 0; ++place) {
      put(own_.map.code_at(replacement, place),
          origin + lesser<int64_t>(place, characters - 1) - lag_);
    }
    if (place > 0) {
      last_ = place > characters ? Last::kAdded : Last::kOwn;
    } else if (last_ == Last::kNone) {
      lag_ += characters;
    } else if (last_ == Last::kAdded) {  // which tokenizers takes to replace the deleted one
      sink_.move_last(origin - lag_);
      last_ = Last::kOwn;
    }
  }

  TORCH_OPS_HD void put(int32_t code, int64_t origin) {
    if (const uint32_t stripped = own_.stripped_flags();
        stripped != 0 && Properties::of(code).has_any(stripped)) {
      return;
    }
    if (own_.has_any(kLower)) {
      if (code == kDottedI) {
        sink_.put('i', origin);
      }
      code = code == kDottedI ? 0x307 : to_lower(code);
    }
    if (code == ' ' && after_space_ && own_.has_any(kCollapseSpaces)) {
      sink_.move_last(origin);
    } else {
      sink_.put(code, origin);
    }
    after_space_ = code == ' ';
  }

  // What the map wrote last: nothing yet, a character for one of the source's, or a further one.
  enum class Last : uint8_t { kNone, kOwn, kAdded };

  const Normalizer own_;
  const uint32_t active_flags_;
  CleanCharacters source_;
  Utf8Sink sink_;
  int64_t lag_ = 0;
  Last last_ = Last::kNone;
  bool after_space_ = false;
};

TORCH_OPS_HD Normalized normalize(const Normalizer& normalizer, const Text& text, Range bytes,
                                  int64_t origin, const Utf8Sink& sink) {
  return NormalizerRun(normalizer, text, bytes, origin, sink).run();
}

}  // namespace torch_ops::text
