// Operators that enumerate tuples of items within lists.
#include "lists/combination_rules.h"
#include "lists/cpu/enumerate_tuples.h"
#include "op/expansion.h"
#include "op/operator.h"
#include "torch_ops/lists.h"

namespace torch_ops {
namespace {

// What a result holds for each member of a tuple.
enum class Members : uint8_t { kPositions, kIndex, kNothing };

struct TupleNames {
  const char* combinations;
  const char* cartesian;
  const char* result;
};

constexpr TupleNames names_of(Members members) {
  switch (members) {
    case Members::kPositions:
      return {"argcombinations", "argcartesian", "positions"};
    case Members::kIndex:
      return {"combination_index", "cartesian_index", "index"};
    case Members::kNothing:
      break;
  }
  return {"count_combinations", "count_cartesian", "tuples"};
}

ItemShape shape_of(Members members, int64_t count) {
  return {at::kLong, {members == Members::kNothing ? 0 : count}};
}

template <class Counts, class Tuples>
void fill_tuples(Expansion& out, const Launcher& run, Readback& readback, const Counts& counts,
                 const Tuples& tuples) {
  constexpr int64_t kSpare = -1;
  if (run.is_cuda()) {
    return out.fill(run, readback, counts, tuples, kSpare);
  }
  run.scan(out.offsets.size(0) - 1, counts, out.scan_output(readback));
  out.allocate(readback);
  if (out.items.size(1) > 0) {
    cpu::enumerate_tuples(lists_view(out.offsets), tuples,
                          {data_of(out.items), out.items.size(0), out.items.size(1), kSpare});
  }
}

Expansion run_combinations(const Tensor& offsets, int64_t n, const Capacity& capacity,
                           Members members, bool check) {
  const Arguments args(names_of(members).combinations, "offsets", offsets);
  args.require(n >= 1, "n must be at least 1, but is ", n);
  Expansion out(args, args.offsets("offsets", offsets), capacity, shape_of(members, n));
  if (!args.is_meta()) {
    const Launcher run(args);
    const Lists lists = lists_view(offsets);
    Readback readback(args, run, check);
    readback.check_offsets("offsets", lists);
    fill_tuples(out, run, readback, CombinationCounts{lists, n},
                Combinations{lists, n, members == Members::kIndex});
  }
  return out;
}

template <Members kMembers>
TensorPair combinations_kernel(const Tensor& offsets, int64_t n, bool check) {
  return run_combinations(offsets, n, {}, kMembers, check).exact();
}

template <Members kMembers>
TensorTriple combinations_bounded_kernel(const Tensor& offsets, int64_t n, SymInt capacity,
                                         bool check) {
  return run_combinations(offsets, n, capacity, kMembers, check).bounded();
}

Expansion run_cartesian(at::TensorList offsets, const Capacity& capacity, Members members,
                        bool check) {
  TORCH_CHECK(!offsets.empty() && offsets.size() <= Factors::kMax,
              "torch_ops::", names_of(members).cartesian, ": offsets must have 1 to ",
              Factors::kMax, " entries, but has ", offsets.size());
  const Arguments args(names_of(members).cartesian, {"offsets", 0}, offsets[0]);
  const auto count = static_cast<int>(offsets.size());
  SymInt lists;
  for (int i = 0; i < count; ++i) {
    lists = args.same_lists({"offsets", 0}, offsets[0], {"offsets", i}, offsets[i]);
  }
  Expansion out(args, lists, capacity, shape_of(members, count));
  if (!args.is_meta()) {
    const Launcher run(args);
    Readback readback(args, run, check, count);
    Factors factors{{}, count};
    for (int i = 0; i < count; ++i) {
      factors.lists[i] = lists_view(offsets[i]);
      readback.check_offsets({"offsets", i}, factors.lists[i]);
    }
    fill_tuples(out, run, readback, ProductCounts{factors},
                Products{factors, members == Members::kIndex});
  }
  return out;
}

template <Members kMembers>
TensorPair cartesian_kernel(at::TensorList offsets, bool check) {
  return run_cartesian(offsets, {}, kMembers, check).exact();
}

template <Members kMembers>
TensorTriple cartesian_bounded_kernel(at::TensorList offsets, SymInt capacity, bool check) {
  return run_cartesian(offsets, capacity, kMembers, check).bounded();
}

template <Members kMembers>
void define_tuples(torch::Library& library) {
  constexpr TupleNames kNames = names_of(kMembers);
  const std::string results = std::string(", *, bool check=True) -> (Tensor ") + kNames.result;
  const std::string exact = results + ", Tensor offsets)";
  const std::string bounded = ", SymInt capacity" + results + ", Tensor offsets, Tensor needed)";
  const std::string combinations = kNames.combinations;
  const std::string cartesian = kNames.cartesian;
  define<combinations_kernel<kMembers>>(library, combinations + "(Tensor offsets, int n" + exact,
                                        Size::kFromData);
  define<combinations_bounded_kernel<kMembers>>(
      library, combinations + ".capacity(Tensor offsets, int n" + bounded);
  define<cartesian_kernel<kMembers>>(library, cartesian + "(Tensor[] offsets" + exact,
                                     Size::kFromData);
  define<cartesian_bounded_kernel<kMembers>>(library,
                                             cartesian + ".capacity(Tensor[] offsets" + bounded);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  define_tuples<Members::kPositions>(library);
  define_tuples<Members::kIndex>(library);
  define_tuples<Members::kNothing>(library);
}

TensorPair argcombinations(const Tensor& offsets, int64_t n, bool check) {
  return dispatch<combinations_kernel<Members::kPositions>>("argcombinations", "", offsets, n,
                                                            check);
}

TensorTriple argcombinations_bounded(const Tensor& offsets, int64_t n, SymInt capacity,
                                     bool check) {
  return dispatch<combinations_bounded_kernel<Members::kPositions>>("argcombinations", "capacity",
                                                                    offsets, n, capacity, check);
}

TensorPair argcartesian(at::TensorList offsets, bool check) {
  return dispatch<cartesian_kernel<Members::kPositions>>("argcartesian", "", offsets, check);
}

TensorTriple argcartesian_bounded(at::TensorList offsets, SymInt capacity, bool check) {
  return dispatch<cartesian_bounded_kernel<Members::kPositions>>("argcartesian", "capacity",
                                                                 offsets, capacity, check);
}

TensorPair combination_index(const Tensor& offsets, int64_t n, bool check) {
  return dispatch<combinations_kernel<Members::kIndex>>("combination_index", "", offsets, n, check);
}

TensorTriple combination_index_bounded(const Tensor& offsets, int64_t n, SymInt capacity,
                                       bool check) {
  return dispatch<combinations_bounded_kernel<Members::kIndex>>("combination_index", "capacity",
                                                                offsets, n, capacity, check);
}

TensorPair cartesian_index(at::TensorList offsets, bool check) {
  return dispatch<cartesian_kernel<Members::kIndex>>("cartesian_index", "", offsets, check);
}

TensorTriple cartesian_index_bounded(at::TensorList offsets, SymInt capacity, bool check) {
  return dispatch<cartesian_bounded_kernel<Members::kIndex>>("cartesian_index", "capacity", offsets,
                                                             capacity, check);
}

TensorPair count_combinations(const Tensor& offsets, int64_t n, bool check) {
  return dispatch<combinations_kernel<Members::kNothing>>("count_combinations", "", offsets, n,
                                                          check);
}

TensorTriple count_combinations_bounded(const Tensor& offsets, int64_t n, SymInt capacity,
                                        bool check) {
  return dispatch<combinations_bounded_kernel<Members::kNothing>>("count_combinations", "capacity",
                                                                  offsets, n, capacity, check);
}

TensorPair count_cartesian(at::TensorList offsets, bool check) {
  return dispatch<cartesian_kernel<Members::kNothing>>("count_cartesian", "", offsets, check);
}

TensorTriple count_cartesian_bounded(at::TensorList offsets, SymInt capacity, bool check) {
  return dispatch<cartesian_bounded_kernel<Members::kNothing>>("count_cartesian", "capacity",
                                                               offsets, capacity, check);
}

}  // namespace torch_ops
