// What each schedule asks of a rule, and what a rule may declare. op/launcher.h has the contracts.
//
// Declarations are the fields of one required member, `kTraits`. A flag that was merely looked for
// could be misspelt without any effect but a slower kernel.
#pragma once

#include <concepts>
#include <type_traits>

#include "schedules/fault.h"

namespace torch_ops {

// It is passed to kernels by value.
template <class R>
concept AnyRule = std::is_trivially_copyable_v<R>;

// Any rule may list its IndexViews, for the CPU (schedules/cpu/specialize.h).
template <class R>
concept ListsIndices = requires(R rule) {
  { rule.indices()[0] } -> std::convertible_to<IndexView*>;
};

template <class R>
concept RowRule = AnyRule<R> && std::invocable<const R&, int64_t>;

template <class R>
concept LengthRule = RowRule<R> && std::same_as<std::invoke_result_t<const R&, int64_t>, int64_t>;

template <class R>
concept CheckRule = RowRule<R> && std::same_as<std::invoke_result_t<const R&, int64_t>, Fault>;

inline constexpr uint64_t kNoCandidate = ~uint64_t{0};

template <class R>
concept SearchRule = AnyRule<R> && requires(const R rule, int64_t row) {
  { rule(row) } -> std::same_as<uint64_t>;
  rule.finish(rule(row));
};

struct CellTraits {
  bool prefetches = false;  // it has `prefetch(row)`, which the CPU calls some rows ahead
};

template <class R>
concept Prefetches = requires(const R rule, int64_t row) { rule.prefetch(row); };

template <class R>
concept CellRule = AnyRule<R> && requires(const R rule, int64_t row, int64_t column) {
  { R::kTraits } -> std::same_as<const CellTraits&>;
  requires R::kTraits.prefetches == Prefetches<R>;
  rule.write(row, column, rule.read(row, column));
};

struct ItemTraits {
  bool has_columns = false;  // it serves outputs of more than one column
  bool may_overrun = false;  // it is cheap and safe at any position, even beyond its list
  // It has `write_run(of_list, items, out)`, by which the CPU gets the same values sooner for at
  // least kShortestRun items of one list.
  bool writes_runs = false;
};

inline constexpr int kShortestRun = 32;

template <class R, class T>
concept WritesRuns = requires(const R rule, T* out) { rule.write_run(rule.of_list(0), {}, out); };

template <class R, class T>
concept ItemRule = AnyRule<R> && requires(const R rule, int64_t list, Place place) {
  { R::kTraits } -> std::same_as<const ItemTraits&>;
  requires R::kTraits.writes_runs == WritesRuns<R, T>;
  { rule(rule.of_list(list), place) } -> std::same_as<T>;
};

template <class R>
concept OrderRule = AnyRule<R> && requires(const R order, int64_t row) {
  { order(order.key(row), order.key(row)) } -> std::same_as<bool>;
  { order.key(row).row } -> std::convertible_to<int64_t>;
};

}  // namespace torch_ops
