// The rules that the gradients of pooling need beside pooling itself.
#pragma once

#include "pool/pool_rules.h"

namespace torch_ops {

// The key by which the ids of a sparse gradient are sorted: `size` for one that has no slot.
template <class Key>
struct SlotKeys {
  IndexView ids;
  IndexView slots;
  int64_t size;
  bool carries_ids;  // or else their places
  int64_t rows;
  Key* keys;
  Key* carried;

  TORCH_OPS_HD void operator()(int64_t i) const {
    const int64_t id = ids[i];
    const int64_t slot = slots[i];
    const bool counts = Range{0, rows}.contains(id) && Range{0, size}.contains(slot);
    keys[i] = static_cast<Key>(counts ? slot : size);
    carried[i] = static_cast<Key>(carries_ids ? id : i);
  }
};

// Scanned, to number the runs of equal keys. Those of `size` or more come last, and are in none.
struct StartsRun {
  IndexView keys;
  int64_t size;

  TORCH_OPS_HD int64_t operator()(int64_t i) const {
    const int64_t key = keys[i];
    const int64_t before = keys[greater<int64_t>(i - 1, 0)];
    return key < size && (i == 0 || key != before) ? 1 : 0;
  }
};

// For i up to and including the number of keys.
struct WriteRuns {
  IndexView keys;
  int64_t count;
  int64_t size;
  const int64_t* runs_before;
  int64_t* run_keys;
  int64_t* offsets;

  TORCH_OPS_HD void operator()(int64_t i) const {
    const int64_t key = i < count ? keys[i] : size;
    if (i == 0 || key != keys[i - 1]) {
      offsets[runs_before[i]] = i;
      if (key < size) {
        run_keys[runs_before[i]] = key;
      }
    }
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
