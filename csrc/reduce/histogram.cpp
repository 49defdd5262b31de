// Counts, or summed weights, by bin; and the edges of equal bins.
#include <ATen/ops/stack.h>

#include "op/autograd.h"
#include "op/launcher.h"
#include "op/operator.h"
#include "op/tensor_views.h"
#include "reduce/cpu/fill_bins.h"
#include "reduce/equal_edges.h"
#include "reduce/reduction_call.h"
#include "torch_ops/lists.h"
#include "torch_ops/reduce.h"

namespace torch_ops {
namespace {

// With more bins than these, or than cuda::kMostBins, too few parts could have their own, and items
// are sorted by bin.
constexpr int64_t kMostBinsOnCpu = int64_t{1} << 20;

constexpr int64_t kFewestItemsOfPart = int64_t{1} << 13;
constexpr int64_t kMostParts = int64_t{1} << 12;
constexpr int64_t kMostTotals = int64_t{1} << 22;  // of all the parts together

// Whether float64 may be too coarse for the tensor's numbers. With two dimensions, each number is
// the sum of a row.
bool needs_exact(const Tensor& numbers) {
  return numbers.dim() == 2 || numbers.scalar_type() == at::kLong ||
         numbers.scalar_type() == at::kUInt64;
}

// A tensor's numbers, for as long as this lives.
class ExactNumbers {
 public:
  explicit ExactNumbers(const Tensor& numbers)
      : stored_((needs_exact(numbers) ? numbers : numbers.to(at::kDouble)).contiguous()) {}

  ExactView view() const {
    using enum ExactView::Kind;
    const at::ScalarType dtype = stored_.scalar_type();
    return {stored_.const_data_ptr(), stored_.dim() == 2     ? kSumsOfTwo
                                      : dtype == at::kLong   ? kInt64
                                      : dtype == at::kUInt64 ? kUInt64
                                                             : kFloat64};
  }

