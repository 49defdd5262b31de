// The work behind build_index, lookup, index_in and their many-column forms.
#pragma once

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

}  // namespace torch_ops
