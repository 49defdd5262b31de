// Launching the rules of pooling, for arguments whose shapes and dtypes have been checked.
#pragma once

#include "op/arguments.h"
#include "torch_ops/pool.h"

namespace torch_ops {

enum class PoolMode : uint8_t { kSum, kMean, kMax };

struct PoolCall {
  Bags bags;
  Tensor out;
  Tensor positions;    // undefined unless they are wanted
  int64_t entry = -1;  // its place in a list of features, for messages
};

void run_pool(const Arguments& args, at::ArrayRef<PoolCall> calls, PoolMode mode, bool check);

// The slots below `size` that an id below `rows` has, in order, each with a list of those ids, or
// of their places.
struct Occupied {
  Tensor slots;
  Tensor offsets;
  Tensor members;
};

Occupied occupied_slots(const Arguments& args, const Tensor& ids, int64_t rows, const Tensor& slots,
                        int64_t size, bool carries_ids);

void run_dot_rows(const Arguments& args, const Tensor& table, const Tensor& index,
                  const Tensor& other, const Tensor& other_index, const Tensor& out);

}  // namespace torch_ops
