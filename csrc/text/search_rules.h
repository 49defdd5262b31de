// Finding a pattern's bytes in strings.
#pragma once

#include "text/parts.h"

namespace torch_ops::text {

struct Matches {
  uint32_t found;  // a bit for each place at which the pattern begins
  int reach;       // the number of places that were tried
};

// The first of `places`, at which two of the pattern's bytes are right. It is not empty, and fits
// at all of them.
TORCH_OPS_HD Matches candidates_in(const Text& text, Range places, const Text& pattern) {
  const int64_t last = pattern.size - 1;
  const Block block = text.block(places.begin, places.end);
  uint32_t found = block.equal_to(pattern.data[0]);
  if (last > 0 && Block::kIsVector) {
    found &= text.block(places.begin + last, places.end + last).equal_to(pattern.data[last]);
  } else if (last > 0) {
    found &= (block.equal_to(pattern.data[1]) | ~block.visible()) >> 1 | 1U << 31;
  }
  return {found, block.reach()};
}

// A search has a `pattern`, and `next(text, places)` gives the matches among the first of `places`,
// those that overlap too. One copy of it goes through one text, from left to right.

// Compares the pattern at each candidate, which can cost the text's bytes times the pattern's.
struct ShortSearch {
  static constexpr int64_t kMostBytes = 32;

  Text pattern;

  TORCH_OPS_HD Matches next(const Text& text, Range places) const {
    Matches matches = candidates_in(text, places, pattern);
    const bool is_settled = pattern.size <= (Block::kIsVector ? 2 : 1);
    for (uint32_t rest = is_settled ? 0 : matches.found; rest != 0; rest &= rest - 1) {
      if (!text.has_at(places.begin + lowest_one(rest), pattern)) {
        matches.found ^= rest & -rest;
      }
    }
    return matches;
  }
};

// For each length from 1 to the pattern's, the longest border of the pattern's start of that
// length: a shorter start that also ends it. One thread writes them all.
struct WriteBorders {
  Text pattern;
  int64_t* borders;  // [pattern.size + 1]

  TORCH_OPS_HD void operator()(int64_t /*only*/) const {
    int64_t border = borders[1] = 0;
    for (int64_t at = 1; at < pattern.size; ++at) {
      while (border > 0 && pattern.data[at] != pattern.data[border]) {
        border = borders[border];
      }
      border += pattern.data[at] == pattern.data[border] ? 1 : 0;
      borders[at + 1] = border;
    }
  }
};

// Knuth, Morris and Pratt's search from each candidate on. It never goes back in the text.
struct LongSearch {
  Text pattern;
  const int64_t* borders;
  int64_t place = 0;    // the first that is not settled
  int64_t matched = 0;  // bytes that are known to be right there

  TORCH_OPS_HD Matches next(const Text& text, Range places) {
    const Matches candidates = candidates_in(text, places, pattern);
    Matches matches{0, candidates.reach};
    if (candidates.found == 0) {
      return matches;
    }
    if (const int64_t first = places.begin + lowest_one(candidates.found);
        place + matched <= first) {
      place = first;
      matched = 0;
    }
    for (const int64_t end = lesser(places.begin + matches.reach, places.end); place < end;) {
      while (matched < pattern.size && text.data[place + matched] == pattern.data[matched]) {
        ++matched;
      }
      if (matched == pattern.size && place >= places.begin) {
        matches.found |= 1U << (place - places.begin);
      }
      const int64_t kept = matched > 0 ? borders[matched] : 0;
      place += greater<int64_t>(matched - kept, 1);
      matched = kept;
    }
    return matches;
  }
};

// A counter: 1 if a match begins in the part.
template <class Search>
struct HasMatch {
  Search start;

  TORCH_OPS_HD int64_t operator()(const Part& part) const {
    if (start.pattern.size == 0) {
      return 1;
    }
    Search search = start;
    const int64_t end = lesser(part.bytes.end, part.string.end - start.pattern.size + 1);
    for (int64_t at = part.bytes.begin; at < end;) {
      const Matches matches = search.next(part.text, {at, end});
      if (matches.found != 0) {
        return 1;
      }
      at += matches.reach;
    }
    return 0;
  }
};

// Many patterns, chained by the hash of as many first bytes as the shortest has, or of 8.
struct PatternSet {
  StringsView patterns;
  int bits;
  int64_t* entries;  // the length of a key, the first pattern of 2^bits chains, each pattern's next

  static constexpr int64_t size_for(int64_t patterns, int bits) {
    return 1 + (int64_t{1} << bits) + patterns;
  }

  TORCH_OPS_HD int64_t& key_bytes() const { return entries[0]; }
  TORCH_OPS_HD int64_t& next(int64_t pattern) const { return entries[size_for(pattern, bits)]; }
  TORCH_OPS_HD int64_t& first(const Text& text, int64_t at) const {
    return entries[1 + (text.word(at, at + key_bytes()) * 0x9e3779b97f4a7c15 >> (64 - bits))];
  }

  // As a rule for one thread, it fills the entries in. A missing pattern occurs nowhere.
  TORCH_OPS_HD void operator()(int64_t /*only*/) const {
    key_bytes() = 8;
    for (int64_t i = 1; i < size_for(0, bits); ++i) {
      entries[i] = -1;
    }
    for (int64_t i = 0; i < patterns.count; ++i) {
      key_bytes() = patterns.valid[i] ? lesser(key_bytes(), patterns[i].size()) : key_bytes();
    }
    for (int64_t i = 0; i < patterns.count; ++i) {
      if (patterns.valid[i]) {
        int64_t& chain = first({patterns.data, patterns.size}, patterns[i].begin);
        next(i) = chain;
        chain = i;
      }
    }
  }
};

// A counter: 1 if one of the patterns begins in the part.
struct HasAnyMatch {
  PatternSet set;

  TORCH_OPS_HD int64_t operator()(const Part& part) const {
    if (set.key_bytes() == 0) {
      return 1;
    }
    const int64_t end = lesser(part.bytes.end, part.string.end - set.key_bytes() + 1);
    for (int64_t at = part.bytes.begin; at < end; ++at) {
      for (int64_t i = set.first(part.text, at); i >= 0; i = set.next(i)) {
        const Range pattern = set.patterns[i];
        if (pattern.size() <= part.string.end - at &&
            part.text.has_at(at, {set.patterns.data + pattern.begin, pattern.size()})) {
          return 1;
        }
      }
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
