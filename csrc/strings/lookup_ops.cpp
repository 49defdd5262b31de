// Schemas and C++ entry points of the lookup operators.
#include "op/operator.h"
#include "strings/column.h"
#include "strings/lookup.h"

namespace torch_ops {
namespace {

using at::TensorList;
using Masks = std::optional<c10::List<OptionalTensor>>;
using Tensors = std::vector<Tensor>;

Tensor build_index_kernel(const Tensor& data, const Tensor& offsets, const OptionalTensor& valid,
                          int64_t seed, bool check) {
  return run_build_index({data, offsets, {}, valid}, seed, check);
}

Tensor build_index_view_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                               const OptionalTensor& valid, int64_t seed, bool check) {
  return run_build_index({data, starts, stops, valid}, seed, check);
}

Tensor run_one(const char* op, const LookupRequest& request, Codes codes, bool check) {
  return run_lookups(op, request, false, codes, check)[0];
}

Tensor lookup_kernel(const Tensor& data, const Tensor& offsets, const Tensor& vocab_data,
                     const Tensor& vocab_offsets, const Tensor& index, const OptionalTensor& valid,
                     int64_t unknown, int64_t null, bool check) {
  return run_one("lookup", {{data, offsets, {}, valid}, {vocab_data, vocab_offsets, {}, {}}, index},
                 {unknown, null}, check);
}

Tensor lookup_view_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                          const Tensor& vocab_data, const Tensor& vocab_starts,
                          const Tensor& vocab_stops, const Tensor& index,
                          const OptionalTensor& valid, int64_t unknown, int64_t null, bool check) {
  return run_one("lookup",
                 {{data, starts, stops, valid}, {vocab_data, vocab_starts, vocab_stops, {}}, index},
                 {unknown, null}, check);
}

Tensor index_in_kernel(const Tensor& data, const Tensor& offsets, const Tensor& vocab_data,
                       const Tensor& vocab_offsets, const OptionalTensor& valid,
                       const OptionalTensor& vocab_valid, int64_t unknown, int64_t null,
                       bool check) {
  return run_one("index_in",
                 {{data, offsets, {}, valid}, {vocab_data, vocab_offsets, {}, vocab_valid}, {}},
                 {unknown, null}, check);
}

Tensor index_in_view_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                            const Tensor& vocab_data, const Tensor& vocab_starts,
                            const Tensor& vocab_stops, const OptionalTensor& valid,
                            const OptionalTensor& vocab_valid, int64_t unknown, int64_t null,
                            bool check) {
  return run_one(
      "index_in",
      {{data, starts, stops, valid}, {vocab_data, vocab_starts, vocab_stops, vocab_valid}, {}},
      {unknown, null}, check);
}

// One side of a many-column call.
struct ColumnLists {
  TensorList data;
  TensorList bounds;
  std::optional<TensorList> stops;
  Masks valid;

  Strings operator[](size_t i) const {
    return {data[i], bounds[i], stops.has_value() ? OptionalTensor((*stops)[i]) : std::nullopt,
            valid.has_value() ? valid->get(i) : std::nullopt};
  }
};

Tensors run_many(const char* op, const ColumnLists& queries, const ColumnLists& vocabs,
                 std::optional<TensorList> indexes, Codes codes, bool check) {
  const size_t count = queries.data.size();
  const auto require_count = [&](const char* prefix, const char* name, size_t size) {
    TORCH_CHECK(size == count, "torch_ops::", op, ": ", prefix, name,
                " must have one entry per column, ", count, ", but has ", size);
  };
  for (const auto& [prefix, side] : {std::pair{"", &queries}, std::pair{"vocab_", &vocabs}}) {
    require_count(prefix, "data", side->data.size());
    require_count(prefix, side->stops.has_value() ? "starts" : "offsets", side->bounds.size());
    require_count(prefix, "stops", side->stops.value_or(side->bounds).size());
    if (side->valid.has_value()) {
      require_count(prefix, "valid", side->valid->size());
    }
  }
  require_count("", "index", indexes.value_or(queries.data).size());
  c10::SmallVector<LookupRequest, 4> requests;
  for (size_t i = 0; i < count; ++i) {
    requests.push_back({queries[i], vocabs[i], indexes.has_value() ? (*indexes)[i] : Tensor()});
  }
  return count == 0 ? Tensors{} : run_lookups(op, requests, true, codes, check);
}

