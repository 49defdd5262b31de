// Running values on the CPU. A first pass folds what each tile has of the list that goes on into
// the next, which gives every tile its start.
#include "reduce/running.h"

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

// The same interface for any fold.
template <class Fold>
class Folded {
 public:
  using State = typename Fold::State;

  State value() const { return state_; }
  void add(State later) { state_ = Fold::combine(state_, later); }

 private:
  State state_ = Fold::identity();
};

template <class Fold>
class TiledFold {
 public:
  explicit TiledFold(const Running<Fold>& call)
      : call_(call),
        tiling_(Tiling::of(call.lists,
                           static_cast<int>(ceil_div(kTileCells, call.columns)) + kChain, 1)),
        carries_(tiling_.tiles * call.columns, Fold::identity()) {}

  void run() {
    const Range visible = tiling_.visible();
    const int64_t columns = call_.columns;
    std::fill(call_.out, call_.out + visible.begin * columns, 0);
    std::fill(call_.out + visible.end * columns, call_.out + call_.lists.items * columns, 0);
    if (tiling_.tiles > 1) {
      find_carries();
    }
    for_each_tile([&](int64_t index, Cut first, Cut next) { write_tile(index, first, next); });
  }

 private:
  using Item = typename Fold::Item;
  using State = typename Fold::State;
  using Carry = std::conditional_t<kIsSum<Fold>, Total<State>, Folded<Fold>>;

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
    const Range all = list < call_.lists.count ? call_.lists[list] : Range{};
    return {greater(all.begin, first.item), lesser(all.end, next.item)};
  }

  void find_carries() {
    const int64_t columns = call_.columns;
    std::vector<uint8_t> has_end(tiling_.tiles);
    for_each_tile([&](int64_t index, Cut first, Cut next) {
      has_end[index] = first.list != next.list ? 1 : 0;
      const Range rows = part_of(call_.reverse ? first.list : next.list, first, next);
      for (int64_t column = 0; column < columns; ++column) {
        carries_[index * columns + column] =
            fold_rows<false>(call_, rows, column, Fold::identity());
      }
    });
    std::vector<Carry> totals(columns);
    for (int64_t step = 0; step < tiling_.tiles; ++step) {
      const int64_t index = call_.reverse ? tiling_.tiles - 1 - step : step;
      for (int64_t column = 0; column < columns; ++column) {
        Carry& total = totals[column];
        const State own = std::exchange(carries_[index * columns + column], total.value());
        total = has_end[index] != 0 ? Carry() : total;
        total.add(own);
      }
    }
  }

  void write_tile(int64_t index, Cut first, Cut next) const {
    const Running<Fold> call = call_;
    const int64_t entering = call.reverse ? next.list : first.list;
    for (int64_t list = first.list; list <= next.list; ++list) {
      const Range rows = part_of(list, first, next);
      for (int64_t column = 0; column < call.columns; ++column) {
        fold_rows<true>(
            call, rows, column,
            list == entering ? carries_[index * call.columns + column] : Fold::identity());
      }
    }
  }

  // Returns the last state.
  template <bool kWrites>
  static TORCH_OPS_HD State fold_rows(const Running<Fold>& call, Range rows, int64_t column,
                                      State state) {
    if constexpr (kIsSum<Fold>) {
      return sum_rows<kWrites>(call, rows, column, state);
    } else {
      using Cell = Cells<Fold>;
      const int64_t direction = call.reverse ? -1 : 1;
      int64_t row = call.reverse ? rows.end - 1 : rows.begin;
      for (int64_t left = rows.size(); left > 0; --left, row += direction) {
        const bool present = call.valid[row];
        const auto cell = Cell::load(call.values.data + row * call.values.stride + column,
                                     call.decay_at(row, column));
        const State next = Fold::combine(state, Cell::state_of(present ? cell : Cell::skipped()));
        if constexpr (kWrites) {
          call.out[row * call.columns + column] =
              zero_unless(present, Cell::item_of(Cell::holding(call.exclusive ? state : next)));
        }
        state = next;
      }
      return state;
    }
  }

  // In short chains, whose sums keep what rounding takes.
  template <bool kWrites>
  static TORCH_OPS_HD State sum_rows(const Running<Fold>& call, Range rows, int64_t column,
                                     State start) {
    const int64_t direction = call.reverse ? -1 : 1;
    int64_t row = call.reverse ? rows.end - 1 : rows.begin;
    Total<State> chains;
    State base = start;
    for (int64_t left = rows.size();; left -= kChain) {
      State chain = 0;
      for (int64_t i = 0; i < lesser<int64_t>(left, kChain); ++i, row += direction) {
        const bool present = call.valid[row];
        chain += zero_unless(present, call.values(row, column));
        if constexpr (kWrites) {
          call.out[row * call.columns + column] =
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

  const Running<Fold> call_;
  const Tiling tiling_;
  std::vector<State> carries_;  // [tiles, columns]: what the list that enters each tile has so far
};

}  // namespace

template <class Fold>
void running(const Running<Fold>& call) {
  TiledFold<Fold>(call).run();
}

#define TORCH_OPS_INSTANTIATE(Fold) template void running(const Running<Fold>&);
TORCH_OPS_FOR_EACH_FOLD(TORCH_OPS_INSTANTIATE)
#undef TORCH_OPS_INSTANTIATE

}  // namespace torch_ops::cpu
