#include "strings/lookup.h"

#include "op/tensor_views.h"
#include "strings/column.h"

namespace torch_ops {
namespace {

Tensor empty_index(const Arguments& args, const SymInt& rows) {
  return args.empty({IndexLayout::kVersion, IndexLayout::words(rows)}, at::kLong);
}

Tensor make_index(const Arguments& args, const Launcher& run, const StringsView& vocab,
                  const Seed& seed) {
  require_table_fits(args, vocab.count);
  Tensor index = empty_index(args, vocab.count);
  const Table table = IndexLayout::table(data_of(index), vocab);
  run.for_each(vocab.count + 1, ClearTable{table.buckets, IndexLayout::seed(data_of(index)), seed});
  for_each_string(run, InsertKeys{table, seed});
  return index;
}

bool is_current(const Tensor& index) { return index.sym_size(0) == IndexLayout::kVersion; }

void check_index(const Arguments& args, Name name, const Tensor& index, const SymInt& rows) {
  args.rank(name, index, 2);
  args.dtype(name, index, at::kLong);
  args.require(index.sym_size(0).sym_ne(IndexLayout::kVersion) |
                   index.sym_size(1).sym_eq(IndexLayout::words(rows)),
               name, " must come from build_index on this vocabulary of ", rows,
               " strings, but has shape ", index.sym_sizes());
}

// The index as kernels read it; undefined if there is none, or it has another format.
Tensor usable(const Tensor& index) {
  if (!index.defined() || !is_current(index)) {
    return {};
  }
  const bool aligned = reinterpret_cast<uintptr_t>(index.const_data_ptr()) % alignof(Record) == 0;
  return aligned && index.is_contiguous() ? index : index.clone(at::MemoryFormat::Contiguous);
}

void* address_of(const Tensor& index) {
  return index.defined() ? const_cast<void*>(index.const_data_ptr()) : nullptr;
}

}  // namespace

Tensor run_build_index(Strings vocab, int64_t seed, bool check) {
  const Arguments args("build_index", "vocab_data", vocab.data);
  const Column column(args, std::move(vocab), Role::kVocab);
  if (args.is_meta()) {
    return empty_index(args, column.rows());
  }
  const Launcher run(args);
  Readback readback(args, run, check);
  column.check_bounds(readback);
  readback.wait();
  return make_index(args, run, column.view(), Seed::expand(seed));
}

std::vector<Tensor> run_lookups(const char* op, at::ArrayRef<LookupRequest> requests, bool listed,
                                Codes codes, bool check) {
  const Arguments args(op, {"data", listed ? 0 : -1}, requests[0].queries.data);
  struct Checked {
    Column queries;
    Column vocab;
    Tensor index;
  };
  c10::SmallVector<Checked, 4> columns;
  std::vector<Tensor> results;
  results.reserve(requests.size());
  for (const LookupRequest& request : requests) {
    const int64_t entry = listed ? std::ssize(results) : -1;
    columns.push_back({Column(args, request.queries, Role::kQueries, entry),
                       Column(args, request.vocab, Role::kVocab, entry), request.index});
    if (request.index.defined()) {
      check_index(args, {"index", entry}, request.index, columns.back().vocab.rows());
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
      continue;
    }
    const Tensor index = columns[i].index.defined()
                             ? columns[i].index
                             : make_index(args, run, lookup.vocab, private_seed());
    for_each_string(
        run,
        FindKeys{lookup.queries, IndexLayout::table(address_of(index), lookup.vocab),
                 IndexLayout::seed(address_of(index)), lookup.codes, codes.unknown, codes.null});
  }
#ifdef TORCH_OPS_WITH_CUDA
  cuda::lookup_small({small.data(), small.size()}, private_seed(), codes.unknown, codes.null);
#endif
  return results;
}

}  // namespace torch_ops
