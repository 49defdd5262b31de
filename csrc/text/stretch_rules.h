// The text operators that work on stretches (stretches.h).
#pragma once

#include "text/normalize/normalizer.h"
#include "text/stretches.h"

namespace torch_ops::text {

// Before a whole character that is valid, so that broken ones are read the same way in any case.
struct AtCharacters {
  TORCH_OPS_HD bool operator()(const Text& text, Range string, int64_t at) const {
    return !is_stray(text.first_of({at, string.end}).code);
  }
};

struct AtInertCharacters {
  Normalizer normalizer;

  TORCH_OPS_HD bool operator()(const Text& text, Range string, int64_t at) const {
    const int32_t code = text.first_of({at, string.end}).code;
    return !normalizer.map.exists() && !normalizer.has_any(kCollapseSpaces | kClean) &&
           !is_stray(code) && normalizer.form().is_inert(code);
  }
};

struct Normalize {
  Normalizer normalizer;
  uint8_t* out;

  TORCH_OPS_HD int64_t count(const Text& text, Range /*string*/, Range bytes) const {
    return normalize(normalizer, text, bytes, 0, {}).end;
  }

  TORCH_OPS_HD void write(const Text& text, Range /*string*/, Range bytes, Range room) const {
    normalize(normalizer, text, bytes, 0, {out, nullptr, room});
  }
};

// The start and the stop of each run of n characters that begins in a stretch.
struct CharacterGrams {
  int64_t n;
  int64_t* out;

  TORCH_OPS_HD int64_t count(const Text& text, Range string, Range bytes) const {
    const int64_t ahead = text.after_first({bytes.end, string.end}, n - 1);
    return greater<int64_t>(text.count_characters({bytes.begin, ahead}) - (n - 1), 0);
  }

  TORCH_OPS_HD void write(const Text& text, Range string, Range bytes, Range room) const {
    int64_t start = bytes.begin;
    int64_t stop = text.after_first({start, string.end}, n - 1);
    for (int64_t gram = room.begin; gram < room.end; ++gram) {
      stop += text.first_of({stop, string.end}).bytes;
      out[2 * gram] = start;
      out[2 * gram + 1] = stop;
      start += text.first_of({start, string.end}).bytes;
    }
  }
};

}  // namespace torch_ops::text
