// Writing tuples on the CPU, each as the successor of the one before. Only a thread's first comes
// from its rank (lists/combination_rules.h), which takes searches or divisions.
#pragma once

#include <algorithm>
#include <type_traits>
#include <vector>

#include "lists/combination_rules.h"
#include "schedules/cpu/parallel.h"

namespace torch_ops::cpu {

// The largest position that a column of a list's tuples can have.
inline int64_t last_entry(const Combinations& rule, int64_t list, int64_t column) {
  return rule.lists[list].size() - rule.n + column;
}

inline int64_t last_entry(const Products& rule, int64_t list, int64_t column) {
  return rule.factors.lists[column][list].size() - 1;
}

// Writes the tuples after the one at `tuple`, up to `end`. If kRises, a tuple's entries do.
template <bool kRises>
void write_successors(int64_t* tuple, const int64_t* end, const int64_t* firsts,
                      const int64_t* lasts, int64_t columns) {
  if (columns == 2) {  // in registers, and with no branch to mispredict
    int64_t first = tuple[0];
    int64_t second = tuple[1];
    for (const int64_t restart = firsts[1], last = lasts[1]; (tuple += 2) < end;) {
      const int64_t carries = second == last ? 1 : 0;
      first += carries;
      second += 1 + (-carries & ((kRises ? first : restart - 1) - second));
      tuple[0] = first;
      tuple[1] = second;
    }
    return;
  }
  for (int64_t* next = tuple + columns; next < end; tuple = next, next += columns) {
    int64_t moved = columns - 1;
    while (moved > 0 && tuple[moved] == lasts[moved]) {
      --moved;
    }
    for (int64_t column = 0; column < columns; ++column) {
      const int64_t restarted = kRises ? tuple[moved] + 1 + column - moved : firsts[column];
      next[column] = column > moved ? restarted : tuple[column] + (column == moved ? 1 : 0);
    }
  }
}

// What transform_items would write. The offsets of `tuples` are scanned from the rule's counts.
template <class Rule>
void enumerate_tuples(const Lists& tuples, const Rule& rule, const ItemOutput<int64_t>& out) {
  constexpr bool kRises = std::is_same_v<Rule, Combinations>;
  const int64_t columns = out.columns;
  const int64_t count = tuples.visible().end;
  std::fill(out.data + count * columns, out.data + out.size * columns, out.outside);
  parallel_for(count, ceil_div(kGrain, columns), [&](int64_t begin, int64_t end) {
    std::vector<int64_t> firsts(columns);
    std::vector<int64_t> lasts(columns);
    for (int64_t list = tuples.owner(begin); begin < end; ++list) {
      const Range own = tuples[list];
      const int64_t stop = lesser(own.end, end);
      if (begin < stop) {
        int64_t* const tuple = out.data + begin * columns;
        for (int64_t column = 0; column < columns; ++column) {
          const Place place{begin, begin - own.begin, column};
          const int64_t origin = rule.origin(list, column);
          firsts[column] = origin + (kRises ? column : 0);
          tuple[column] = place.position == 0 ? firsts[column] : rule(rule.of_list(list), place);
          lasts[column] = origin + last_entry(rule, list, column);
        }
        write_successors<kRises>(tuple, out.data + stop * columns, firsts.data(), lasts.data(),
                                 columns);
        begin = stop;
      }
    }
  });
}

}  // namespace torch_ops::cpu
