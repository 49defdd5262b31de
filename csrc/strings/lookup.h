// The work behind build_index, lookup, index_in and their forms for many columns and for integers.
#pragma once

#include "torch_ops/integers.h"
#include "torch_ops/strings.h"

namespace torch_ops {

at::Tensor run_build_index(Strings vocab, int64_t seed, bool check);

struct LookupRequest {
  Strings queries;
  Strings vocab;
  at::Tensor index;  // undefined if there is none
};

// `listed` says whether the operator took lists, whose entries its messages then number.
std::vector<at::Tensor> run_lookups(const char* op, at::ArrayRef<LookupRequest> requests,
                                    bool listed, Codes codes, bool check);

at::Tensor run_build_integer_index(const Integers& vocab, int64_t seed);

// `index` is undefined if there is none.
at::Tensor run_integer_lookup(const char* op, const Integers& queries, const Integers& vocab,
                              const at::Tensor& index, Codes codes);

}  // namespace torch_ops
