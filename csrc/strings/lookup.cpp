#include "strings/lookup.h"

#include "op/tensor_views.h"
#include "strings/column.h"

namespace torch_ops {
namespace {

template <class AnyTable>
Tensor empty_index(const Arguments& args, const SymInt& rows) {
  return args.empty({IndexLayout::kVersion, IndexLayout::words<AnyTable>(rows)}, at::kLong);
}

template <class AnyTable>
Tensor make_index(const Arguments& args, const Launcher& run, const typename AnyTable::Keys& vocab,
                  const Seed& seed) {
  require_table_fits(args, vocab.count);
  Tensor index = empty_index<AnyTable>(args, vocab.count);
  const AnyTable table = IndexLayout::table(data_of(index), vocab);
  run.for_each(vocab.count + 1, ClearTable{table.buckets, IndexLayout::seed(data_of(index)), seed});
  for_each_key(run, InsertInto<AnyTable>{table, seed});
  return index;
}

bool is_current(const Tensor& index) { return index.sym_size(0) == IndexLayout::kVersion; }

template <class AnyTable>
void check_index(const Arguments& args, Name name, const Tensor& index, const SymInt& rows) {
  constexpr bool kOfStrings = std::is_same_v<AnyTable, Table>;
  args.rank(name, index, 2);
  args.dtype(name, index, at::kLong);
  args.require(index.sym_size(0).sym_ne(IndexLayout::kVersion) |
                   index.sym_size(1).sym_eq(IndexLayout::words<AnyTable>(rows)),
               name, " must come from ", kOfStrings ? "build_index" : "build_integer_index",
               " on this vocabulary of ", rows, kOfStrings ? " strings" : " integers",
               ", but has shape ", index.sym_sizes());
}

// The index as kernels read it; undefined if there is none, or it has another format.
Tensor usable(const Tensor& index) {
  if (!index.defined() || !is_current(index)) {
    return {};
  }
  const bool aligned = reinterpret_cast<uintptr_t>(index.const_data_ptr()) % alignof(Seed) == 0;
  return aligned && index.is_contiguous() ? index : index.clone(at::MemoryFormat::Contiguous);
}

void* address_of(const Tensor& index) {
  return index.defined() ? const_cast<void*>(index.const_data_ptr()) : nullptr;
}

// Builds an index for the call if the one that came is not `usable`.
template <class AnyTable, class Keys = typename AnyTable::Keys>
void find_all(const Arguments& args, const Launcher& run, const Keys& queries, const Keys& vocab,
              const Tensor& usable_index, int64_t* out, Codes codes) {
  const Tensor index = usable_index.defined()
                           ? usable_index
                           : make_index<AnyTable>(args, run, vocab, private_seed());
  for_each_key(
      run, FindIn<AnyTable>{queries, IndexLayout::table(address_of(index), vocab),
                            IndexLayout::seed(address_of(index)), out, codes.unknown, codes.null});
}

IntegerColumn integer_vocab(const Arguments& args, const Integers& vocab) {
  args.rank("vocab", vocab.values, 1);
  return {args, "vocab", vocab.values, "vocab_valid", vocab.valid};
}

}  // namespace

Tensor run_build_index(Strings vocab, int64_t seed, bool check) {
  const Arguments args("build_index", "vocab_data", vocab.data);
  const StringColumn column(args, std::move(vocab), Role::kVocab);
  if (args.is_meta()) {
    return empty_index<Table>(args, column.rows());
  }
  const Launcher run(args);
  Readback readback(args, run, check);
  column.check_bounds(readback);
  readback.wait();
  return make_index<Table>(args, run, column.view(), Seed::expand(seed));
}

std::vector<Tensor> run_lookups(const char* op, at::ArrayRef<LookupRequest> requests, bool listed,
                                Codes codes, bool check) {
  const Arguments args(op, {"data", listed ? 0 : -1}, requests[0].queries.data);
  struct Checked {
    StringColumn queries;
    StringColumn vocab;
    Tensor index;
  };
  c10::SmallVector<Checked, 4> columns;
  std::vector<Tensor> results;
  results.reserve(requests.size());
  for (const LookupRequest& request : requests) {
    const int64_t entry = listed ? std::ssize(results) : -1;
    columns.push_back({StringColumn(args, request.queries, Role::kQueries, entry),
                       StringColumn(args, request.vocab, Role::kVocab, entry), request.index});
    if (request.index.defined()) {
      check_index<Table>(args, {"index", entry}, request.index, columns.back().vocab.rows());
    }
    results.push_back(args.empty({columns.back().queries.rows()}, at::kLong));
  }
  if (args.is_meta()) {
    return results;
  }

  const Launcher run(args);
  Readback readback(args, run, check, 2 * std::ssize(columns));
  for (const Checked& column : columns) {
    column.queries.check_bounds(readback);
    column.vocab.check_bounds(readback);
  }
  readback.wait();

  c10::SmallVector<SmallLookup, 4> small;
  for (size_t i = 0; i < columns.size(); ++i) {
    columns[i].index = usable(columns[i].index);
    const SmallLookup lookup{columns[i].queries.view(), columns[i].vocab.view(),
                             address_of(columns[i].index), data_of(results[i])};
    require_table_fits(args, lookup.vocab.count);
    if (run.is_cuda() && lookup.qualifies()) {
      small.push_back(lookup);
    } else {
      find_all<Table>(args, run, lookup.queries, lookup.vocab, columns[i].index, lookup.codes,
                      codes);
    }
  }
#ifdef TORCH_OPS_WITH_CUDA
  cuda::lookup_small({small.data(), small.size()}, private_seed(), codes.unknown, codes.null);
#endif
  return results;
}

Tensor run_build_integer_index(const Integers& vocab, int64_t seed) {
  const Arguments args("build_integer_index", "vocab", vocab.values);
  const IntegerColumn column = integer_vocab(args, vocab);
  if (args.is_meta()) {
    return empty_index<IntegerTable>(args, column.rows());
  }
  return make_index<IntegerTable>(args, Launcher(args), column.view(), Seed::expand(seed));
}

Tensor run_integer_lookup(const char* op, const Integers& queries, const Integers& vocab,
                          const Tensor& index, Codes codes) {
  const Arguments args(op, "values", queries.values);
  const IntegerColumn ours(args, "values", queries.values, "valid", queries.valid);
  const IntegerColumn theirs = integer_vocab(args, vocab);
  if (index.defined()) {
    check_index<IntegerTable>(args, "index", index, theirs.rows());
  }
  Tensor out = args.empty(queries.values.sym_sizes(), at::kLong);
  if (!args.is_meta()) {
    require_table_fits(args, theirs.view().count);
    find_all<IntegerTable>(args, Launcher(args), ours.view(), theirs.view(), usable(index),
                           data_of(out), codes);
  }
  return out;
}

}  // namespace torch_ops
