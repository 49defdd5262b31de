// Running sums within lists, in a fixed order.
//
// Rows are taken in steps, from the first visible one in the direction of the sums, and around the
// buffer's end to those that no list holds. Steps are cut into chunks. A first pass finds the sum
// that each chunk ends on. Their own running sums, found in the same way one level up, are what the
// second pass starts each chunk from.
#pragma once

#include "schedules/rules.h"

namespace torch_ops {

// Sets the steps at which a list begins, among zeros.
struct MarkStarts {
  static constexpr CellTraits kTraits{};

  Lists lists;
  bool reverse;
  uint8_t* starts;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD int64_t read(int64_t list, int64_t /*column*/) const {
    const Range visible = lists.visible();
    const Range own = lists[list];
    const int64_t step = reverse ? visible.end - own.end : own.begin - visible.begin;
    return own.size() > 0 ? step : -1;
  }
  TORCH_OPS_HD void write(int64_t /*list*/, int64_t /*column*/, int64_t step) const {
    if (step >= 0) {
      starts[step] = 1;
    }
  }
};

// One pass over one level. Sum has 64 bits.
template <class Item, class Sum>
struct RunningSums {
  static constexpr int kChunk = 32;

  Lists lists;  // only their ends matter
  bool reverse;
  const uint8_t* starts;  // by step
  int64_t columns;
  Rows<Item> in;
  MaskView valid;
  Item* out;

  // What the first pass writes in place of `out`; null in the second.
  Sum* tails = nullptr;             // [chunks, columns]
  uint8_t* chunks_start = nullptr;  // whether a list begins in each chunk
  const Sum* carries = nullptr;     // for the second pass, if there are several chunks

  struct Step {
    int64_t row;
    bool present;
  };

  TORCH_OPS_HD int64_t chunks() const { return ceil_div<int64_t>(lists.items, kChunk); }

  TORCH_OPS_HD Step step(int64_t at, Range visible) const {
    int64_t row = reverse ? visible.end - 1 - at : visible.begin + at;
    row += row < 0 ? lists.items : row >= lists.items ? -lists.items : 0;
    const bool is_valid = valid[row];
    return {row, is_valid && at < visible.size()};
  }

  TORCH_OPS_HD Sum carry(int64_t chunk, int64_t column) const {
    return chunk > 0 && carries != nullptr ? carries[(chunk - 1) * columns + column] : 0;
  }

  TORCH_OPS_HD void end_chunk(int64_t chunk, int64_t column, Sum sum, bool has_start) const {
    tails[chunk * columns + column] = sum;
    if (column == 0) {
      chunks_start[chunk] = has_start ? 1 : 0;
    }
  }

  // One column of one chunk, step by step.
  TORCH_OPS_HD void operator()(int64_t task) const {
    const int64_t chunk = task / columns;
    const int64_t column = task - chunk * columns;
    const Range visible = lists.visible();
    Sum sum = carry(chunk, column);
    bool has_start = false;
    for (int64_t at = chunk * kChunk; at < lesser((chunk + 1) * kChunk, lists.items); ++at) {
      const auto [row, present] = step(at, visible);
      has_start |= starts[at] != 0;
      sum = zero_unless(starts[at] == 0, sum) + zero_unless(present, in(row, column));
      if (tails == nullptr) {
        out[row * columns + column] = static_cast<Item>(zero_unless(present, sum));
      }
    }
    if (tails != nullptr) {
      end_chunk(chunk, column, sum, has_start);
    }
  }

 private:
  // Without a branch, which a CPU would mispredict.
  static TORCH_OPS_HD Sum zero_unless(bool keep, Sum sum) {
    return bit_cast<Sum>(bit_cast<uint64_t>(sum) & -static_cast<uint64_t>(keep));
  }
};

namespace cuda {

template <class Item, class Sum>
void sum_chunks(const RunningSums<Item, Sum>& pass);

}  // namespace cuda
}  // namespace torch_ops
