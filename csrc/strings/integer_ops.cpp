// Schemas and C++ entry points of the operators that look up integers.
#include "op/operator.h"
#include "strings/lookup.h"

namespace torch_ops {
namespace {

Tensor build_integer_index_kernel(const Tensor& vocab, const OptionalTensor& valid, int64_t seed) {
  return run_build_integer_index({vocab, valid}, seed);
}

Tensor lookup_integers_kernel(const Tensor& values, const Tensor& vocab, const Tensor& index,
                              const OptionalTensor& valid, const OptionalTensor& vocab_valid,
                              int64_t unknown, int64_t null) {
  return run_integer_lookup("lookup_integers", {values, valid}, {vocab, vocab_valid}, index,
                            {unknown, null});
}

Tensor index_in_integers_kernel(const Tensor& values, const Tensor& vocab,
                                const OptionalTensor& valid, const OptionalTensor& vocab_valid,
                                int64_t unknown, int64_t null) {
  return run_integer_lookup("index_in_integers", {values, valid}, {vocab, vocab_valid}, {},
                            {unknown, null});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string rest =
      "Tensor? valid=None, Tensor? vocab_valid=None, *, int unknown=-1, int null=-1) -> Tensor";
  define<build_integer_index_kernel>(
      library,
      "build_integer_index(Tensor vocab, Tensor? vocab_valid=None, *, int seed=0) -> Tensor");
  define<lookup_integers_kernel>(
      library, "lookup_integers(Tensor values, Tensor vocab, Tensor index, " + rest);
  define<index_in_integers_kernel>(library,
                                   "index_in_integers(Tensor values, Tensor vocab, " + rest);
}

Tensor build_integer_index(const Integers& vocab, int64_t seed) {
  return dispatch<build_integer_index_kernel>("build_integer_index", "", vocab.values, vocab.valid,
                                              seed);
}

Tensor lookup_integers(const Integers& queries, const Integers& vocab, const Tensor& index,
                       Codes codes) {
  return dispatch<lookup_integers_kernel>("lookup_integers", "", queries.values, vocab.values,
                                          index, queries.valid, vocab.valid, codes.unknown,
                                          codes.null);
}

Tensor index_in_integers(const Integers& queries, const Integers& vocab, Codes codes) {
  return dispatch<index_in_integers_kernel>("index_in_integers", "", queries.values, vocab.values,
                                            queries.valid, vocab.valid, codes.unknown, codes.null);
}

}  // namespace torch_ops