Tensors lookup_many_kernel(TensorList data, TensorList offsets, TensorList vocab_data,
                           TensorList vocab_offsets, TensorList index, const Masks& valid,
                           int64_t unknown, int64_t null, bool check) {
  return run_many("lookup_many", {data, offsets, {}, valid}, {vocab_data, vocab_offsets, {}, {}},
                  index, {unknown, null}, check);
}

Tensors lookup_many_view_kernel(TensorList data, TensorList starts, TensorList stops,
                                TensorList vocab_data, TensorList vocab_starts,
                                TensorList vocab_stops, TensorList index, const Masks& valid,
                                int64_t unknown, int64_t null, bool check) {
  return run_many("lookup_many", {data, starts, stops, valid},
                  {vocab_data, vocab_starts, vocab_stops, {}}, index, {unknown, null}, check);
}

Tensors index_in_many_kernel(TensorList data, TensorList offsets, TensorList vocab_data,
                             TensorList vocab_offsets, const Masks& valid, const Masks& vocab_valid,
                             int64_t unknown, int64_t null, bool check) {
  return run_many("index_in_many", {data, offsets, {}, valid},
                  {vocab_data, vocab_offsets, {}, vocab_valid}, {}, {unknown, null}, check);
}

Tensors index_in_many_view_kernel(TensorList data, TensorList starts, TensorList stops,
                                  TensorList vocab_data, TensorList vocab_starts,
                                  TensorList vocab_stops, const Masks& valid,
                                  const Masks& vocab_valid, int64_t unknown, int64_t null,
                                  bool check) {
  return run_many("index_in_many", {data, starts, stops, valid},
                  {vocab_data, vocab_starts, vocab_stops, vocab_valid}, {}, {unknown, null}, check);
}

bool any_view(at::ArrayRef<Strings> a, at::ArrayRef<Strings> b) {
  const auto is_view = [](const Strings& strings) { return strings.stops.has_value(); };
  return std::any_of(a.begin(), a.end(), is_view) || std::any_of(b.begin(), b.end(), is_view);
}

// Columns as the lists that an operator takes.
struct Transposed {
  Transposed(at::ArrayRef<Strings> columns, bool as_views) {
    for (const Strings& column : columns) {
      data.push_back(column.data);
      bounds.push_back(as_views ? starts_of(column) : column.bounds);
      stops.push_back(as_views ? stops_of(column) : Tensor());
      valid.push_back(column.valid);
    }
  }

  Tensors data;
  Tensors bounds;
  Tensors stops;
  c10::List<OptionalTensor> valid;
};

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string codes = ", *, int unknown=-1, int null=-1, bool check=True) -> ";
  const std::string seed = ", Tensor? vocab_valid=None, *, int seed=0, bool check=True) -> Tensor";
  define<build_index_kernel>(library, "build_index(Tensor vocab_data, Tensor vocab_offsets" + seed);
  define<build_index_view_kernel>(
      library,
      "build_index.view(Tensor vocab_data, Tensor vocab_starts, Tensor vocab_stops" + seed);

  const std::string pair =
      "(Tensor data, Tensor offsets, Tensor vocab_data, Tensor vocab_offsets, ";
  const std::string view_pair =
      ".view(Tensor data, Tensor starts, Tensor stops, Tensor vocab_data, Tensor vocab_starts, "
      "Tensor vocab_stops, ";
  const std::string indexed = "Tensor index, Tensor? valid=None" + codes + "Tensor";
  const std::string masked = "Tensor? valid=None, Tensor? vocab_valid=None" + codes + "Tensor";
  define<lookup_kernel>(library, "lookup" + pair + indexed);
  define<lookup_view_kernel>(library, "lookup" + view_pair + indexed);
  define<index_in_kernel>(library, "index_in" + pair + masked);
  define<index_in_view_kernel>(library, "index_in" + view_pair + masked);

  const std::string pairs =
      "(Tensor[] data, Tensor[] offsets, Tensor[] vocab_data, Tensor[] vocab_offsets, ";
  const std::string view_pairs =
      ".view(Tensor[] data, Tensor[] starts, Tensor[] stops, Tensor[] vocab_data, "
      "Tensor[] vocab_starts, Tensor[] vocab_stops, ";
  const std::string all_indexed = "Tensor[] index, Tensor?[]? valid=None" + codes + "Tensor[]";
  const std::string all_masked =
      "Tensor?[]? valid=None, Tensor?[]? vocab_valid=None" + codes + "Tensor[]";
  define<lookup_many_kernel>(library, "lookup_many" + pairs + all_indexed);
  define<lookup_many_view_kernel>(library, "lookup_many" + view_pairs + all_indexed);
  define<index_in_many_kernel>(library, "index_in_many" + pairs + all_masked);
  define<index_in_many_view_kernel>(library, "index_in_many" + view_pairs + all_masked);
}

