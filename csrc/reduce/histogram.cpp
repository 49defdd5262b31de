// Counts, or summed weights, by bin; and the edges of equal bins.
#include <ATen/TensorOperators.h>
#include <ATen/ops/searchsorted.h>
#include <ATen/ops/where.h>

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

// Each item's bin, or -1. It is made of operators, so that a gradient can trace it.
Tensor bin_index(const Tensor& values, const OptionalTensor& offsets, const Tensor& edges,
                 const OptionalTensor& item_valid) {
  const Tensor wide = values.to(at::kDouble).contiguous();
  const Tensor bounds = edges.to(at::kDouble).contiguous();
  Tensor inside = (wide >= bounds.select(0, 0)) & (wide <= bounds.select(0, -1));
  if (offsets.has_value()) {
    const Tensor every_list = inside.new_ones_symint({offsets->sym_size(0) - 1});
    inside = inside & broadcast(every_list, *offsets, values.sym_size(0), {}, false);
  }
  if (item_valid.has_value()) {
    inside = inside & *item_valid;
  }
  // Among all the edges: on CUDA, Inductor cannot search a slice of ones that it computes.
  const Tensor passed = at::searchsorted(bounds, wide, false, true);
  const Tensor bins = passed.new_ones({}).mul(bounds.sym_size(0) - 1);
  return at::where(inside, passed.minimum(bins) - 1, -1);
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
void visit_float(const Tensor& tensor, Body&& body) {
  if (tensor.defined() && tensor.scalar_type() == at::kDouble) {
    body(static_cast<const double*>(tensor.const_data_ptr()));
  } else {
    body(static_cast<const float*>(tensor.defined() ? tensor.const_data_ptr() : nullptr));
  }
}

// The parts follow from the sizes alone, and not from the number of threads.
Tensor totals_by_parts(const Launcher& run, const Lists& lists, const ReductionCall& call,
                       const Tensor& edges, const OptionalTensor& weights) {
  const Tensor values = as_floats(call.values);
  const Tensor factors = weights.has_value() ? as_floats(*weights) : Tensor();
  const Tensor bounds = edges.to(at::kDouble).contiguous();
  const int64_t bins = bounds.size(0) - 1;
  const int64_t parts = clamp<int64_t>(lists.items / greater(kFewestItemsOfPart, bins), 1,
                                       lesser(kMostParts, kMostTotals / bins));
  const Tensor totals = bounds.new_empty({parts, bins});
  visit_float(values, [&]<class Value>(const Value* value_data) {
    visit_float(factors, [&]<class Weight>(const Weight* weight_data) {
      const Binning<Value, Weight> binning{lists,
                                           value_data,
                                           weight_data,
                                           mask_view(call.item_valid),
                                           static_cast<const double*>(bounds.const_data_ptr()),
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

Tensor histogram_kernel(const Tensor& values, const OptionalTensor& offsets, const Tensor& edges,
                        const OptionalTensor& item_valid, const OptionalTensor& weights,
                        bool check) {
  const ReductionCall call{values, offsets, item_valid, check};
  const Arguments args = call.arguments("histogram");
  require_real(args, "values", values);
  args.same_device("edges", edges);
  require_real(args, "edges", edges);
  args.require(edges.sym_size(0).sym_ge(2), "edges must have at least 2 entries, but has ",
               edges.sym_size(0));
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
    const Tensor index = bin_index(values, offsets, edges, item_valid);
    return totals_by_sorting(index, bins, weights).to(dtype);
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

Tensor equal_edges_kernel(const Tensor& values, const OptionalTensor& offsets, SymInt bins,
                          const OptionalTensor& item_valid, const OptionalTensor& ends,
                          bool check) {
  const ReductionCall call{values, offsets, item_valid, check};
  const Arguments args = call.arguments("equal_edges");
  require_real(args, "values", values);
  args.require(bins.sym_ge(1), "bins must be at least 1, but is ", bins);
  if (ends.has_value()) {
    args.same_device("ends", *ends);
    require_real(args, "ends", *ends);
    args.length("ends", *ends, 2, "end");
  }
  const at::ScalarType dtype = values.scalar_type() == at::kFloat ? at::kFloat : at::kDouble;
  if (args.is_meta()) {
    return args.empty({bins + 1}, dtype);
  }
  const Launcher run(args);
  const Lists lists = call.checked_lists(args, run);
  const Tensor range = ends.has_value() ? ends->to(at::kDouble).contiguous()
                                        : finite_ends(args, run, lists, call).to(dtype);
  const Tensor edges = args.empty({bins + 1}, range.scalar_type());
  visit_float(range, [&]<class T>(const T* data) {
    run.for_each(edges.size(0), EqualEdges<T>{data, edges.size(0) - 1, data_of<T>(edges)});
  });
  return edges.to(dtype);
}

Tensor histogram_backward(const Tensor& grad, const Saved& saved) {
  const Tensor index = bin_index(saved[0], if_defined(saved[1]), saved[2], if_defined(saved[3]));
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
  define<equal_edges_kernel>(
      library,
      "equal_edges(Tensor values, Tensor? offsets, SymInt bins, Tensor? item_valid=None, "
      "Tensor? ends=None, *, bool check=True) -> Tensor");
}

Tensor histogram(const Tensor& values, const OptionalTensor& offsets, const Tensor& edges,
                 const OptionalTensor& item_valid, const OptionalTensor& weights, bool check) {
  return dispatch<histogram_kernel>("histogram", "", values, offsets, edges, item_valid, weights,
                                    check);
}

Tensor equal_edges(const Tensor& values, const OptionalTensor& offsets, SymInt bins,
                   const OptionalTensor& item_valid, const OptionalTensor& ends, bool check) {
  return dispatch<equal_edges_kernel>("equal_edges", "", values, offsets, bins, item_valid, ends,
                                      check);
}

}  // namespace torch_ops
