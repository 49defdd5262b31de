// Running values within lists. Each device has a schedule for them, on the tiles of
// schedules/tiling.h, in which the order of the steps follows from the offsets alone.
//
// A fold is a struct with
//   Item, State
//   identity()
//   combine(earlier, later)   associative, up to rounding
// An item's State is a cast of it, and so is the result, unless the fold has a `Cell` of its own.
#pragma once

#include <cmath>
#include <type_traits>

#include "core/views.h"

namespace torch_ops {
namespace folds {

// float32 is accumulated in float64.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, float>, double, T>;

template <class T>
struct Sum {
  using Item = T;
  using State = Wide<T>;

  static TORCH_OPS_HD State identity() { return 0; }
  static TORCH_OPS_HD State combine(State earlier, State later) { return earlier + later; }
};

template <class T>
struct Product {
  using Item = T;
  using State = Wide<T>;

  static TORCH_OPS_HD State identity() { return 1; }
  static TORCH_OPS_HD State combine(State earlier, State later) { return earlier * later; }
};

// NaN stays, and of equal items the later wins.
template <class T, bool kLargest>
struct Extreme {
  using Item = T;
  using State = T;

  static TORCH_OPS_HD State identity() {
    using Limits = std::numeric_limits<T>;
    if constexpr (Limits::has_infinity) {
      return kLargest ? -Limits::infinity() : Limits::infinity();
    } else {
      return kLargest ? Limits::min() : Limits::max();
    }
  }
  static TORCH_OPS_HD State combine(State earlier, State later) {
    const bool stays = (kLargest ? later < earlier : earlier < later) | (earlier != earlier);
    return stays ? earlier : later;
  }
};

template <class T>
using Max = Extreme<T, true>;
template <class T>
using Min = Extreme<T, false>;

// y[i] = x[i] + decay[i] * y[i - 1], in which a decay of 0 forgets even NaN.
template <class T>
struct DecayedSum {
  using Item = T;

  struct alignas(2 * sizeof(T)) Cell {
    T item;
    T decay;
  };

  // A stretch of items turns the sum before it into `sum + kept * that`.
  struct State {
    double sum;
    double kept;
  };

  static TORCH_OPS_HD State identity() { return {0, 1}; }
  static TORCH_OPS_HD State combine(State earlier, State later) {
    constexpr double kLeast = std::numeric_limits<double>::min();
    const bool forgets = later.kept == 0;
    const double kept = earlier.kept * later.kept;
    // Underflow must not look like a decay of 0.
    return {forgets || earlier.sum == 0 ? later.sum : later.sum + later.kept * earlier.sum,
            forgets || earlier.kept == 0 ? 0
            : std::abs(kept) < kLeast    ? std::copysign(kLeast, kept)
                                         : kept};
  }
};

}  // namespace folds

// X(fold) for each that is built. Integers are added and multiplied as unsigned, which wraps.
#define TORCH_OPS_FOR_FLOATS(X, Fold) X(folds::Fold<float>) X(folds::Fold<double>)
#define TORCH_OPS_FOR_EACH_FOLD(X) \
  TORCH_OPS_FOR_FLOATS(X, Sum)     \
  X(folds::Sum<uint64_t>)          \
  TORCH_OPS_FOR_FLOATS(X, Product) \
  X(folds::Product<uint64_t>)      \
  TORCH_OPS_FOR_FLOATS(X, Max)     \
  X(folds::Max<int64_t>)           \
  TORCH_OPS_FOR_FLOATS(X, Min) X(folds::Min<int64_t>) TORCH_OPS_FOR_FLOATS(X, DecayedSum)

template <class Fold>
inline constexpr bool kIsSum = std::is_same_v<Fold, folds::Sum<typename Fold::Item>>;

// What a schedule holds for an item until it has the result, which then takes its place.
template <class Fold>
struct Cells {
  using Item = typename Fold::Item;
  using State = typename Fold::State;
  using Cell = Item;

  static TORCH_OPS_HD Cell skipped() { return static_cast<Item>(Fold::identity()); }
  static TORCH_OPS_HD Cell load(const Item* item, const Item* /*decay*/) { return *item; }
  static TORCH_OPS_HD State state_of(Cell cell) { return cell; }
  static TORCH_OPS_HD Cell holding(State result) { return static_cast<Item>(result); }
  static TORCH_OPS_HD Item item_of(Cell cell) { return cell; }
};

template <class T>
struct Cells<folds::DecayedSum<T>> {
  using State = typename folds::DecayedSum<T>::State;
  using Cell = typename folds::DecayedSum<T>::Cell;

  static TORCH_OPS_HD Cell skipped() { return {0, 1}; }
  static TORCH_OPS_HD Cell load(const T* item, const T* decay) { return {*item, *decay}; }
  static TORCH_OPS_HD State state_of(Cell cell) { return {cell.item, cell.decay}; }
  static TORCH_OPS_HD Cell holding(State result) { return {static_cast<T>(result.sum), 0}; }
  static TORCH_OPS_HD T item_of(Cell cell) { return cell.item; }
};

template <class Fold>
struct Running {
  using Item = typename Fold::Item;

  Lists lists;
  Rows<Item> values;
  int64_t columns;
  MaskView valid;
  bool reverse;
  Item* out;               // contiguous, with 0 for an item that is missing or in no list
  bool exclusive = false;  // each item gets the result of those before it; not for sums
  Rows<Item> decay{};      // for a fold that loads one
  int64_t decay_column_stride = 0;

  TORCH_OPS_HD const Item* decay_at(int64_t row, int64_t column) const {
    return decay.data + row * decay.stride + column * decay_column_stride;
  }
};

namespace cpu {
template <class Fold>
void running(const Running<Fold>& call);
}  // namespace cpu

namespace cuda {
template <class Fold>
void running(const Running<Fold>& call);
}  // namespace cuda

}  // namespace torch_ops
