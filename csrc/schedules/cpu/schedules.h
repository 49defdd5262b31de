// The general schedules on the CPU. Their contracts are in op/launcher.h.
#pragma once

#include <algorithm>
#include <mutex>
#include <vector>

#include "schedules/cpu/parallel.h"
#include "schedules/cpu/specialize.h"
#include "schedules/rules.h"
#include "schedules/scan.h"

namespace torch_ops::cpu {

inline constexpr int64_t kRowsAhead = 128;

template <class Rule>
void for_each(int64_t count, const Rule& shared) {
  parallel_for(count, kGrain / 8, [&](int64_t begin, int64_t end) {
    with_known_indices(shared, [=](const Rule rule) {
      for (int64_t i = begin; i < end; ++i) {
        rule(i);
      }
    });
  });
}

template <class Rule>
void for_each_cell(int64_t rows, int64_t columns, const Rule& shared) {
  parallel_for(rows, ceil_div(kGrain, columns), [&](int64_t begin, int64_t end) {
    with_known_indices(shared, [=](const Rule rule) {
      const auto run = [&](const int64_t width) __attribute__((always_inline)) {
        for (int64_t row = begin; row < end; ++row) {
          if constexpr (Rule::kTraits.prefetches) {
            rule.prefetch(lesser(row + kRowsAhead, end - 1));
          }
          for (int64_t column = 0; column < width; ++column) {
            rule.write(row, column, rule.read(row, column));
          }
        }
      };
      if (columns == 1) {
        run(1);
      } else {
        run(columns);
      }
    });
  });
}

// Passes the offset after each of `rows` to `keep(row, offset)`, and returns the last.
template <class Rule, class Keep>
int64_t scan_rows(const Rule& shared, Range rows, int64_t start, const Keep keep) {
  int64_t last = 0;
  with_known_indices(shared, [=, &last](const Rule rule) {
    int64_t offset = start;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      offset = saturating_add(offset, rule(row));
      keep(row, offset);
    }
    last = offset;
  });
  return last;
}

// Several threads first find where each chunk starts, so they ask the rule twice.
template <class Rule>
void scan(int64_t count, const Rule& rule, const ScanOutput out) {
  const auto store = [out](int64_t row, int64_t offset) { out.store(row + 1, offset); };
  const int64_t chunks = ceil_div(count, kGrain);
  if (chunks < 4 || thread_count() < 3) {
    return out.finish(scan_rows(rule, {0, count}, 0, store));
  }
  const auto rows_of = [count](int64_t begin, int64_t end) {
    return Range::within(begin * kGrain, end * kGrain, count);
  };
  std::vector<int64_t> starts(chunks + 1);
  parallel_for(chunks, 1, [&](int64_t begin, int64_t end) {
    for (int64_t chunk = begin; chunk < end; ++chunk) {
      starts[chunk + 1] = scan_rows(rule, rows_of(chunk, chunk + 1), 0, [](int64_t, int64_t) {});
    }
  });
  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    starts[chunk + 1] = saturating_add(starts[chunk], starts[chunk + 1]);
  }
  parallel_for(chunks, 1, [&](int64_t begin, int64_t end) {
    scan_rows(rule, rows_of(begin, end), starts[begin], store);
  });
  out.finish(starts[chunks]);
}

template <class Search>
void find_least(int64_t count, const Search& shared) {
  std::mutex mutex;
  uint64_t least = kNoCandidate;
  parallel_for(count, kGrain, [&](int64_t begin, int64_t end) {
    with_known_indices(shared, [=, &mutex, &least](const Search search) {
      uint64_t own = kNoCandidate;
      for (int64_t i = begin; i < end; ++i) {
        own = lesser(own, search(i));
      }
      const std::scoped_lock lock(mutex);
      least = lesser(least, own);
    });
  });
  shared.finish(least);
}

// Whether [begin, end) surely has no fault, for a check that can tell faster than by looking for
// one.
template <class Check>
bool surely_passes(const Check& /*check*/, int64_t /*begin*/, int64_t /*end*/) {
  return false;
}

inline bool surely_passes(const CheckOffsets& check, int64_t begin, int64_t end) {
  const IndexView& offsets = check.offsets;
  int64_t signs = offsets[begin];
  for (int64_t i = greater<int64_t>(begin, 1); i < end; ++i) {
    signs |= offsets[i] | static_cast<int64_t>(static_cast<uint64_t>(offsets[i]) - offsets[i - 1]);
  }
  return signs >= 0 && offsets[end - 1] <= check.limit;
}

template <class Check>
void find_fault(int64_t count, const Check& shared, Fault* report) {
  std::mutex mutex;
  int64_t first = count;
  parallel_for(count, kGrain, [&](int64_t begin, int64_t end) {
    int64_t found = end;
    with_known_indices(shared, [=, &found](const Check check) {
      int64_t i = begin == end || surely_passes(check, begin, end) ? end : begin;
      while (i < end && check(i).kind == Fault::kNone) {
        ++i;
      }
      found = i;
    });
    if (found < end) {
      const std::scoped_lock lock(mutex);
      first = lesser(first, found);
    }
  });
  *report = first < count ? shared(first) : Fault{};
}

template <class Order>
void sort_rows(int64_t count, const Order& order, int64_t* rows) {
  std::vector<typename Order::Key> keys(count);
  for (int64_t i = 0; i < count; ++i) {
    keys[i] = order.key(i);
  }
  std::stable_sort(keys.begin(), keys.end(), order);
  for (int64_t i = 0; i < count; ++i) {
    rows[i] = keys[i].row;
  }
}

}  // namespace torch_ops::cpu
