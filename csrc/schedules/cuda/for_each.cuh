// The per-row and per-cell schedules.
#pragma once

#include "schedules/cuda/device.cuh"
#include "schedules/cuda/schedules.h"

namespace torch_ops::cuda {

inline constexpr int kForEachThreads = 256;

template <class Rule>
__global__ void __launch_bounds__(kForEachThreads)
    for_each_kernel(int64_t count, const __grid_constant__ Rule rule) {
  const int64_t i = int64_t{blockIdx.x} * kForEachThreads + threadIdx.x;
  if (i < count) {
    rule(i);
  }
}

template <class Rule>
void for_each(int64_t count, const Rule& rule) {
  launch(for_each_kernel<Rule>, blocks_for(count, kForEachThreads), kForEachThreads, count, rule);
}

// A thread reads all its cells before it writes any, so that its loads overlap.
template <bool kOneColumn, int kCellsPerThread, class Rule>
__global__ void __launch_bounds__(kForEachThreads)
    for_each_cell_kernel(int64_t rows, int64_t columns, int row_step, int column_step,
                         const __grid_constant__ Rule rule) {
  const int64_t first = int64_t{blockIdx.x} * kForEachThreads * kCellsPerThread + threadIdx.x;
  int64_t row[kCellsPerThread] = {kOneColumn ? first : first / columns};
  int64_t column[kCellsPerThread] = {kOneColumn ? 0 : first - row[0] * columns};
#pragma unroll
  for (int k = 1; k < kCellsPerThread; ++k) {
    const bool wraps = !kOneColumn && column[k - 1] + column_step >= columns;
    row[k] = row[k - 1] + (kOneColumn ? kForEachThreads : row_step + wraps);
    column[k] = kOneColumn ? 0 : column[k - 1] + column_step - (wraps ? columns : 0);
  }
  decltype(rule.read(0, 0)) cells[kCellsPerThread];
#pragma unroll
  for (int k = 0; k < kCellsPerThread; ++k) {
    cells[k] = rule.read(lesser(row[k], rows - 1), column[k]);
  }
#pragma unroll
  for (int k = 0; k < kCellsPerThread; ++k) {
    if (row[k] < rows) {
      rule.write(row[k], column[k], cells[k]);
    }
  }
}

template <class Rule>
void for_each_cell(int64_t rows, int64_t columns, const Rule& rule) {
  // Blocks that run for longer leave the device idle for longer at the end, which a short grid
  // shows.
  constexpr int64_t kFewRows = 1 << 22;
  const auto start = [&](auto kernel, int cells_per_thread) {
    launch(kernel, blocks_for(rows * columns, kForEachThreads * cells_per_thread), kForEachThreads,
           rows, columns, static_cast<int>(kForEachThreads / columns),
           static_cast<int>(kForEachThreads % columns), rule);
  };
  if (columns > 1) {
    start(for_each_cell_kernel<false, 4, Rule>, 4);
  } else if (rows > kFewRows) {
    start(for_each_cell_kernel<true, 4, Rule>, 4);
  } else {
    start(for_each_cell_kernel<true, 1, Rule>, 1);
  }
}

}  // namespace torch_ops::cuda