Tensor build_index(const Strings& vocab, int64_t seed, bool check) {
  if (vocab.stops.has_value()) {
    return dispatch<build_index_view_kernel>("build_index", "view", vocab.data, vocab.bounds,
                                             *vocab.stops, vocab.valid, seed, check);
  }
  return dispatch<build_index_kernel>("build_index", "", vocab.data, vocab.bounds, vocab.valid,
                                      seed, check);
}

Tensor lookup(const Strings& queries, const Strings& vocab, const Tensor& index, Codes codes,
              bool check) {
  if (any_view(queries, vocab)) {
    return dispatch<lookup_view_kernel>(
        "lookup", "view", queries.data, starts_of(queries), stops_of(queries), vocab.data,
        starts_of(vocab), stops_of(vocab), index, queries.valid, codes.unknown, codes.null, check);
  }
  return dispatch<lookup_kernel>("lookup", "", queries.data, queries.bounds, vocab.data,
                                 vocab.bounds, index, queries.valid, codes.unknown, codes.null,
                                 check);
}

Tensor index_in(const Strings& queries, const Strings& vocab, Codes codes, bool check) {
  if (any_view(queries, vocab)) {
    return dispatch<index_in_view_kernel>("index_in", "view", queries.data, starts_of(queries),
                                          stops_of(queries), vocab.data, starts_of(vocab),
                                          stops_of(vocab), queries.valid, vocab.valid,
                                          codes.unknown, codes.null, check);
  }
  return dispatch<index_in_kernel>("index_in", "", queries.data, queries.bounds, vocab.data,
                                   vocab.bounds, queries.valid, vocab.valid, codes.unknown,
                                   codes.null, check);
}

Tensors lookup_many(at::ArrayRef<Strings> queries, at::ArrayRef<Strings> vocabs, TensorList indexes,
                    Codes codes, bool check) {
  const bool views = any_view(queries, vocabs);
  const Transposed ours(queries, views);
  const Transposed theirs(vocabs, views);
  if (views) {
    return dispatch<lookup_many_view_kernel>("lookup_many", "view", ours.data, ours.bounds,
                                             ours.stops, theirs.data, theirs.bounds, theirs.stops,
                                             indexes, ours.valid, codes.unknown, codes.null, check);
  }
  return dispatch<lookup_many_kernel>("lookup_many", "", ours.data, ours.bounds, theirs.data,
                                      theirs.bounds, indexes, ours.valid, codes.unknown, codes.null,
                                      check);
}

Tensors index_in_many(at::ArrayRef<Strings> queries, at::ArrayRef<Strings> vocabs, Codes codes,
                      bool check) {
  const bool views = any_view(queries, vocabs);
  const Transposed ours(queries, views);
  const Transposed theirs(vocabs, views);
  if (views) {
    return dispatch<index_in_many_view_kernel>(
        "index_in_many", "view", ours.data, ours.bounds, ours.stops, theirs.data, theirs.bounds,
        theirs.stops, ours.valid, theirs.valid, codes.unknown, codes.null, check);
  }
  return dispatch<index_in_many_kernel>("index_in_many", "", ours.data, ours.bounds, theirs.data,
                                        theirs.bounds, ours.valid, theirs.valid, codes.unknown,
                                        codes.null, check);
}

}  // namespace torch_ops
