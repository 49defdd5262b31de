// A radix sort, a few bytes of every string per round. A round reads the bytes of all strings that
// are still tied together, so that their cache misses overlap; those of comparisons would not.
#include "strings/cpu/sort_strings.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <utility>
#include <vector>

#include "strings/column_rules.h"

namespace torch_ops::cpu {
namespace {

constexpr int64_t kRoundBytes = 7;
constexpr int64_t kMostRounds = 16;  // longer ties are compared, which takes whole pieces
constexpr size_t kFewestForRadix = 48;

struct Entry {
  // kRoundBytes bytes, big-endian, and then how many are left, up to one more than that.
  uint64_t digits;
  int64_t row;

  bool has_more() const { return (digits & 0xff) > kRoundBytes; }
};

// In batches, and a loop for each trip to memory, so that a batch's cache misses overlap.
void read_digits(const StringsView& strings, std::span<Entry*> entries, int64_t skipped) {
  constexpr size_t kBatch = 64;
  std::array<Range, kBatch> rests;
  for (size_t first = 0; first < entries.size(); first += kBatch) {
    const auto batch = entries.subspan(first, lesser(kBatch, entries.size() - first));
    for (const Entry* entry : batch) {
      strings.starts.prefetch(entry->row);
      strings.stops.prefetch(entry->row);
    }
    for (size_t i = 0; i < batch.size(); ++i) {
      rests[i] = strings[batch[i]->row];
      rests[i].begin += skipped;
      __builtin_prefetch(strings.data + rests[i].begin);
    }
    for (size_t i = 0; i < batch.size(); ++i) {
      const uint64_t word =
          load_words<1>(strings.data, strings.size, rests[i].begin, rests[i].end).at[0];
      batch[i]->digits =
          (big_endian(word) & ~uint64_t{0xff}) | lesser(rests[i].size(), kRoundBytes + 1);
    }
  }
}

void insertion_sort(std::span<Entry> entries) {
  for (size_t i = 1; i < entries.size(); ++i) {
    const Entry entry = entries[i];
    size_t at = i;
    for (; at > 0 && entries[at - 1].digits > entry.digits; --at) {
      entries[at] = entries[at - 1];
    }
    entries[at] = entry;
  }
}

// Stable. `spare` has room for as many entries.
void sort_by_digits(std::span<Entry> entries, Entry* spare) {
  if (entries.size() < kFewestForRadix) {
    return insertion_sort(entries);
  }
  uint64_t differences = 0;
  for (const Entry& entry : entries) {
    differences |= entry.digits ^ entries[0].digits;
  }
  if (differences == 0) {
    return;
  }
  const int shift = greater(56 - __builtin_clzll(differences), 0);
  std::array<size_t, 256> places{};
  for (const Entry& entry : entries) {
    ++places[entry.digits >> shift & 0xff];
  }
  std::exclusive_scan(places.begin(), places.end(), places.begin(), size_t{0});
  for (const Entry& entry : entries) {
    spare[places[entry.digits >> shift & 0xff]++] = entry;
  }
  std::copy_n(spare, entries.size(), entries.begin());
  size_t begin = 0;
  for (const size_t end : places) {
    sort_by_digits(entries.subspan(begin, end - begin), spare);
    begin = end;
  }
}

using Ties = std::vector<std::span<Entry>>;

// The runs of sorted entries that later bytes may yet tell apart.
void add_ties(std::span<Entry> entries, Ties& ties) {
  for (size_t begin = 0, end = 0; begin < entries.size(); begin = end) {
    while (end < entries.size() && entries[end].digits == entries[begin].digits) {
      ++end;
    }
    if (end - begin > 1 && entries[begin].has_more()) {
      ties.push_back(entries.subspan(begin, end - begin));
    }
  }
}

}  // namespace

void sort_strings(const StringsView& strings, int64_t* rows) {
  std::vector<Entry> entries;
  entries.reserve(strings.count);
  int64_t* missing = rows + strings.count;
  for (int64_t row = 0; row < strings.count; ++row) {
    if (strings.valid[row]) {
      entries.push_back({0, row});
    } else {
      *--missing = row;
    }
  }
  std::reverse(missing, rows + strings.count);

  std::vector<Entry> spare(entries.size());
  std::vector<Entry*> tied;
  Ties ties{entries};
  for (int64_t round = 0; round < kMostRounds && !ties.empty(); ++round) {
    tied.clear();
    for (const std::span<Entry> run : ties) {
      for (Entry& entry : run) {
        tied.push_back(&entry);
      }
    }
    read_digits(strings, tied, round * kRoundBytes);
    for (const std::span<Entry> run : std::exchange(ties, {})) {
      sort_by_digits(run, spare.data());
      add_ties(run, ties);
    }
  }
  for (const std::span<Entry> run : ties) {
    std::stable_sort(run.begin(), run.end(), [&](const Entry& a, const Entry& b) {
      return ByteOrder{strings}.precedes(a.row, b.row);
    });
  }
  std::ranges::transform(entries, rows, &Entry::row);
}

}  // namespace torch_ops::cpu
