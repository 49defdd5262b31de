// What the CPU's segmented reduce hands to vector code. Plain data, with no functions.
#pragma once

namespace torch_ops::cpu {

inline constexpr int kSegmentBatch = 128;

// Segment k is items[bounds[k] .. bounds[k + 1]), and all of items[0 .. readable) may be loaded.
template <class T>
struct SegmentBatch {
  const T* items;
  int readable;
  const int* bounds;
  int count;  // at most kSegmentBatch
  // Where missing items were left out: the row of each item, and the bounds among all rows.
  const int* rows;  // null if none was left out
  const int* row_bounds;
};

}  // namespace torch_ops::cpu