 private:
  Tensor stored_;
};

Tensor exact_edges(const Launcher& run, const Tensor& edges) {
  Tensor exact = edges.new_empty({edges.size(0), 2}, at::kDouble);
  run.for_each(edges.size(0), CopyExact{ExactNumbers(edges).view(), data_of<Exact>(exact)});
  return exact;
}

Tensor bins_of(const Launcher& run, const Lists& lists, const ReductionCall& call,
               const Tensor& edges) {
  const Tensor bounds = exact_edges(run, edges);
  Tensor bins = edges.new_empty({lists.items}, at::kLong);
  run.for_each(lists.items, FindBins{lists, ExactNumbers(call.values).view(),
                                     mask_view(call.item_valid), data_of<Exact>(bounds),
                                     static_cast<int>(edges.size(0) - 1), data_of(bins)});
  return bins;
}

Tensor float64_edges(const Launcher& run, const Tensor& edges, bool inwards) {
  if (!needs_exact(edges)) {
    return edges.to(at::kDouble).contiguous();
  }
  Tensor rounded = edges.new_empty({edges.size(0)}, at::kDouble);
  run.for_each(edges.size(0), RoundEdges{ExactNumbers(edges).view(), edges.size(0) - 1, inwards,
                                         data_of<double>(rounded)});
  return rounded;
}

Tensor totals_by_sorting(const Tensor& index, int64_t bins, const OptionalTensor& weights) {
  const auto [order, groups] = group_index(index, bins);
  if (!weights.has_value()) {
    return groups.diff();
  }
  return sum(std::get<0>(take(*weights, order, false)).to(at::kDouble), groups, {}, false, false);
}

// The narrower of float32 and float64 that holds the tensor's numbers.
at::ScalarType float_dtype(const Tensor& tensor) {
  const bool is_narrow = tensor.is_floating_point() && tensor.scalar_type() != at::kDouble;
  return is_narrow ? at::kFloat : at::kDouble;
}

Tensor as_floats(const Tensor& tensor) { return tensor.to(float_dtype(tensor)).contiguous(); }

template <class Body>
void visit_float_data(const Tensor& tensor, Body&& body) {
  if (tensor.defined() && tensor.scalar_type() == at::kDouble) {
    body(static_cast<const double*>(tensor.const_data_ptr()));
  } else {
    body(static_cast<const float*>(tensor.defined() ? tensor.const_data_ptr() : nullptr));
  }
}

template <class Body>
void visit_binned_data(const Tensor& values, const Body& body) {
  if (values.scalar_type() == at::kLong) {
    body(values.const_data_ptr<int64_t>());
  } else if (values.scalar_type() == at::kUInt64) {
    body(values.const_data_ptr<uint64_t>());
  } else {
    visit_float_data(values, body);
  }
}

// The parts follow from the sizes alone, and not from the number of threads.
Tensor totals_by_parts(const Launcher& run, const Lists& lists, const ReductionCall& call,
                       const Tensor& edges, const OptionalTensor& weights) {
  const bool is_exact = needs_exact(call.values);
  const Tensor values = is_exact ? call.values.contiguous() : as_floats(call.values);
  const Tensor factors = weights.has_value() ? as_floats(*weights) : Tensor();
  const Tensor bounds = is_exact ? exact_edges(run, edges) : float64_edges(run, edges, true);
  const int64_t bins = bounds.size(0) - 1;
  const int64_t parts = clamp<int64_t>(lists.items / greater(kFewestItemsOfPart, bins), 1,
                                       lesser(kMostParts, kMostTotals / bins));
  const Tensor totals = bounds.new_empty({parts, bins});
  visit_binned_data(values, [&]<class Value>(const Value* value_data) {
    visit_float_data(factors, [&]<class Weight>(const Weight* weight_data) {
      using Edge = typename Binning<Value, Weight>::Edge;
      const Binning<Value, Weight> binning{lists,
                                           value_data,
                                           weight_data,
                                           mask_view(call.item_valid),
                                           static_cast<const Edge*>(bounds.const_data_ptr()),
                                           static_cast<int>(bins),
                                           parts,
                                           data_of<double>(totals)};
      TORCH_OPS_ON_DEVICE(run, fill_bins(binning));
    });
  });
  return sum(totals, {}, {}, false, false);
}

void require_real(const Arguments& args, const char* name, const Tensor& tensor) {
  args.rank(name, tensor, 1);
  args.require(!tensor.is_complex() && dtype_of(tensor.scalar_type()).has_value(), name,
               " must be real numbers, but is ", dtype_name(tensor.scalar_type()));
}

// Edges or ends. Returns how many there are.
SymInt require_numbers(const Arguments& args, const char* name, const Tensor& tensor) {
  args.same_device(name, tensor);
  if (tensor.dim() == 2 && tensor.scalar_type() == at::kDouble) {
    args.require(tensor.sym_size(1).sym_eq(2), name,
                 " must be 1-D or have 2 columns to add, but has ", tensor.sym_size(1));
  } else {
    require_real(args, name, tensor);
  }
  return tensor.sym_size(0);
}

Arguments binning_arguments(const char* op, const ReductionCall& call, const Tensor& edges) {
  const Arguments args = call.arguments(op);
  require_real(args, "values", call.values);
  const SymInt count = require_numbers(args, "edges", edges);
  args.require(count.sym_ge(2), "edges must have at least 2 entries, but has ", count);
  args.require(args.is_meta() || edges.size(0) <= INT32_MAX,
               "edges must have fewer than 2^31 entries, but has ", count);
  return args;
}

Tensor bin_index_kernel(const Tensor& values, const OptionalTensor& offsets, const Tensor& edges,
                        const OptionalTensor& item_valid, bool check) {
  const ReductionCall call{values, offsets, item_valid, check};
  const Arguments args = binning_arguments("bin_index", call, edges);
  if (args.is_meta()) {
    return args.empty(values.sym_sizes(), at::kLong);
  }
  const Launcher run(args);
  return bins_of(run, call.checked_lists(args, run), call, edges);
}

Tensor histogram_kernel(const Tensor& values, const OptionalTensor& offsets, const Tensor& edges,
                        const OptionalTensor& item_valid, const OptionalTensor& weights,
                        bool check) {
  const ReductionCall call{values, offsets, item_valid, check};
  const Arguments args = binning_arguments("histogram", call, edges);
  at::ScalarType dtype = at::kLong;
  if (weights.has_value()) {
    args.same_device("weights", *weights);
    require_real(args, "weights", *weights);
    args.length("weights", *weights, values.sym_size(0), "item");
    dtype = weights->is_floating_point() ? weights->scalar_type() : at::kDouble;
  }
  if (args.is_meta()) {
    return args.empty({edges.sym_size(0) - 1}, dtype);
  }
  const Launcher run(args);
  const Lists lists = call.checked_lists(args, run);
  const int64_t bins = edges.size(0) - 1;
  if (bins > (run.is_cuda() ? cuda::kMostBins : kMostBinsOnCpu)) {
    return totals_by_sorting(bins_of(run, lists, call, edges), bins, weights).to(dtype);
  }
  return totals_by_parts(run, lists, call, edges, weights).to(dtype);
}

// In the dtype that the reducer reads the values as.
Tensor finite_ends(const Arguments& args, const Launcher& run, const Lists& lists,
                   const ReductionCall& call) {
  const Tensor matrix = as_matrix(call.values);
  Tensor ends = args.empty({2}, float_dtype(matrix));
  Lists all_items{lists.offsets, 1, lists.items};
  all_items.offsets.step *= lists.count;  // from the first offset straight to the last
  run.segmented_reduce<reducers::FiniteEnds>(
      {all_items, values_view(matrix), mask_view(call.item_valid), false},
      {ends.mutable_data_ptr()});
  return ends;
}

// The least and the greatest visible item. With none, they are in the wrong order.
Tensor integer_ends(const ReductionCall& call) {
  OptionalTensor all_items;
  if (call.offsets.has_value()) {
    all_items = at::stack({call.offsets->select(0, 0), call.offsets->select(0, -1)});
  }
  return at::stack({std::get<0>(min(call.values, all_items, call.item_valid, {}, false, false)),
                    std::get<0>(max(call.values, all_items, call.item_valid, {}, false, false))})
      .view({2});
}

Tensor integer_edges(const Arguments& args, const Launcher& run, const ReductionCall& call,
                     const SymInt& bins, const OptionalTensor& ends) {
  const ExactNumbers range(ends.has_value() ? *ends : integer_ends(call));
  Tensor edges = args.empty({bins + 1, 2}, at::kDouble);
  run.for_each(edges.size(0), ExactEqualEdges{range.view(), !ends.has_value(), edges.size(0) - 1,
                                              data_of<Exact>(edges)});
  return edges;
}

Arguments edges_arguments(const ReductionCall& call, const SymInt& bins,
                          const OptionalTensor& ends) {
  const Arguments args = call.arguments("equal_edges");
  require_real(args, "values", call.values);
  args.require(bins.sym_ge(1), "bins must be at least 1, but is ", bins);
  if (ends.has_value()) {
    require_numbers(args, "ends", *ends);
    args.length("ends", *ends, 2, "end");
  }
  return args;
}

Tensor exact_edges_kernel(const Tensor& values, const OptionalTensor& offsets, SymInt bins,
                          const OptionalTensor& item_valid, const OptionalTensor& ends,
                          bool check) {
  const ReductionCall call{values, offsets, item_valid, check};
  const Arguments args = edges_arguments(call, bins, ends);
  args.require(needs_exact(values), "values must be int64 or uint64 for exact edges, but is ",
               dtype_name(values.scalar_type()));
  if (args.is_meta()) {
    return args.empty({bins + 1, 2}, at::kDouble);
  }
  const Launcher run(args);
  call.checked_lists(args, run);
  return integer_edges(args, run, call, bins, ends);
}

Tensor equal_edges_kernel(const Tensor& values, const OptionalTensor& offsets, SymInt bins,
                          const OptionalTensor& item_valid, const OptionalTensor& ends,
                          bool check) {
  const ReductionCall call{values, offsets, item_valid, check};
  const Arguments args = edges_arguments(call, bins, ends);
  const at::ScalarType dtype = values.scalar_type() == at::kFloat ? at::kFloat : at::kDouble;
  if (args.is_meta()) {
    return args.empty({bins + 1}, dtype);
  }
  const Launcher run(args);
  const Lists lists = call.checked_lists(args, run);
  if (needs_exact(values)) {
    return float64_edges(run, integer_edges(args, run, call, bins, ends), false);
  }
  const Tensor range = ends.has_value() ? float64_edges(run, *ends, false)
                                        : finite_ends(args, run, lists, call).to(dtype);
  const Tensor edges = args.empty({bins + 1}, range.scalar_type());
  visit_float_data(range, [&]<class T>(const T* data) {
    run.for_each(edges.size(0), EqualEdges<T>{data, edges.size(0) - 1, data_of<T>(edges)});
  });
  return edges.to(dtype);
}

Tensor histogram_backward(const Tensor& grad, const Saved& saved) {
  const Tensor index =
      bin_index(saved[0], if_defined(saved[1]), saved[2], if_defined(saved[3]), false);
  return std::get<0>(take(grad, index, false));
}
const Formula kHistogramGradient("histogram", histogram_backward);

// As a function of the values and the edges, the result is constant almost everywhere.
Tensor histogram_autograd(const Tensor& values, const OptionalTensor& offsets, const Tensor& edges,
                          const OptionalTensor& item_valid, const OptionalTensor& weights,
                          bool check) {
  Tensor out =
      below_autograd([&] { return histogram(values, offsets, edges, item_valid, weights, check); });
  if (!weights.has_value() || !needs_gradient(*weights)) {
    return out;
  }
  return attach_gradient(
      kHistogramGradient, *weights, out,
      {{values.detach(), or_undefined(offsets), edges.detach(), or_undefined(item_valid)}});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  define<histogram_kernel, histogram_autograd>(
      library,
      "histogram(Tensor values, Tensor? offsets, Tensor edges, Tensor? item_valid=None, "
      "Tensor? weights=None, *, bool check=True) -> Tensor");
  define<bin_index_kernel>(
      library,
      "bin_index(Tensor values, Tensor? offsets, Tensor edges, Tensor? item_valid=None, *, "
      "bool check=True) -> Tensor");
  const std::string of_edges =
      "(Tensor values, Tensor? offsets, SymInt bins, Tensor? item_valid=None, "
      "Tensor? ends=None, *, bool check=True) -> Tensor";
  define<equal_edges_kernel>(library, "equal_edges" + of_edges);
  define<exact_edges_kernel>(library, "equal_edges.exact" + of_edges);
}

Tensor histogram(const Tensor& values, const OptionalTensor& offsets, const Tensor& edges,
                 const OptionalTensor& item_valid, const OptionalTensor& weights, bool check) {
  return dispatch<histogram_kernel>("histogram", "", values, offsets, edges, item_valid, weights,
                                    check);
}

Tensor bin_index(const Tensor& values, const OptionalTensor& offsets, const Tensor& edges,
                 const OptionalTensor& item_valid, bool check) {
  return dispatch<bin_index_kernel>("bin_index", "", values, offsets, edges, item_valid, check);
}

Tensor exact_equal_edges(const Tensor& values, const OptionalTensor& offsets, SymInt bins,
                         const OptionalTensor& item_valid, const OptionalTensor& ends, bool check) {
  return dispatch<exact_edges_kernel>("equal_edges", "exact", values, offsets, bins, item_valid,
                                      ends, check);
}

Tensor equal_edges(const Tensor& values, const OptionalTensor& offsets, SymInt bins,
                   const OptionalTensor& item_valid, const OptionalTensor& ends, bool check) {
  return dispatch<equal_edges_kernel>("equal_edges", "", values, offsets, bins, item_valid, ends,
                                      check);
}

}  // namespace torch_ops
