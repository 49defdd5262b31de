// The schedule of KeepItems on the CPU. It visits only the set bits, so it mispredicts once a word.
#pragma once

#include <algorithm>
#include <bit>

#include "lists/drop_rules.h"
#include "schedules/cpu/parallel.h"

namespace torch_ops::cpu {

template <class Word, class Source>
void keep_items(const KeepItems<Word, Source>& shared) {
  const int64_t grain = ceil_div(kGrain, kMaskBits * shared.columns);
  parallel_for(shared.ranks.word_count, grain, [&](int64_t begin, int64_t end) {
    const auto rule = shared;
    const auto run = [&](const int64_t columns) __attribute__((always_inline)) {
      for (int64_t word = begin; word < end; ++word) {
        uint64_t bits = rule.ranks.words[word];
        const int64_t stop = lesser(rule.ranks.before[word + 1], rule.capacity);
        for (int64_t to = rule.ranks.before[word]; to < stop; ++to, bits &= bits - 1) {
          const int64_t item = word * kMaskBits + std::countr_zero(bits);
          for (int64_t column = 0; column < columns; ++column) {
            rule.out[to * columns + column] = rule.source(item, column);
          }
        }
      }
    };
    if (rule.columns == 1) {
      run(1);
    } else {
      run(rule.columns);
    }
  });
  std::fill(shared.out + lesser(shared.ranks.total(), shared.capacity) * shared.columns,
            shared.out + shared.capacity * shared.columns, shared.spare_word);
}

}  // namespace torch_ops::cpu
