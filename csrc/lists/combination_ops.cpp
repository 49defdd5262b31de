// Operators that enumerate tuples of items within lists.
#include "lists/combination_rules.h"
#include "lists/cpu/enumerate_tuples.h"
#include "op/expansion.h"
#include "op/operator.h"
#include "torch_ops/lists.h"

namespace torch_ops {
namespace {

const char* combinations_name(bool as_index) {
  return as_index ? "combination_index" : "argcombinations";
}

const char* cartesian_name(bool as_index) { return as_index ? "cartesian_index" : "argcartesian"; }

template <class Counts, class Tuples>
void fill_tuples(Expansion& out, const Launcher& run, Readback& readback, const Counts& counts,
                 const Tuples& tuples) {
  constexpr int64_t kSpare = -1;
  if (run.is_cuda()) {
    return out.fill(run, readback, counts, tuples, kSpare);
  }
  run.scan(out.offsets.size(0) - 1, counts, out.scan_output(readback));
  out.allocate(readback);
  cpu::enumerate_tuples(lists_view(out.offsets), tuples,
                        {data_of(out.items), out.items.size(0), out.items.size(1), kSpare});
}

Expansion run_combinations(const Tensor& offsets, int64_t n, const Capacity& capacity,
                           bool as_index, bool check) {
  const Arguments args(combinations_name(as_index), "offsets", offsets);
  args.require(n >= 1, "n must be at least 1, but is ", n);
  Expansion out(args, args.offsets("offsets", offsets), capacity, {at::kLong, {n}});
  if (!args.is_meta()) {
    const Launcher run(args);
    const Lists lists = lists_view(offsets);
    Readback readback(args, run, check);
    readback.check_offsets("offsets", lists);
    fill_tuples(out, run, readback, CombinationCounts{lists, n}, Combinations{lists, n, as_index});
  }
  return out;
}

template <bool kAsIndex>
TensorPair combinations_kernel(const Tensor& offsets, int64_t n, bool check) {
  return run_combinations(offsets, n, {}, kAsIndex, check).exact();
}

template <bool kAsIndex>
TensorTriple combinations_bounded_kernel(const Tensor& offsets, int64_t n, SymInt capacity,
                                         bool check) {
  return run_combinations(offsets, n, capacity, kAsIndex, check).bounded();
}

Expansion run_cartesian(at::TensorList offsets, const Capacity& capacity, bool as_index,
                        bool check) {
  TORCH_CHECK(!offsets.empty() && offsets.size() <= Factors::kMax,
              "torch_ops::", cartesian_name(as_index), ": offsets must have 1 to ", Factors::kMax,
              " entries, but has ", offsets.size());
  const Arguments args(cartesian_name(as_index), {"offsets", 0}, offsets[0]);
  const auto count = static_cast<int>(offsets.size());
  SymInt lists;
  for (int i = 0; i < count; ++i) {
    lists = args.same_lists({"offsets", 0}, offsets[0], {"offsets", i}, offsets[i]);
  }
  Expansion out(args, lists, capacity, {at::kLong, {count}});
  if (!args.is_meta()) {
    const Launcher run(args);
    Readback readback(args, run, check, count);
    Factors factors{{}, count};
    for (int i = 0; i < count; ++i) {
      factors.lists[i] = lists_view(offsets[i]);
      readback.check_offsets({"offsets", i}, factors.lists[i]);
    }
    fill_tuples(out, run, readback, ProductCounts{factors}, Products{factors, as_index});
  }
  return out;
}

template <bool kAsIndex>
TensorPair cartesian_kernel(at::TensorList offsets, bool check) {
  return run_cartesian(offsets, {}, kAsIndex, check).exact();
}

template <bool kAsIndex>
TensorTriple cartesian_bounded_kernel(at::TensorList offsets, SymInt capacity, bool check) {
  return run_cartesian(offsets, capacity, kAsIndex, check).bounded();
}

template <bool kAsIndex>
void define_tuples(torch::Library& library) {
  const std::string results =
      std::string(", *, bool check=True) -> (Tensor ") + (kAsIndex ? "index" : "positions");
  const std::string exact = results + ", Tensor offsets)";
  const std::string bounded = ", SymInt capacity" + results + ", Tensor offsets, Tensor needed)";
  const std::string combinations = combinations_name(kAsIndex);
  const std::string cartesian = cartesian_name(kAsIndex);
  define<combinations_kernel<kAsIndex>>(library, combinations + "(Tensor offsets, int n" + exact,
                                        Size::kFromData);
  define<combinations_bounded_kernel<kAsIndex>>(
      library, combinations + ".capacity(Tensor offsets, int n" + bounded);
  define<cartesian_kernel<kAsIndex>>(library, cartesian + "(Tensor[] offsets" + exact,
                                     Size::kFromData);
  define<cartesian_bounded_kernel<kAsIndex>>(library,
                                             cartesian + ".capacity(Tensor[] offsets" + bounded);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  define_tuples<false>(library);
  define_tuples<true>(library);
}

TensorPair argcombinations(const Tensor& offsets, int64_t n, bool check) {
  return dispatch<combinations_kernel<false>>("argcombinations", "", offsets, n, check);
}

TensorTriple argcombinations_bounded(const Tensor& offsets, int64_t n, SymInt capacity,
                                     bool check) {
  return dispatch<combinations_bounded_kernel<false>>("argcombinations", "capacity", offsets, n,
                                                      capacity, check);
}

TensorPair argcartesian(at::TensorList offsets, bool check) {
  return dispatch<cartesian_kernel<false>>("argcartesian", "", offsets, check);
}

TensorTriple argcartesian_bounded(at::TensorList offsets, SymInt capacity, bool check) {
  return dispatch<cartesian_bounded_kernel<false>>("argcartesian", "capacity", offsets, capacity,
                                                   check);
}

TensorPair combination_index(const Tensor& offsets, int64_t n, bool check) {
  return dispatch<combinations_kernel<true>>("combination_index", "", offsets, n, check);
}

TensorTriple combination_index_bounded(const Tensor& offsets, int64_t n, SymInt capacity,
                                       bool check) {
  return dispatch<combinations_bounded_kernel<true>>("combination_index", "capacity", offsets, n,
                                                     capacity, check);
}

TensorPair cartesian_index(at::TensorList offsets, bool check) {
  return dispatch<cartesian_kernel<true>>("cartesian_index", "", offsets, check);
}

TensorTriple cartesian_index_bounded(at::TensorList offsets, SymInt capacity, bool check) {
  return dispatch<cartesian_bounded_kernel<true>>("cartesian_index", "capacity", offsets, capacity,
                                                  check);
}

}  // namespace torch_ops
