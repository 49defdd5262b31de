// Checks on the contents of tensors. A check is a rule `Fault operator()(int64_t i)`; the fault at
// the lowest i is reported, so both devices give the same message.
#pragma once

#include "core/views.h"

namespace torch_ops {

struct Fault {
  // As wide as the other fields, so that a report has no unwritten padding.
  enum Kind : int64_t {  // NOLINT(performance-enum-size)
    kNone,
    kNegative,
    kDecreases,     // `other` is the entry before
    kTooLarge,      // `other` is the largest value allowed
    kBeforeStart,   // `other` is the start
    kOutOfRange,    // `other` is the length indexed
    kOverCapacity,  // `other` is the capacity
    kTooLong,       // a list; `other` is the greatest length allowed
    kLengthDiffers  // a list; `other` is the length expected
  };

  Kind kind = kNone;
  int64_t index = 0;
  int64_t value = 0;
  int64_t other = 0;
};

struct CheckOffsets {
  IndexView offsets;
  int64_t limit;

  auto indices() { return std::array{&offsets}; }
  TORCH_OPS_HD Fault operator()(int64_t i) const {
    const int64_t value = offsets[i];
    const int64_t before = offsets[greater<int64_t>(i - 1, 0)];
    if (value < 0) {
      return {Fault::kNegative, i, value};
    }
    if (value < before) {
      return {Fault::kDecreases, i, value, before};
    }
    return value > limit ? Fault{Fault::kTooLarge, i, value, limit} : Fault{};
  }
};

// Starts and stops. Only a start can be kNegative.
struct CheckRanges {
  IndexView starts;
  IndexView stops;
  int64_t limit;

  auto indices() { return std::array{&starts, &stops}; }
  TORCH_OPS_HD Fault operator()(int64_t i) const {
    const int64_t start = starts[i];
    const int64_t stop = stops[i];
    if (start < 0) {
      return {Fault::kNegative, i, start};
    }
    if (stop < start) {
      return {Fault::kBeforeStart, i, stop, start};
    }
    return stop > limit ? Fault{Fault::kTooLarge, i, stop, limit} : Fault{};
  }
};

// A stretch of a check on bounds. On CUDA, several share a launch.
struct BoundsCheck {
  static constexpr int kPerLaunch = 16;
  static constexpr int64_t kMostRows = 16384;

  CheckRanges bounds;
  bool as_offsets;  // the starts are offsets, and there are no stops
  Range rows;
  Fault* report;

  TORCH_OPS_HD Fault operator()(int64_t i) const {
    return as_offsets ? CheckOffsets{bounds.starts, bounds.limit}(i) : bounds(i);
  }
};

// An index in which negative entries mean "missing".
struct CheckIndex {
  IndexView index;
  int64_t length;

  auto indices() { return std::array{&index}; }
  TORCH_OPS_HD Fault operator()(int64_t i) const {
    const int64_t value = index[i];
    return value >= length ? Fault{Fault::kOutOfRange, i, value, length} : Fault{};
  }
};

}  // namespace torch_ops
