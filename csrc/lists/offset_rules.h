// Rules that derive one description of lists from another.
#pragma once

#include "schedules/reduction.h"
#include "schedules/rules.h"

namespace torch_ops {

struct Counts {
  IndexView counts;

  auto indices() { return std::array{&counts}; }
  TORCH_OPS_HD int64_t operator()(int64_t i) const { return greater<int64_t>(counts[i], 0); }
};

struct CheckCounts {
  IndexView counts;
  TORCH_OPS_HD Fault operator()(int64_t i) const {
    return counts[i] < 0 ? Fault{Fault::kNegative, i, counts[i]} : Fault{};
  }
};

struct CheckCapacity {
  const int64_t* needed;
  int64_t capacity;
  TORCH_OPS_HD Fault operator()(int64_t /*only*/) const {
    return *needed > capacity ? Fault{Fault::kOverCapacity, 0, *needed, capacity} : Fault{};
  }
};

struct FlattenOffsets {
  static constexpr CellTraits kTraits{.prefetches = true};

  IndexView outer;
  Lists inner;
  int64_t* out;

  auto indices() { return std::array{&outer, &inner.offsets}; }
  TORCH_OPS_PREFETCHES void prefetch(int64_t i) const { inner.offsets.prefetch(named(i)); }
  TORCH_OPS_HD int64_t named(int64_t i) const { return clamp<int64_t>(outer[i], 0, inner.count); }
  TORCH_OPS_HD int64_t read(int64_t i, int64_t /*column*/) const { return inner.offsets[named(i)]; }
  TORCH_OPS_HD void write(int64_t i, int64_t /*column*/, int64_t offset) const { out[i] = offset; }
};

struct CheckRegular {
  Lists lists;

  TORCH_OPS_HD Fault operator()(int64_t list) const {
    const int64_t first = lists[0].size();
    const int64_t length = lists[list].size();
    return length != first ? Fault{Fault::kLengthDiffers, list, length, first} : Fault{};
  }
};

// Without a report it writes only the size.
struct DescribeLayout {
  Lists lists;
  const Fault* report;
  int64_t* out;

  TORCH_OPS_HD void operator()(int64_t /*only*/) const {
    const int64_t size = lists.count > 0 ? lists[0].size() : 0;
    if (report == nullptr) {
      *out = size;
      return;
    }
    out[0] = lists.offsets[0];
    out[1] = size;
    out[2] = report->kind == Fault::kNone ? -1 : report->index;
    out[3] = report->value;
  }
};

// The greatest length has the least complement.
struct Longest {
  Lists lists;
  int64_t* out;

  auto indices() { return std::array{&lists.offsets}; }
  TORCH_OPS_HD uint64_t operator()(int64_t list) const { return ~lists[list].size(); }
  TORCH_OPS_HD void finish(uint64_t least) const { *out = static_cast<int64_t>(~least); }
};

struct VisibleSize {
  Lists lists;
  int64_t* out;
  TORCH_OPS_HD void operator()(int64_t /*only*/) const { *out = lists.visible().size(); }
};

struct Parents {
  static constexpr ItemTraits kTraits{.may_overrun = true};

  TORCH_OPS_HD int64_t of_list(int64_t list) const { return list; }
  TORCH_OPS_HD int64_t operator()(int64_t list, Place /*place*/) const { return list; }
};

struct LocalIndex {
  static constexpr ItemTraits kTraits{.may_overrun = true};

  struct Nothing {};

  TORCH_OPS_HD Nothing of_list(int64_t /*list*/) const { return {}; }
  TORCH_OPS_HD int64_t operator()(Nothing /*list*/, Place place) const { return place.position; }
};

// A reducer (schedules/reduction.h): a block's length up to its last entry that is not -1.
struct UsedLength {
  using Items = Types<int64_t>;

  template <class T>
  struct Of {
    using State = int64_t;
    using Result = int64_t;

    static TORCH_OPS_HD State identity() { return 0; }
    static TORCH_OPS_HD State add(State state, T item, int64_t position) {
      return item != -1 ? position + 1 : state;
    }
    static TORCH_OPS_HD State combine(State a, State b) { return greater(a, b); }
    static TORCH_OPS_HD void finish(State state, const ReduceOutput& out, int64_t slot) {
      out.store(slot, state);
    }
  };
};

template <>
struct InTile<UsedLength::Of<int64_t>> : UsedLength::Of<int64_t> {
  static TORCH_OPS_HD State widen(State state, int64_t origin) {
    return state == 0 ? 0 : origin + state;
  }
};

// Turns the used lengths in `stops` into ranges.
struct BlockRanges {
  int64_t block;
  int64_t* starts;
  int64_t* stops;

  TORCH_OPS_HD void operator()(int64_t group) const {
    starts[group] = group * block;
    stops[group] += group * block;
  }
};

}  // namespace torch_ops
