// The rules of pooling and of its gradients.
#pragma once

#include "pool/bag_tree.h"
#include "pool/lanes.h"
#include "schedules/rules.h"

namespace torch_ops {

// The ids of a feature, as they name rows of its table.
struct Ids {
  IndexView index;
  MaskView valid;
  int64_t rows;

  // Negative for an id that is skipped, and `rows` or more for one beyond the table.
  TORCH_OPS_HD int64_t operator[](int64_t i) const {
    const int64_t id = index[i];
    return valid[i] ? id : -1;
  }
};

struct CheckIds {
  Ids ids;
  Lists bags;

  TORCH_OPS_HD Fault operator()(int64_t i) const {
    const bool is_beyond = ids[i] >= ids.rows && bags.visible().contains(i);
    return is_beyond ? Fault{Fault::kOutOfRange, i, ids[i], ids.rows} : Fault{};
  }
};

// One feature's inputs, scratch memory and results. The untyped ones have the table's type, or for
// nodes its Computed type.
struct Pooling {
  const void* table;
  int64_t table_stride;
  int64_t columns;
  Ids ids;
  const void* weights;  // optional
  int64_t weight_stride;
  Lists bags;

  BagTree tree;
  bool* node_is_whole;
  int64_t* node_counts;
  void* node_values;
  int64_t* node_winners;  // for the largest only: which id had each value

  void* out;
  int64_t* positions;      // optional, for the largest only
  int64_t* met_id_beyond;  // optional; set to 1 if so
  bool divides;            // by the count of ids
};

// What a thread has pooled so far, for the columns of its lane.
template <class Number, class Lane, bool kLargest>
struct Pooled {
  Lane lane;
  int64_t count = 0;
  Number values[Lane::kMostColumns];
  int64_t winners[kLargest ? Lane::kMostColumns : 1];

  explicit TORCH_OPS_HD Pooled(Lane lane) : lane(lane) {
    for (int column = 0; column < lane.width(); ++column) {
      values[column] = 0;
      winners[kLargest ? column : 0] = -1;
    }
  }

  // `row` stands for `ids` ids, all later than those added so far.
  template <class Row, class WinnerAt>
  TORCH_OPS_HD void add(const Row& row, Number weight, int64_t ids, const WinnerAt& winner_at) {
    const bool is_first = count == 0;
    const int width = lane.width();
    for (int column = 0; column < width; ++column) {
      const Number value = weight * static_cast<Number>(row[column]);
      if constexpr (kLargest) {
        const Number best = values[column];
        const bool wins = is_first | (!(value <= best) & !is_nan(best));
        values[column] = wins ? value : best;
        winners[column] = wins ? winner_at(column) : winners[column];
      } else {
        values[column] += value;
      }
    }
    count += ids;
  }
};

// One pass up the tree, with a thread per lane of each node of the tier above `highest`. The pass
// whose `highest` is the top has a thread per lane of each bag instead, and writes the results.
template <class T, class Lane, bool kLargest>
struct PoolPass {
  using Number = Computed<T>;
  using State = Pooled<Number, Lane, kLargest>;

  Pooling job;
  int highest;

  TORCH_OPS_HD bool is_last() const { return highest == job.tree.top; }
  TORCH_OPS_HD int64_t lanes() const { return ceil_div<int64_t>(job.columns, Lane::kMostColumns); }
  int64_t threads() const {
    return lanes() * (is_last() ? job.bags.count : job.tree.count(highest + 1));
  }

  TORCH_OPS_HD void operator()(int64_t thread) const {
    const int64_t unit = lanes() == 1 ? thread : thread / lanes();
    const int64_t column = (thread - unit * lanes()) * Lane::kMostColumns;
    const int64_t slot = is_last() ? 0 : job.tree.first_slot(highest + 1) + unit;
    if (!is_last() && !job.node_is_whole[slot]) {
      return;
    }
    const Range ids = is_last() ? job.bags[unit] : job.tree.ids_of(highest + 1, unit);
    State state{Lane(job.columns - column)};
    for (Range left = ids; left.size() > 0;) {
      const BagTree::Run run = job.tree.first_run(left, highest);
      if (run.tier == 0) {
        add_rows(state, run.ids, column);
      } else {
        add_nodes(state, run, column);
      }
      left.begin = run.ids.end;
    }
    if (is_last()) {
      write_bag(state, unit * job.columns + column, ids.begin);
    } else {
      write_node(state, slot, column);
    }
  }

 private:
  static constexpr int kInFlight = Lane::kRowsInFlight;

  TORCH_OPS_HD const T* row_at(int64_t row, int64_t column) const {
    return static_cast<const T*>(job.table) + row * job.table_stride + column;
  }

  TORCH_OPS_HD Number weight_at(int64_t i) const {
    const T* const weights = static_cast<const T*>(job.weights);
    return weights == nullptr ? Number{1} : static_cast<Number>(weights[i * job.weight_stride]);
  }

  // A step's loads all come before its additions, so that they overlap.
  TORCH_OPS_HD void add_rows(State& state, Range ids, int64_t column) const {
    const Range table{0, job.ids.rows};
    bool met_id_beyond = false;
    TORCH_OPS_NO_UNROLL
    for (int64_t first = ids.begin; first < ids.end; first += kInFlight) {
      if constexpr (Lane::kPrefetches) {
        prefetch_after(first, column, state.lane.width());
      }
      int64_t rows[kInFlight];
      TORCH_OPS_UNROLL
      for (int k = 0; k < kInFlight; ++k) {
        const int64_t row = job.ids[lesser(first + k, ids.end - 1)];
        rows[k] = first + k < ids.end ? row : -1;
        met_id_beyond |= row >= table.end;
      }
      decltype(state.lane.load(row_at(0, 0))) loaded[kInFlight]{};
      Number weights[kInFlight]{};
      TORCH_OPS_UNROLL
      for (int k = 0; k < kInFlight; ++k) {
        if (table.contains(rows[k])) {
          loaded[k] = state.lane.load(row_at(rows[k], column));
          weights[k] = weight_at(first + k);
        }
      }
      TORCH_OPS_UNROLL
      for (int k = 0; k < kInFlight; ++k) {
        if (table.contains(rows[k])) {
          state.add(loaded[k], weights[k], 1, [&](int) { return first + k; });
        }
      }
    }
    if (met_id_beyond && job.met_id_beyond != nullptr) {
      *static_cast<volatile int64_t*>(job.met_id_beyond) = 1;
    }
  }

