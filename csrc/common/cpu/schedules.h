// The general schedules on the CPU. Their contracts are in common/launcher.h.
//
// Each thread works on its own copy of the rule: the compiler then knows that the rule's stores
// cannot change its fields, and keeps them in registers.
#pragma once

#include <algorithm>
#include <mutex>
#include <vector>

#include "common/cpu/parallel.h"
#include "common/fault.h"
#include "common/scan.h"

namespace torch_ops::cpu {

template <class Rule>
void for_each(int64_t count, const Rule& shared) {
  parallel_for(count, kGrain / 8, [&](int64_t begin, int64_t end) {
    const Rule rule = shared;
    for (int64_t i = begin; i < end; ++i) {
      rule(i);
    }
  });
}

template <class Rule>
void for_each_cell(int64_t rows, int64_t columns, const Rule& shared) {
  parallel_for(rows, ceil_div(kGrain, columns), [&shared, columns](int64_t begin, int64_t end) {
    const Rule rule = shared;
    const auto run = [&](const int64_t width) __attribute__((always_inline)) {
      for (int64_t row = begin; row < end; ++row) {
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
}

template <class Rule>
void scan(int64_t count, const Rule rule, const ScanOutput out) {
  int64_t offset = 0;
  for (int64_t i = 0; i < count; ++i) {
    offset = saturating_add(offset, rule(i));
    out.store(i + 1, offset);
  }
  out.finish(offset);
}

// Whether [begin, end) surely has no fault, for a check that can tell faster than by looking for
// one.
template <class Check>
bool surely_passes(const Check& /*check*/, int64_t /*begin*/, int64_t /*end*/) {
  return false;
}

inline bool surely_passes(const CheckOffsets& check, int64_t begin, int64_t end) {
  int64_t signs = 0;
  check.offsets.specialize([&](const auto offsets) {
    int64_t before = offsets[greater<int64_t>(begin - 1, 0)];
    for (int64_t i = begin; i < end; before = offsets[i++]) {
      signs |= offsets[i] | static_cast<int64_t>(static_cast<uint64_t>(offsets[i]) - before);
    }
  });
  return signs >= 0 && check.offsets[end - 1] <= check.limit;
}

template <class Check>
void find_fault(int64_t count, const Check& shared, Fault* report) {
  std::mutex mutex;
  int64_t first = count;
  parallel_for(count, kGrain, [&](int64_t begin, int64_t end) {
    const Check check = shared;
    if (begin == end || surely_passes(check, begin, end)) {
      return;
    }
    for (int64_t i = begin; i < end; ++i) {
      if (check(i).kind != Fault::kNone) {
        const std::scoped_lock lock(mutex);
        first = lesser(first, i);
        return;
      }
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
  if constexpr (requires { Order::in_one_run; }) {
    for (auto first = keys.begin(); first != keys.end();) {
      const auto last = std::find_if_not(
          first, keys.end(), [&](const auto& key) { return Order::in_one_run(*first, key); });
      std::stable_sort(first, last, order);
      first = last;
    }
  } else {
    std::stable_sort(keys.begin(), keys.end(), order);
  }
  for (int64_t i = 0; i < count; ++i) {
    rows[i] = keys[i].row;
  }
}

}  // namespace torch_ops::cpu
