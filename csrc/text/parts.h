// Balancing work over bytes. A short string is one thread's work, and a long one is cut into
// chunks.
//
// A text operator is then one or two functors of a `Part`:
//   a counter   `int64_t (part)`, such as of the words that begin in it;
//   a writer    `void (part, tally)`, which is told what the counter found in the rest of the
//   string.
// The rules at the end of this file give a thread to each part.
#pragma once

#include <concepts>

#include "core/key_views.h"
#include "text/utf8.h"

namespace torch_ops::text {

inline constexpr int64_t kChunkBytes = 256;

// A whole string or a chunk of one. It holds whole characters, and only a whole string can be
// empty.
struct Part {
  Text text;
  int64_t row;
  Range string;  // empty if it is missing
  Range bytes;

  TORCH_OPS_HD bool is_first() const { return bytes.begin == string.begin; }
  TORCH_OPS_HD bool is_last() const { return bytes.end == string.end; }
  TORCH_OPS_HD bool is_whole() const { return is_first() && is_last(); }
};

// A part's share of the count of its string. A whole string has not been counted.
struct Tally {
  int64_t before = 0;
  int64_t own = kMaxIndex;
  int64_t total = kMaxIndex;
};

TORCH_OPS_HD Part whole_string(const StringsView& strings, int64_t row) {
  const Range bytes = strings[row];
  const Range string = strings.valid[row] ? bytes : Range{0, 0};
  return {{strings.data, strings.size}, row, string, string};
}

// The CPU's own prefetcher loses track of a pass that skips bytes, or branches on them.
TORCH_OPS_HD void prefetch_later_string([[maybe_unused]] const StringsView& strings,
                                        [[maybe_unused]] int64_t row) {
#ifndef __CUDA_ARCH__
  constexpr int64_t kRowsAhead = 32;
  constexpr int64_t kLine = 64;
  const int64_t start = strings[lesser(row + kRowsAhead, strings.count - 1)].begin;
  for (const int64_t at : {start, greater<int64_t>(start - kLine, 0)}) {
    __builtin_prefetch(strings.data + at);
  }
#endif
}

// The row that holds `item`, by the offsets that a scan made.
TORCH_OPS_HD int64_t owner(const int64_t* offsets, int64_t rows, int64_t item) {
  return Lists{{offsets, sizeof(int64_t), IndexView::Kind::kInt64}, rows, kMaxIndex}.owner(item);
}

TORCH_OPS_HD bool is_long(Range string) { return string.size() >= 2 * kChunkBytes; }

struct WantedChunks {
  StringsView strings;
  int64_t chunk_bytes;

  auto indices() { return std::array{&strings.starts, &strings.stops}; }
  TORCH_OPS_HD int64_t operator()(int64_t row) const {
    const Range string = whole_string(strings, row).string;
    return is_long(string) ? string.size() / chunk_bytes : 0;
  }
};

// Views that overlap can want any number of chunks. So that none of this is read back, there is a
// budget, and all the chunks are made larger by the power of two that keeps them within it.
struct Chunks {
  StringsView strings;
  const int64_t* wanted;  // the scan of WantedChunks; not read if the budget is 0
  int64_t budget;

  TORCH_OPS_HD int64_t count() const { return wanted[strings.count] >> shift(); }

  // The numbers of a string's chunks. With none, it is taken whole.
  TORCH_OPS_HD Range of(const Part& whole) const {
    if (!is_long(whole.string) || budget == 0) {
      return {0, 0};
    }
    return {wanted[whole.row] >> shift(), wanted[whole.row + 1] >> shift()};
  }

  TORCH_OPS_HD Part operator[](int64_t chunk) const {
    Part part = whole_string(strings, owner(wanted, strings.count, ((chunk + 1) << shift()) - 1));
    const Range chunks = of(part);
    const int64_t width = part.string.size() / chunks.size();
    const int64_t wider = part.string.size() % chunks.size();
    const auto cut = [&](int64_t k) {
      return k == chunks.size() ? part.string.end
                                : part.text.boundary(part.string, part.string.begin + k * width +
                                                                      lesser(k, wider));
    };
    part.bytes = {cut(chunk - chunks.begin), cut(chunk - chunks.begin + 1)};
    return part;
  }

 private:
  TORCH_OPS_HD int shift() const {
    int bits = 0;
    while (wanted[strings.count] >> bits > budget) {
      ++bits;
    }
    return bits;
  }
};

// Stores what a counter finds in each chunk, and 0 for the rest of the budget.
template <class Counter>
struct CountChunks {
  Chunks chunks;
  Counter counter;
  int64_t* counts;

  TORCH_OPS_HD void operator()(int64_t chunk) const {
    counts[chunk] = chunk < chunks.count() ? counter(chunks[chunk]) : 0;
  }
};

struct StoredCounts {
  const int64_t* counts;
  TORCH_OPS_HD int64_t operator()(int64_t i) const { return counts[i]; }
};

// Stores each string's count, and 0 for a missing one. `sums` is the scan of the chunks' counts.
template <class Counter, class T>
struct CountStrings {
  Chunks chunks;
  Counter counter;
  const int64_t* sums;
  int64_t most;
  T* out;

  auto indices() { return std::array{&chunks.strings.starts, &chunks.strings.stops}; }
  TORCH_OPS_HD void operator()(int64_t row) const {
    prefetch_later_string(chunks.strings, row);
    const Part whole = whole_string(chunks.strings, row);
    const Range own = chunks.of(whole);
    const int64_t count = own.size() > 0              ? sums[own.end] - sums[own.begin]
                          : chunks.strings.valid[row] ? counter(whole)
                                                      : 0;
    out[row] = static_cast<T>(lesser(count, most));
  }
};

// What one thread gives to a writer, if anything.
struct Task {
  bool exists = false;
  Part part{};
  Tally tally;
};

struct WholeStrings {
  Chunks chunks;

  TORCH_OPS_HD Task operator[](int64_t row) const {
    prefetch_later_string(chunks.strings, row);
    const Part whole = whole_string(chunks.strings, row);
    return {chunks.of(whole).size() == 0, whole, {}};
  }
};

struct CountedChunks {
  Chunks chunks;
  const int64_t* sums;

  TORCH_OPS_HD Task operator[](int64_t chunk) const {
    if (chunk >= chunks.count()) {
      return {};
    }
    const Part part = chunks[chunk];
    const Range all = chunks.of(part);
    const int64_t first = sums[all.begin];
    return {
        true, part, {sums[chunk] - first, sums[chunk + 1] - sums[chunk], sums[all.end] - first}};
  }
};

template <class Tasks, class Writer>
struct WriteParts {
  Tasks tasks;
  Writer writer;

  auto indices()
    requires std::same_as<Tasks, WholeStrings>
  {
    return std::array{&tasks.chunks.strings.starts, &tasks.chunks.strings.stops};
  }
  TORCH_OPS_HD void operator()(int64_t i) const {
    if (const Task task = tasks[i]; task.exists) {
      writer(task.part, task.tally);
    }
  }
};

struct CountCharacters {
  TORCH_OPS_HD int64_t operator()(const Part& part) const {
    return part.text.count_characters(part.bytes);
  }
};

}  // namespace torch_ops::text

namespace torch_ops::cuda {

// As `for_each`, but threads work together: see cuda/count_strings.cuh and cuda/write_parts.cuh.
template <class Counter, class T>
void for_each_part(int64_t count, const text::CountStrings<Counter, T>& rule);
template <class Tasks, class Writer>
void for_each_part(int64_t count, const text::WriteParts<Tasks, Writer>& rule);

}  // namespace torch_ops::cuda
