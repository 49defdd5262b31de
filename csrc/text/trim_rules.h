// Narrowing each string to a stretch of its characters: `strip` and `slice`.
#pragma once

#include "text/parts.h"
#include "text/tables/unicode.h"

namespace torch_ops::text {

// The characters to strip. As a counter: 1 if the part has any other.
struct Stripped {
  Text characters;
  bool are_spaces;

  TORCH_OPS_HD bool holds(int32_t code) const {
    if (are_spaces) {
      return is_space(code);
    }
    for (int64_t at = 0; at < characters.size;) {
      const Character listed = characters.first_of({at, characters.size});
      if (listed.code == code) {
        return true;
      }
      at += listed.bytes;
    }
    return false;
  }

  TORCH_OPS_HD int64_t first_kept(const Text& text, Range bytes) const {
    for (Character next{}; bytes.size() > 0 && holds((next = text.first_of(bytes)).code);) {
      bytes.begin += next.bytes;
    }
    return bytes.begin;
  }

  TORCH_OPS_HD int64_t end_of_kept(const Text& text, Range bytes) const {
    for (Character next{}; bytes.size() > 0 && holds((next = text.last_of(bytes)).code);) {
      bytes.end -= next.bytes;
    }
    return bytes.end;
  }

  TORCH_OPS_HD int64_t operator()(const Part& part) const {
    return first_kept(part.text, part.bytes) < part.bytes.end ? 1 : 0;
  }
};

struct WriteStripped {
  Stripped stripped;
  int64_t* starts;
  int64_t* stops;

  TORCH_OPS_HD void operator()(const Part& part, Tally tally) const {
    // A string with nothing to keep is left empty at its end.
    if (tally.total == 0 ? !part.is_last() : tally.own == 0) {
      return;
    }
    Range kept = part.bytes;
    if (tally.before == 0) {
      starts[part.row] = kept.begin = stripped.first_kept(part.text, kept);
    }
    if (tally.before + tally.own == tally.total) {
      stops[part.row] = stripped.end_of_kept(part.text, kept);
    }
  }
};

// Python's `string[start:stop]`, after CountCharacters. Neither bound is below -kMaxIndex.
struct WriteSliced {
  int64_t start;
  int64_t stop;
  int64_t* starts;
  int64_t* stops;

  TORCH_OPS_HD void operator()(const Part& part, Tally tally) const {
    if (part.is_whole()) {
      const int64_t begin = starts[part.row] = walk(part, start);
      stops[part.row] = greater(begin, walk(part, stop));
      return;
    }
    const auto from_front = [&](int64_t index) {
      return clamp<int64_t>(index < 0 ? index + tally.total : index, 0, tally.total);
    };
    write_if_here(part, tally, from_front(start), starts);
    write_if_here(part, tally, greater(from_front(start), from_front(stop)), stops);
  }

 private:
  static TORCH_OPS_HD int64_t walk(const Part& whole, int64_t index) {
    if (index >= whole.bytes.size()) {
      return whole.bytes.end;
    }
    return index < 0 ? whole.text.before_last(whole.bytes, -index)
                     : whole.text.after_first(whole.bytes, index);
  }

  static TORCH_OPS_HD void write_if_here(const Part& part, Tally tally, int64_t index,
                                         int64_t* out) {
    if (index >= tally.before && (index < tally.before + tally.own || part.is_last())) {
      out[part.row] = part.text.after_first(part.bytes, index - tally.before);
    }
  }
};

}  // namespace torch_ops::text
