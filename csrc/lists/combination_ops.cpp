// Operators that enumerate tuples of items within lists.
#include "lists/combination_rules.h"
#include "lists/cpu/enumerate_tuples.h"
#include "op/expansion.h"
#include "op/operator.h"
#include "torch_ops/lists.h"

namespace torch_ops {
namespace {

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

Expansion run_combinations(const Tensor& offsets, int64_t n, const Capacity& capacity, bool check) {
  const Arguments args("argcombinations", "offsets", offsets);
  args.require(n >= 1, "n must be at least 1, but is ", n);
  Expansion out(args, args.offsets("offsets", offsets), capacity, {at::kLong, {n}});
  if (!args.is_meta()) {
    const Launcher run(args);
    const Lists lists = lists_view(offsets);
    Readback readback(args, run, check);
    readback.check_offsets("offsets", lists);
    fill_tuples(out, run, readback, CombinationCounts{lists, n}, Combinations{lists, n});
  }
  return out;
}

TensorPair combinations_kernel(const Tensor& offsets, int64_t n, bool check) {
  return run_combinations(offsets, n, {}, check).exact();
}

TensorTriple combinations_bounded_kernel(const Tensor& offsets, int64_t n, SymInt capacity,
                                         bool check) {
  return run_combinations(offsets, n, capacity, check).bounded();
}

Expansion run_cartesian(at::TensorList offsets, const Capacity& capacity, bool check) {
  TORCH_CHECK(!offsets.empty() && offsets.size() <= Factors::kMax,
              "torch_ops::argcartesian: offsets must have 1 to ", Factors::kMax,
              " entries, but has ", offsets.size());
  const Arguments args("argcartesian", {"offsets", 0}, offsets[0]);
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
    fill_tuples(out, run, readback, ProductCounts{factors}, Products{factors});
  }
  return out;
}

TensorPair cartesian_kernel(at::TensorList offsets, bool check) {
  return run_cartesian(offsets, {}, check).exact();
}

TensorTriple cartesian_bounded_kernel(at::TensorList offsets, SymInt capacity, bool check) {
  return run_cartesian(offsets, capacity, check).bounded();
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string exact = ", *, bool check=True) -> (Tensor positions, Tensor offsets)";
  const std::string bounded =
      ", SymInt capacity, *, bool check=True) -> (Tensor positions, Tensor offsets, Tensor needed)";
  define<combinations_kernel>(library, "argcombinations(Tensor offsets, int n" + exact,
                              Size::kFromData);
  define<combinations_bounded_kernel>(library,
                                      "argcombinations.capacity(Tensor offsets, int n" + bounded);
  define<cartesian_kernel>(library, "argcartesian(Tensor[] offsets" + exact, Size::kFromData);
  define<cartesian_bounded_kernel>(library, "argcartesian.capacity(Tensor[] offsets" + bounded);
}

TensorPair argcombinations(const Tensor& offsets, int64_t n, bool check) {
  return dispatch<combinations_kernel>("argcombinations", "", offsets, n, check);
}

TensorTriple argcombinations_bounded(const Tensor& offsets, int64_t n, SymInt capacity,
                                     bool check) {
  return dispatch<combinations_bounded_kernel>("argcombinations", "capacity", offsets, n, capacity,
                                               check);
}

TensorPair argcartesian(at::TensorList offsets, bool check) {
  return dispatch<cartesian_kernel>("argcartesian", "", offsets, check);
}

TensorTriple argcartesian_bounded(at::TensorList offsets, SymInt capacity, bool check) {
  return dispatch<cartesian_bounded_kernel>("argcartesian", "capacity", offsets, capacity, check);
}

}  // namespace torch_ops
