// The rules of pooling.
#pragma once

#include <bit>

#include "pool/lanes.h"
#include "schedules/list_tree.h"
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

// The pass before the pooling.
//
// It says of each slot whether its node is to be filled. One that is not counts no id, so that
// invalid offsets cannot make a result of what was never written. It also flags an id beyond the
// table, so that a call need not wait for the pooling itself to learn of one.
struct SurveyBags {
  static constexpr int kIdsPerThread = 16;

  ListTree tree;
  CheckIds check;
  bool* is_whole;
  int64_t* counts;
  int64_t* met_id_beyond;  // null unless ids are checked; set to 1 if so
  int team;                // threads that take their ids in turn; a power of two

  auto indices() { return std::array{&check.ids.index}; }
  int64_t threads() const {
    const int64_t teams = ceil_div<int64_t>(check.bags.items, int64_t{team} * kIdsPerThread);
    return greater(tree.slots(), met_id_beyond == nullptr ? 0 : teams * team);
  }

  TORCH_OPS_HD void operator()(int64_t thread) const {
    if (met_id_beyond != nullptr) {
      check_ids((thread & -team) * kIdsPerThread + (thread & (team - 1)));
    }
    int64_t node = thread;
    for (int tier = 1; tier <= tree.top(); node -= tree.count(tier++)) {
      if (node < tree.count(tier)) {
        is_whole[thread] = tree.is_filled(tree.items_of(tier, node), check.bags);
        counts[thread] = 0;
        return;
      }
    }
  }

 private:
  TORCH_OPS_HD void check_ids(int64_t first) const {
    const auto place = [&](int64_t k) { return lesser(first + k * team, check.bags.items - 1); };
    int64_t largest = -1;
    TORCH_OPS_UNROLL
    for (int k = 0; k < kIdsPerThread; ++k) {
      largest = greater(largest, check.ids.index[place(k)]);
    }
    TORCH_OPS_NO_UNROLL
    for (int k = 0; largest >= check.ids.rows && k < kIdsPerThread; ++k) {
      if (check(place(k)).kind != Fault::kNone) {
        *static_cast<volatile int64_t*>(met_id_beyond) = 1;
      }
    }
  }
};

// One feature's inputs, scratch memory and results. The untyped ones have the table's type, or for
// nodes its Computed type.
struct Pooling {
  const void* table;
  int64_t table_stride;
  int64_t columns;
  Ids ids;              // contiguous int32 or int64
  const void* weights;  // optional
  int64_t weight_stride;
  Lists bags;

  ListTree tree;
  bool* node_is_whole;
  int64_t* node_counts;
  void* node_values;
  int64_t* node_winners;  // for the largest only: which id had each value

  void* out;
  int64_t* positions;  // optional, for the largest only
  bool divides;        // by the count of ids

  template <class T>
  TORCH_OPS_HD const T* row_at(int64_t row, int64_t column) const {
    return static_cast<const T*>(table) + row * table_stride + column;
  }

  template <class T>
  TORCH_OPS_HD Computed<T> weight_at(int64_t i) const {
    if (weights == nullptr) {
      return 1;
    }
    return static_cast<const T*>(weights)[i * weight_stride];
  }
};

// What a thread has pooled so far, for the columns of its lane.
template <class T, class Lane, bool kLargest>
struct Pooled {
  using Number = Computed<T>;

  Lane lane;
  int64_t count = 0;
  Number values[Lane::kMostColumns];
  int64_t winners[kLargest ? Lane::kMostColumns : 1];

  explicit TORCH_OPS_HD Pooled(Lane lane) : lane(lane) {
    lane.each_column([&](int column) {
      values[column] = 0;
      winners[kLargest ? column : 0] = -1;
    });
  }

  // `row` stands for `ids` ids, all later than those added so far.
  template <class Row, class WinnerAt>
  TORCH_OPS_HD void add(const Row& row, Number weight, int64_t ids, const WinnerAt& winner_at) {
    const bool is_first = count == 0;
    lane.each_column([&](int column) {
      const Number value = weight * static_cast<Number>(row[column]);
      if constexpr (kLargest) {
        const Number best = values[column];
        const bool wins = is_first | (!(value <= best) & !is_nan(best));
        // Read whether it wins or not: GCC 12 miscompiles the masked vector load.
        const int64_t winner = winner_at(column);
        values[column] = wins ? value : best;
        winners[column] = wins ? winner : winners[column];
      } else {
        values[column] += value;
      }
    });
    count += ids;
  }
};

