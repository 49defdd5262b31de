// Buckets for keys that need no vocabulary. They are the same on every device and in every release.
#pragma once

#include <variant>

#include "torch_ops/integers.h"
#include "torch_ops/strings.h"

namespace torch_ops {

// XXH64 of each key's bytes, unsigned, modulo `buckets`; -1 for a missing key. An integer of any
// width is 8 bytes of little-endian two's complement.
TORCH_OPS_API at::Tensor hash_buckets(const Strings& strings, int64_t buckets, uint64_t seed = 0,
                                      bool check = true);
TORCH_OPS_API at::Tensor hash_buckets(const Integers& integers, int64_t buckets, uint64_t seed = 0);

using KeyColumn = std::variant<Strings, Integers>;

// A bucket per row of 1 to 16 columns, which are 1-D: each key's XXH64 is the seed of the next, and
// the last is taken modulo `buckets`. A row with a missing key gets -1.
TORCH_OPS_API at::Tensor cross(at::ArrayRef<KeyColumn> columns, int64_t buckets, uint64_t seed = 0,
                               bool check = true);

}  // namespace torch_ops