  TORCH_OPS_HD void add_nodes(State& state, BagTree::Run run, int64_t column) const {
    const int64_t base = job.tree.first_slot(run.tier);
    const int shift = job.tree.shift(run.tier);
    const Range slots{base + (run.ids.begin >> shift), base + (run.ids.end >> shift)};
    const Number* const values = static_cast<const Number*>(job.node_values) + column;
    TORCH_OPS_NO_UNROLL
    for (int64_t first = slots.begin; first < slots.end; first += kInFlight) {
      int64_t counts[kInFlight];
      decltype(state.lane.load(values)) loaded[kInFlight];
      TORCH_OPS_UNROLL
      for (int k = 0; k < kInFlight; ++k) {
        const int64_t slot = lesser(first + k, slots.end - 1);
        counts[k] = job.node_counts[slot];
        loaded[k] = state.lane.load(values + slot * job.columns);
      }
      TORCH_OPS_UNROLL
      for (int k = 0; k < kInFlight; ++k) {
        if (first + k < slots.end && counts[k] > 0) {
          const int64_t cell = (first + k) * job.columns + column;
          state.add(loaded[k], 1, counts[k], [&](int at) { return job.node_winners[cell + at]; });
        }
      }
    }
  }

  TORCH_OPS_HD void write_node(const State& state, int64_t slot, int64_t column) const {
    const int64_t cell = slot * job.columns + column;
    state.lane.store(static_cast<Number*>(job.node_values) + cell,
                     [&](int at) { return state.values[at]; });
    if constexpr (kLargest) {
      state.lane.store(job.node_winners + cell, [&](int at) { return state.winners[at]; });
    }
    if (column == 0) {
      job.node_counts[slot] = state.count;
    }
  }

  TORCH_OPS_HD void write_bag(State& state, int64_t cell, int64_t first_id) const {
    if (!kLargest && job.divides && state.count > 1) {
      for (int at = 0; at < state.lane.width(); ++at) {
        state.values[at] /= static_cast<Number>(state.count);
      }
    }
    state.lane.store(static_cast<T*>(job.out) + cell,
                     [&](int at) { return stored_as<T>(state.values[at]); });
    if constexpr (kLargest) {
      if (job.positions != nullptr) {
        state.lane.store(job.positions + cell, [&](int at) {
          return state.count > 0 ? state.winners[at] - first_id : -1;
        });
      }
    }
  }

  // It looks past the end of the bag, since the same thread goes on with the next.
  TORCH_OPS_HD void prefetch_after([[maybe_unused]] int64_t i, [[maybe_unused]] int64_t column,
                                   [[maybe_unused]] int width) const {
#ifndef __CUDA_ARCH__
    constexpr int kIdsAhead = 16;
    constexpr int kPerLine = 64 / sizeof(T);
    const int64_t row = job.ids.index[lesser(i + kIdsAhead, job.bags.items - 1)];
    if (Range{0, job.ids.rows}.contains(row)) {
      for (int at = 0; at < width; at += kPerLine) {
        __builtin_prefetch(row_at(row, column + at));
      }
    }
#endif
  }
};

// The threads of several rules, one after another, so that they share a launch.
template <class Rule>
struct Several {
  static constexpr int kMost = 16;

  Rule rules[kMost];
  int64_t starts[kMost + 1] = {};
  int count = 0;

  TORCH_OPS_HD void operator()(int64_t thread) const {
    int which = 0;
    while (thread >= starts[which + 1]) {
      ++which;
    }
    rules[which](thread - starts[which]);
  }
};

// Column c goes to sum c % kSums whatever the lane, so that alignment changes no bit.
template <class T, class Lane>
struct DotRows {
  static constexpr int kSums = 8;

  struct Side {
    Rows<T> table;
    Ids ids;
  };

  Side left;
  Side right;
  int64_t columns;
  T* out;

  TORCH_OPS_HD void operator()(int64_t i) const {
    using Number = Computed<T>;
    const int64_t left_row = left.ids[i];
    const int64_t right_row = right.ids[i];
    Number sums[kSums]{};
    if (Range{0, left.ids.rows}.contains(left_row) &&
        Range{0, right.ids.rows}.contains(right_row)) {
      const Lane lane(columns);
      const T* const ours = left.table.data + left_row * left.table.stride;
      const T* const theirs = right.table.data + right_row * right.table.stride;
      for (int64_t first = 0; first < columns; first += kSums) {
        TORCH_OPS_UNROLL
        for (int sum = 0; sum < kSums; sum += Lane::kMostColumns) {
          if (first + sum < columns) {
            const auto a = lane.load(ours + first + sum);
            const auto b = lane.load(theirs + first + sum);
            for (int at = 0; at < Lane::kMostColumns; ++at) {
              sums[sum + at] += static_cast<Number>(a[at]) * static_cast<Number>(b[at]);
            }
          }
        }
      }
    }
    Number total = 0;
    for (const Number sum : sums) {
      total += sum;
    }
    out[i] = stored_as<T>(total);
  }
};

}  // namespace torch_ops