// A step's rows and the next step's ids are all loaded before its additions, so that they overlap.
template <class Id, class T, class Lane, bool kLargest>
TORCH_OPS_HD void add_rows_by(Pooled<T, Lane, kLargest>& state, const Pooling& job, Range ids,
                              int64_t column) {
  constexpr int kInFlight = Lane::kRowsInFlight;
  const T* const first_row = job.row_at<T>(0, column);
  const auto* next = static_cast<const Id*>(job.ids.index.data) + ids.begin;
  Id rows[kInFlight];
  const auto load_ids = [&](int left) {
    TORCH_OPS_UNROLL
    for (int k = 0; k < kInFlight; ++k) {
      rows[k] = k < left ? next[k] : -1;
    }
  };
  auto left = static_cast<int>(ids.size());  // the tree keeps it small
  load_ids(left);
  TORCH_OPS_NO_UNROLL
  for (; left > 0; left -= kInFlight) {
    const int64_t first = ids.end - left;
    if (job.ids.valid.exists()) {
      TORCH_OPS_UNROLL
      for (int k = 0; k < kInFlight; ++k) {
        rows[k] = job.ids.valid[first + lesser(k, left - 1)] ? rows[k] : -1;
      }
    }
    decltype(state.lane.load(first_row)) loaded[kInFlight]{};
    bool is_named[kInFlight];
    TORCH_OPS_UNROLL
    for (int k = 0; k < kInFlight; ++k) {
      is_named[k] = static_cast<uint64_t>(int64_t{rows[k]}) < static_cast<uint64_t>(job.ids.rows);
      if (is_named[k]) {
        loaded[k] = state.lane.load(first_row + rows[k] * job.table_stride);
      }
    }
    next += lesser(left, kInFlight);
    load_ids(left - kInFlight);
    Computed<T> weights[kInFlight];
    TORCH_OPS_UNROLL
    for (int k = 0; k < kInFlight; ++k) {
      weights[k] = 1;
    }
    if (job.weights != nullptr) {
      TORCH_OPS_UNROLL
      for (int k = 0; k < kInFlight; ++k) {
        weights[k] = job.weight_at<T>(first + lesser(k, left - 1));
      }
    }
    TORCH_OPS_UNROLL
    for (int k = 0; k < kInFlight; ++k) {
      if (is_named[k]) {
        state.add(loaded[k], weights[k], 1, [&](int) { return first + k; });
      }
    }
  }
}

// The CPU's WideLane has its own.
template <class T, class Lane, bool kLargest>
TORCH_OPS_HD void add_rows(Pooled<T, Lane, kLargest>& state, const Pooling& job, Range ids,
                           int64_t column) {
  if (job.ids.index.kind == IndexView::Kind::kInt64) {
    add_rows_by<int64_t>(state, job, ids, column);
  } else {
    add_rows_by<int32_t>(state, job, ids, column);
  }
}

// One pass up the tree, with a thread per lane of each node of the tier above `highest`. The pass
// whose `highest` is the top has a thread per lane of each bag instead, and writes the results.
template <class T, class Lane, bool kLargest>
struct PoolPass {
  using Number = Computed<T>;
  using State = Pooled<T, Lane, kLargest>;

  Pooling job;
  int highest;
  int64_t lanes;
  int lane_shift;  // -1 unless `lanes` is a power of two
  int64_t first_slot;

  static PoolPass of(const Pooling& job, int highest) {
    const auto lanes = ceil_div<uint64_t>(job.columns, Lane::kMostColumns);
    return {job, highest, static_cast<int64_t>(lanes),
            std::has_single_bit(lanes) ? std::countr_zero(lanes) : -1,
            job.tree.first_slot(highest + 1)};
  }

  // Only wide lanes gain enough to be compiled for each kind of id.
  auto indices()
    requires(Lane::kIsWide)
  {
    return std::array{&job.ids.index};
  }

  TORCH_OPS_HD bool is_last() const { return highest == job.tree.top(); }
  int64_t threads() const {
    return lanes * (is_last() ? job.bags.count : job.tree.count(highest + 1));
  }

  TORCH_OPS_HD void operator()(int64_t thread) const {
    const int64_t unit = lane_shift >= 0 ? thread >> lane_shift : thread / lanes;
    const int64_t column = (thread - unit * lanes) * Lane::kMostColumns;
    const int64_t slot = first_slot + unit;
    if (!is_last() && !job.node_is_whole[slot]) {
      return;
    }
    const Range ids = is_last() ? job.bags[unit] : job.tree.items_of(highest + 1, unit);
    const int tier = job.tree.tier_for(ids, highest);
    State state{Lane(job.columns - column)};
    for (Range left = ids; left.size() > 0;) {
      const ListTree::Run run = job.tree.first_run(left, tier);
      if (run.tier == 0) {
        add_rows(state, job, run.items, column);
      } else {
        add_nodes(state, run, column);
      }
      left.begin = run.items.end;
    }
    if (is_last()) {
      write_bag(state, unit * job.columns + column, ids.begin);
    } else {
      write_node(state, slot, column);
    }
  }

 private:
  static constexpr int kInFlight = Lane::kRowsInFlight;

  TORCH_OPS_HD void add_nodes(State& state, ListTree::Run run, int64_t column) const {
    const Range slots = job.tree.slots_of(run);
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
      const auto count = static_cast<Number>(state.count);
      state.lane.each_column([&](int at) { state.values[at] /= count; });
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
};

// Rules that share a launch on CUDA. Each has blocks of its own, so that its fields are the same
// for a whole warp and need none of its registers.
template <class Rule>
struct Several {
  // Older drivers take no more than 4 KiB of arguments.
  static constexpr int kMost = 4080 / (sizeof(Rule) + sizeof(int64_t) + sizeof(unsigned));

  Rule rules[kMost];
  int64_t threads[kMost] = {};
  int count = 0;
};

namespace cuda {

template <class Rule>
void for_each_of(const Several<Rule>& several);

}  // namespace cuda

}  // namespace torch_ops
