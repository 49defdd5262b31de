// Running sums on the CPU. A first pass sums what each tile has of the list that goes on into the
// next, which gives every tile its start.
#include "reduce/running_sums.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "schedules/cpu/parallel.h"
#include "schedules/tiling.h"

namespace torch_ops::cpu {
namespace {

// A sum that keeps what rounding takes from it, so that its error does not grow with the count.
template <class Sum>
class Total {
 public:
  Sum value() const { return sum_ + lost_; }

  void add(Sum term) {
    const Sum next = sum_ + term;
    if constexpr (std::is_floating_point_v<Sum>) {
      const Sum taken = next - sum_;
      const Sum lost = (sum_ - (next - taken)) + (term - taken);
      lost_ += std::isfinite(lost) ? lost : 0;
    }
    sum_ = next;
  }

 private:
  Sum sum_ = 0;
  Sum lost_ = 0;
};

template <class Item>
class TiledSums {
 public:
  explicit TiledSums(const RunningSums<Item>& sums)
      : sums_(sums),
        tiling_(Tiling::of(sums.lists,
                           static_cast<int>(ceil_div(kTileCells, sums.columns)) + kChain, 1)),
        carries_(tiling_.tiles * sums.columns) {}

  void run() {
    const Range visible = tiling_.visible();
    const int64_t columns = sums_.columns;
    std::fill(sums_.out, sums_.out + visible.begin * columns, 0);
    std::fill(sums_.out + visible.end * columns, sums_.out + sums_.lists.items * columns, 0);
    if (tiling_.tiles > 1) {
      find_carries();
    }
    for_each_tile([&](int64_t index, Cut first, Cut next) { write_tile(index, first, next); });
  }

 private:
  using Sum = typename RunningSums<Item>::Sum;

  static constexpr int64_t kTileCells = 8192;
  static constexpr int kChain = 32;  // the most items that are added without a Total

  template <class Body>
  void for_each_tile(const Body& body) const {
    parallel_for(tiling_.tiles, kGrain / kTileCells, [&](int64_t begin, int64_t end) {
      Cut first = tiling_.cut(begin);
      for (int64_t index = begin; index < end; ++index) {
        const Cut next = tiling_.cut(index + 1);
        body(index, first, next);
        first = next;
      }
    });
  }

  TORCH_OPS_HD Range part_of(int64_t list, Cut first, Cut next) const {
    const Range all = list < sums_.lists.count ? sums_.lists[list] : Range{};
    return {greater(all.begin, first.item), lesser(all.end, next.item)};
  }

  void find_carries() {
    const int64_t columns = sums_.columns;
    std::vector<uint8_t> has_end(tiling_.tiles);
    for_each_tile([&](int64_t index, Cut first, Cut next) {
      has_end[index] = first.list != next.list ? 1 : 0;
      const Range rows = part_of(sums_.reverse ? first.list : next.list, first, next);
      for (int64_t column = 0; column < columns; ++column) {
        carries_[index * columns + column] = sum_rows<false>(sums_, rows, column, 0);
      }
    });
    std::vector<Total<Sum>> totals(columns);
    for (int64_t step = 0; step < tiling_.tiles; ++step) {
      const int64_t index = sums_.reverse ? tiling_.tiles - 1 - step : step;
      for (int64_t column = 0; column < columns; ++column) {
        Total<Sum>& total = totals[column];
        const Sum own = std::exchange(carries_[index * columns + column], total.value());
        total = has_end[index] != 0 ? Total<Sum>() : total;
        total.add(own);
      }
    }
  }

  void write_tile(int64_t index, Cut first, Cut next) const {
    const RunningSums<Item> sums = sums_;
    const int64_t entering = sums.reverse ? next.list : first.list;
    for (int64_t list = first.list; list <= next.list; ++list) {
      const Range rows = part_of(list, first, next);
      for (int64_t column = 0; column < sums.columns; ++column) {
        sum_rows<true>(sums, rows, column,
                       list == entering ? carries_[index * sums.columns + column] : 0);
      }
    }
  }

  // Returns the last sum.
  template <bool kWrites>
  static TORCH_OPS_HD Sum sum_rows(const RunningSums<Item>& sums, Range rows, int64_t column,
                                   Sum start) {
    const int64_t direction = sums.reverse ? -1 : 1;
    int64_t row = sums.reverse ? rows.end - 1 : rows.begin;
    Total<Sum> chains;
    Sum base = start;
    for (int64_t left = rows.size();; left -= kChain) {
      Sum chain = 0;
      for (int64_t i = 0; i < lesser<int64_t>(left, kChain); ++i, row += direction) {
        const bool present = sums.valid[row];
        chain += zero_unless(present, sums.values(row, column));
        if constexpr (kWrites) {
          sums.out[row * sums.columns + column] =
              zero_unless(present, static_cast<Item>(base + chain));
        }
      }
      if (left <= kChain) {
        return base + chain;
      }
      chains.add(chain);
      base = start + chains.value();
    }
  }

  // Without a branch, which would be mispredicted.
  static TORCH_OPS_HD Item zero_unless(bool keep, Item item) {
    using Bits = std::conditional_t<sizeof(Item) == 4, uint32_t, uint64_t>;
    return bit_cast<Item>(bit_cast<Bits>(item) & -static_cast<Bits>(keep));
  }

  const RunningSums<Item> sums_;
  const Tiling tiling_;
  std::vector<Sum> carries_;  // [tiles, columns]: what the list that enters each tile has so far
};

}  // namespace

template <class Item>
void running_sums(const RunningSums<Item>& sums) {
  TiledSums<Item>(sums).run();
}

template void running_sums(const RunningSums<float>&);
template void running_sums(const RunningSums<double>&);
template void running_sums(const RunningSums<uint64_t>&);

}  // namespace torch_ops::cpu
