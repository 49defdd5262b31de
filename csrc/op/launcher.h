// Runs a rule on a schedule, on whichever device an operator was called for.
//
// A rule is a small copyable host/device functor, written once. On CUDA every schedule is
// asynchronous on the current stream, and a rule needs one instantiation line in its folder's cuda/
// sources. schedules/rules.h says what each kind must have, and may declare.
#pragma once

#include <c10/core/DeviceGuard.h>

#include "op/arguments.h"
#include "schedules/cpu/schedules.h"
#include "schedules/cpu/segmented_reduce.h"
#include "schedules/cuda/schedules.h"

namespace torch_ops {

#ifdef TORCH_OPS_WITH_CUDA
inline constexpr bool kWithCuda = true;
#else
inline constexpr bool kWithCuda = false;
#endif

// Evaluates `call` in namespace cuda or cpu. A CPU-only build never refers to the first.
#ifdef TORCH_OPS_WITH_CUDA
#define TORCH_OPS_ON_DEVICE(launcher, call) ((launcher).is_cuda() ? cuda::call : cpu::call)
#else
#define TORCH_OPS_ON_DEVICE(launcher, call) ((void)(launcher), cpu::call)
#endif

class Launcher {
 public:
  explicit Launcher(const Arguments& args) : is_cuda_(args.device().is_cuda()) {
    if (is_cuda_) {
      args.require(
          kWithCuda,
          "got CUDA tensors, but this build of torch_ops is CPU-only. Rebuild it with nvcc "
          "on the PATH and TORCH_OPS_CUDA=1");
      guard_.reset_device(args.device());
    }
  }

  bool is_cuda() const { return is_cuda_; }

  // `rule(i)` for each i in [0, count), in any order.
  template <RowRule Rule>
  void for_each(int64_t count, const Rule& rule) const {
    if (count > 0) {
      TORCH_OPS_ON_DEVICE(*this, for_each(count, rule));
    }
  }

  // `rule.write(row, column, rule.read(row, column))` for each cell. Reads may be repeated, and run
  // ahead of other cells' writes.
  template <CellRule Rule>
  void for_each_cell(int64_t rows, int64_t columns, const Rule& rule) const {
    if (rows > 0 && columns > 0) {
      TORCH_OPS_ON_DEVICE(*this, for_each_cell(rows, columns, rule));
    }
  }

  // `out[item, column] = rule(rule.of_list(list), place)`, load-balanced. Lists are clipped to the
  // output. Under invalid offsets, `list` and `place.item` are still in range, but `place.position`
  // is not.
  template <class T, ItemRule<T> Rule>
  void transform_items(const Lists& lists, const Rule& rule, const ItemOutput<T>& out) const {
    TORCH_INTERNAL_ASSERT(out.columns <= 1 || Rule::kTraits.has_columns);
    if (out.size > 0 && out.columns > 0) {
      TORCH_OPS_ON_DEVICE(*this, transform_items(lists, rule, out));
    }
  }

  // The same for one or more outputs that differ only in `data`, and whose rules give the same
  // `of_list`. On CUDA they share the work per list.
  template <class T, ItemRule<T> Rule>
  void transform_items(const Lists& lists, std::span<const ItemJob<Rule, T>> jobs) const {
    TORCH_INTERNAL_ASSERT(jobs[0].out.columns <= 1 || Rule::kTraits.has_columns);
    if (jobs[0].out.size > 0 && jobs[0].out.columns > 0) {
      TORCH_OPS_ON_DEVICE(*this, transform_items(lists, jobs));
    }
  }

  // Offsets from the lengths `rule(i)`, which must not be negative and may be asked for twice. Sums
  // saturate.
  template <LengthRule Rule>
  void scan(int64_t count, const Rule& rule, const ScanOutput& out) const {
    TORCH_OPS_ON_DEVICE(*this, scan(count, rule, out));
  }

  // `rule.finish(least)` on the device, with the least `rule(i)`, or kNoCandidate for no rows.
  template <SearchRule Search>
  void find_least(int64_t count, const Search& rule) const {
    TORCH_OPS_ON_DEVICE(*this, find_least(count, rule));
  }

  // Writes the first fault of `check` (schedules/fault.h) to `report`, on the device.
  template <CheckRule Check>
  void find_fault(int64_t count, const Check& check, Fault* report) const {
    TORCH_OPS_ON_DEVICE(*this, find_fault(count, check, report));
  }

  // Sorts `order.key(i)` stably by `order(a, b)`, and writes each key's `row`.
  template <OrderRule Order>
  void sort_rows(int64_t count, const Order& order, int64_t* rows) const {
    if (count > 0) {
      TORCH_OPS_ON_DEVICE(*this, sort_rows(count, order, rows));
    }
  }

  // One result per list and column (schedules/reduction.h), load-balanced and repeatable.
  template <class Reducer>
  void segmented_reduce(const ReduceInput& in, const ReduceOutput& out) const {
    if (in.lists.count > 0 && in.values.columns > 0) {
      TORCH_OPS_ON_DEVICE(*this, segmented_reduce<Reducer>(in, out));
    }
  }

  // Reduces each list, then gives each item a new value from its own and the list's result
  // (schedules/reduction.h). Values have contiguous rows of Items, and so has `out`. Items that are
  // skipped, or that no list holds, get zero.
  template <class Rule>
  void reduce_and_map(const ReduceInput& in, const Rule& rule, typename Rule::Item* out) const {
    if (in.lists.items > 0 && in.values.columns > 0) {
      TORCH_OPS_ON_DEVICE(*this, reduce_and_map(in, rule, out));
    }
  }

 private:
  bool is_cuda_;
  c10::OptionalDeviceGuard guard_;
};

}  // namespace torch_ops
