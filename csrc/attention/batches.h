// Dealing lists out to the calls of torch's attention kernels.
//
// Those kernels take no empty list, no missing item and only so many lists, and their grids and
// scratch memory follow the longest. So the lengths are read back once, and lists that suit each
// other form a batch. Usually there is one on CUDA, whose rows are a view.
#pragma once

#include <vector>

#include "op/arguments.h"

namespace torch_ops::attending {

// The queries, or the keys and values.
struct Side {
  Tensor offsets;
  OptionalTensor valid;
  int64_t items;
};

// The rows of one side that a batch holds, list after list.
struct BatchRows {
  Tensor bounds;  // int32 offsets on the device
  int64_t size = 0;
  int64_t longest = 0;
  int64_t first = 0;  // if they are one range
  Tensor index;       // if they are not

  Tensor taken_from(const Tensor& all) const;
  // `all` becomes zeros of `count` rows if it is undefined, unless `part` is all of it.
  void put(const Tensor& part, Tensor& all, int64_t count) const;
};

struct Batch {
  BatchRows queries;
  BatchRows keys;

  int64_t lists() const { return queries.bounds.size(0) - 1; }
};

enum class Lengths : uint8_t { kEqual, kSimilar };

// Leaves out the lists with no query or no key. `cells_per_row` is what a kernel's scratch takes.
std::vector<Batch> make_batches(const Arguments& args, const Side& queries, const Side& keys,
                                Lengths lengths, bool causal, int64_t cells_per_row);

}  // namespace torch_ops::attending
