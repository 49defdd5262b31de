// Reducing across lists: one result for each position, from the items that the lists have there.
//
// A first pass folds chunks of lists into a state per position, and further ones combine chunks.
// With a few long lists among many short ones, nearly all those states would be empty. So positions
// are taken in bands, each with only the lists that reach it: a buffer holds but so many of those.
#pragma once

#include "schedules/reduction.h"
#include "schedules/rules.h"

namespace torch_ops {

// The lists that take part in a band, in order.
struct Members {
  Lists lists;
  int64_t most;
  const int64_t* numbers = nullptr;  // null for all the lists
  const int64_t* count = nullptr;

  TORCH_OPS_HD int64_t size() const { return numbers == nullptr ? most : *count; }
  TORCH_OPS_HD int64_t operator[](int64_t i) const { return numbers == nullptr ? i : numbers[i]; }
};

// Scanned, to number the members that go on into the next band.
struct Reaches {
  Members members;
  int64_t position;

  auto indices() { return std::array{&members.lists.offsets}; }
  TORCH_OPS_HD int64_t operator()(int64_t i) const {
    return i < members.size() && members.lists[members[i]].size() > position ? 1 : 0;
  }
};

struct KeepMembers {
  Members members;
  const int64_t* ranks;
  int64_t* kept;

  TORCH_OPS_HD void operator()(int64_t i) const {
    if (ranks[i] < ranks[i + 1]) {
      kept[ranks[i]] = members[i];
    }
  }
};

// One pass over one band. A cell is one column of a position.
struct AcrossPass {
  static constexpr int kChunkLog2 = 6;
  static constexpr int64_t kChunk = 1 << kChunkLog2;

  ReduceInput in;  // whose values are contiguous, and stored as the reducer's Item
  ReduceOutput out;
  Members members;
  int64_t first_position;
  int64_t cells;
  int level = 0;               // 0 reads members, and the others the chunks of the level below
  const void* from = nullptr;  // [chunks, cells] states of that level
  void* to = nullptr;          // the same of this one; null if it has one chunk, and is the last

  int64_t chunks() const { return greater<int64_t>(ceil_div(inputs(members.most), kChunk), 1); }

  TORCH_OPS_HD Range inputs_of(int64_t chunk) const {
    return Range::within(chunk * kChunk, (chunk + 1) * kChunk, inputs(members.size()));
  }

  // There may be fewer members than there is room for.
  TORCH_OPS_HD bool is_needed(Range inputs) const { return to == nullptr || inputs.size() > 0; }

  // The rows of a list from the band's first position on. Its size is negative for a short list.
  TORCH_OPS_HD Range rows_of(int64_t list) const {
    const Range rows = in.lists[list];
    return {rows.begin + first_position, rows.end};
  }

  template <class Functor>
  TORCH_OPS_HD void store(int64_t chunk, int64_t cell, const typename Functor::State& state) const {
    if (to == nullptr) {
      Functor::finish(state, out, first_position * in.values.columns + cell);
    } else {
      static_cast<typename Functor::State*>(to)[chunk * cells + cell] = state;
    }
  }

  // All that a pass after the first does for one cell.
  template <class Functor>
  TORCH_OPS_HD void combine(int64_t chunk, int64_t cell) const {
    if (const Range below = inputs_of(chunk); is_needed(below)) {
      const auto* const states = static_cast<const typename Functor::State*>(from) + cell;
      store<Functor>(chunk, cell,
                     fold_states<Functor>(states, below.begin * cells, below.end * cells, cells));
    }
  }

 private:
  TORCH_OPS_HD int64_t inputs(int64_t lists) const {
    return ((lists - 1) >> kChunkLog2 * level) + 1;
  }
};

namespace cuda {

template <class Reducer>
void reduce_across(const AcrossPass& pass);

}  // namespace cuda
}  // namespace torch_ops
