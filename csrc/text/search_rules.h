// Finding a pattern's bytes in strings.
#pragma once

#include "text/parts.h"

namespace torch_ops::text {

struct Matches {
  uint32_t found;  // a bit for each place at which the pattern begins
  int reach;       // the number of places that were tried
};

// Among the first of `places`. The pattern is not empty, and fits at all of them.
TORCH_OPS_HD Matches matches_in(const Text& text, Range places, const Text& pattern) {
  const int64_t last = pattern.size - 1;
  const Block block = text.block(places.begin, places.end);
  uint32_t found = block.equal_to(pattern.data[0]);
  if (last > 0 && Block::kIsVector) {
    found &= text.block(places.begin + last, places.end + last).equal_to(pattern.data[last]);
  } else if (last > 0) {
    found &= (block.equal_to(pattern.data[1]) | ~block.visible()) >> 1 | 1U << 31;
  }
  const bool is_settled = last <= (Block::kIsVector ? 1 : 0);
  for (uint32_t rest = is_settled ? 0 : found; rest != 0; rest &= rest - 1) {
    if (!text.has_at(places.begin + lowest_one(rest), pattern)) {
      found ^= rest & -rest;
    }
  }
  return {found, block.reach()};
}

// A counter: 1 if a match begins in the part.
struct HasMatch {
  Text pattern;

  TORCH_OPS_HD int64_t operator()(const Part& part) const {
    if (pattern.size == 0) {
      return 1;
    }
    const int64_t end = lesser(part.bytes.end, part.string.end - pattern.size + 1);
    for (int64_t at = part.bytes.begin; at < end;) {
      const Matches matches = matches_in(part.text, {at, end}, pattern);
      if (matches.found != 0) {
        return 1;
      }
      at += matches.reach;
    }
    return 0;
  }
};

struct HasAffix {
  StringsView strings;
  Text pattern;
  bool at_end;
  bool* out;

  auto indices() { return std::array{&strings.starts, &strings.stops}; }
  TORCH_OPS_HD void operator()(int64_t row) const {
    prefetch_later_string(strings, row);
    const Range string = strings[row];
    const int64_t at = at_end ? string.end - pattern.size : string.begin;
    out[row] = strings.valid[row] && string.size() >= pattern.size &&
               Text{strings.data, strings.size}.has_at(at, pattern);
  }
};

}  // namespace torch_ops::text
