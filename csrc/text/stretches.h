// Balancing work that cannot begin just anywhere in a string.
//
// The strings are laid end to end, and every `width` bytes a new stretch is due. It begins at the
// next place that a `Cuts` functor, `bool (text, string, at)`, allows. If there is none before the
// next one is due, it is empty and the one before goes on. In a long run it first asks a
// `LastResort`, `Cut (text, string, places)`. Each string has at least one stretch.
#pragma once

#include "text/parts.h"

namespace torch_ops::text {

struct Stretch {
  int64_t row;  // -1 for those that no string needs
  Range bytes;
  bool begins_inside = false;  // as its Cut
  bool ends_inside = false;
};

struct Cut {
  int64_t at;      // the end of the places if there is none
  bool is_inside;  // of something that the work on both sides must know to go on
};

struct NoLastResort {
  TORCH_OPS_HD Cut operator()(const Text& /*text*/, Range /*string*/, Range places) const {
    return {places.end, false};
  }
};

struct VisibleLengths {
  StringsView strings;

  auto indices() { return std::array{&strings.starts, &strings.stops}; }
  TORCH_OPS_HD int64_t operator()(int64_t row) const {
    return whole_string(strings, row).string.size();
  }
};

// Which stretches belong to which string.
struct StretchNumbers {
  const int64_t* before;  // the scan of VisibleLengths
  int64_t rows;
  int64_t spare;  // stretches beyond one per string
  int least_width_log2;

  // Views that overlap could want more stretches than there are, which are then made wider.
  TORCH_OPS_HD int width_log2() const {
    int bits = least_width_log2;
    while (before[rows] >> bits > spare) {
      ++bits;
    }
    return bits;
  }

  TORCH_OPS_HD Range of(int64_t row) const {
    const int bits = width_log2();
    return {row + (before[row] >> bits), row + 1 + (before[row + 1] >> bits)};
  }

  // `rows` if none has it.
  TORCH_OPS_HD int64_t owner(int64_t stretch) const {
    const int bits = width_log2();
    int64_t low = greater<int64_t>(stretch - spare, 0);
    for (int64_t high = lesser(stretch, rows); low < high;) {
      const int64_t middle = high - (high - low) / 2;
      if (middle + (before[middle] >> bits) <= stretch) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    return low;
  }
};

inline constexpr int64_t kUncut = -1;  // both bounds of a stretch that has found no cut

// Each looks only among its own places, so that no thread searches through a long run.
template <class Cuts, class LastResort>
struct BeginStretches {
  StringsView strings;
  StretchNumbers numbers;
  Cuts cuts;
  LastResort last_resort;
  const uint8_t* uncut;  // optional: for each string, whether it must stay whole
  Stretch* out;

  TORCH_OPS_HD void operator()(int64_t stretch) const {
    const int64_t row = numbers.owner(stretch);
    if (row == numbers.rows) {
      out[stretch] = {-1, {kUncut, kUncut}};
      return;
    }
    const Part whole = whole_string(strings, row);
    const int64_t place = stretch - numbers.of(row).begin;
    if (place == 0) {
      out[stretch] = {row, whole.string};
      return;
    }
    const int64_t width = int64_t{1} << numbers.width_log2();
    const int64_t due = whole.string.begin + place * width - (numbers.before[row] & (width - 1));
    const bool stays_whole = uncut != nullptr && uncut[row] != 0;
    const Range places{due, stays_whole ? due : lesser(due + width, whole.string.end)};
    Cut cut{due, false};
    while (cut.at < places.end && !cuts(whole.text, whole.string, cut.at)) {
      ++cut.at;
    }
    if (!std::same_as<LastResort, NoLastResort> && places.size() > 0 && cut.at == places.end &&
        follows_long_run(whole, due)) {
      cut = last_resort(whole.text, whole.string, places);
    }
    out[stretch] = cut.at < places.end ? Stretch{row, {cut.at, whole.string.end}, cut.is_inside}
                                       : Stretch{row, {kUncut, kUncut}};
  }

 private:
  // A last resort costs more than a short run that stays whole.
  TORCH_OPS_HD bool follows_long_run(const Part& whole, int64_t at) const {
    const int64_t first = at - kChunkBytes;
    if (first < whole.string.begin) {
      return false;
    }
    while (at > first && !cuts(whole.text, whole.string, at - 1)) {
      --at;
    }
    return at == first;
  }
};

// A stretch that has begun reaches to its string's end, until it finds the next one here.
struct EndStretches {
  Stretch* stretches;
  int64_t count;

  TORCH_OPS_HD void operator()(int64_t i) const {
    Stretch& own = stretches[i];
    if (own.bytes.begin == kUncut) {
      return;
    }
    for (++i; i < count && stretches[i].row == own.row; ++i) {
      if (stretches[i].bytes.begin != kUncut) {
        own.bytes.end = stretches[i].bytes.begin;
        own.ends_inside = stretches[i].begins_inside;
        return;
      }
    }
  }
};

// A scan of one number for each stretch.
struct StretchSums {
  StretchNumbers numbers;
  const int64_t* sums;

  TORCH_OPS_HD int64_t of_row(int64_t row) const {
    const Range own = numbers.of(row);
    return sums[own.end] - sums[own.begin];
  }
  TORCH_OPS_HD int64_t before_in_row(int64_t stretch, int64_t row) const {
    return sums[stretch] - sums[numbers.of(row).begin];
  }

  // As a rule for a scan.
  TORCH_OPS_HD int64_t operator()(int64_t row) const { return of_row(row); }
};

// Gives each stretch to a `Work`, which has `count(text, string, bytes)`, and `write(text, string,
// bytes, room)` for that many items or, under a capacity, fewer.
template <class Work>
struct CountStretches {
  StringsView strings;
  const Stretch* stretches;
  Work work;
  int64_t* counts;

  TORCH_OPS_HD void operator()(int64_t i) const {
    const Stretch own = stretches[i];
    counts[i] = own.bytes.size() == 0
                    ? 0
                    : work.count({strings.data, strings.size}, strings[own.row], own.bytes);
  }
};

template <class Work>
struct WriteStretches {
  StringsView strings;
  const Stretch* stretches;
  Work work;
  const int64_t* sums;
  int64_t capacity;

  TORCH_OPS_HD void operator()(int64_t i) const {
    const Stretch own = stretches[i];
    if (const Range room = Range::within(sums[i], sums[i + 1], capacity); room.size() > 0) {
      work.write({strings.data, strings.size}, strings[own.row], own.bytes, room);
    }
  }
};

}  // namespace torch_ops::text
