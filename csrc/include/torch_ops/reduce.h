// Reducers over lists: `values [M, *]` and `offsets [N + 1]` give `[N, *]`. With no offsets, all of
// `values` is one list and the result is `[*]`. Items whose `item_valid` is false are skipped.
#pragma once

#include <string_view>

#include "torch_ops/api.h"

namespace torch_ops {

TORCH_OPS_API at::Tensor sum(const at::Tensor& values, const OptionalTensor& offsets,
                             const OptionalTensor& item_valid = {}, bool skip_nan = false,
                             bool check = true);
TORCH_OPS_API at::Tensor prod(const at::Tensor& values, const OptionalTensor& offsets,
                              const OptionalTensor& item_valid = {}, bool skip_nan = false,
                              bool check = true);
TORCH_OPS_API at::Tensor mean(const at::Tensor& values, const OptionalTensor& offsets,
                              const OptionalTensor& item_valid = {}, bool skip_nan = false,
                              bool check = true);
TORCH_OPS_API at::Tensor logsumexp(const at::Tensor& values, const OptionalTensor& offsets,
                                   const OptionalTensor& item_valid = {}, bool skip_nan = false,
                                   bool check = true);
TORCH_OPS_API at::Tensor count(const at::Tensor& values, const OptionalTensor& offsets,
                               const OptionalTensor& item_valid = {}, bool skip_nan = false,
                               bool check = true);
TORCH_OPS_API at::Tensor var(const at::Tensor& values, const OptionalTensor& offsets,
                             const OptionalTensor& item_valid = {}, double correction = 1,
                             bool skip_nan = false, bool check = true);
TORCH_OPS_API at::Tensor std_dev(const at::Tensor& values, const OptionalTensor& offsets,
                                 const OptionalTensor& item_valid = {}, double correction = 1,
                                 bool skip_nan = false, bool check = true);  // the operator `std`
TORCH_OPS_API at::Tensor count_nonzero(const at::Tensor& values, const OptionalTensor& offsets,
                                       const OptionalTensor& item_valid = {}, bool check = true);
TORCH_OPS_API at::Tensor any(const at::Tensor& values, const OptionalTensor& offsets,
                             const OptionalTensor& item_valid = {}, bool check = true);
TORCH_OPS_API at::Tensor all(const at::Tensor& values, const OptionalTensor& offsets,
                             const OptionalTensor& item_valid = {}, bool check = true);

// (values, found). Where nothing was found the value is `initial`, a 0-d tensor, or the identity.
TORCH_OPS_API TensorPair min(const at::Tensor& values, const OptionalTensor& offsets,
                             const OptionalTensor& item_valid = {},
                             const OptionalTensor& initial = {}, bool skip_nan = false,
                             bool check = true);
TORCH_OPS_API TensorPair max(const at::Tensor& values, const OptionalTensor& offsets,
                             const OptionalTensor& item_valid = {},
                             const OptionalTensor& initial = {}, bool skip_nan = false,
                             bool check = true);

// (values, found). Where nothing was found the value is 0.
TORCH_OPS_API TensorPair ptp(const at::Tensor& values, const OptionalTensor& offsets,
                             const OptionalTensor& item_valid = {}, bool skip_nan = false,
                             bool check = true);

// Positions within each list; -1 where nothing was found.
TORCH_OPS_API at::Tensor argmin(const at::Tensor& values, const OptionalTensor& offsets,
                                const OptionalTensor& item_valid = {}, bool skip_nan = false,
                                bool check = true);
TORCH_OPS_API at::Tensor argmax(const at::Tensor& values, const OptionalTensor& offsets,
                                const OptionalTensor& item_valid = {}, bool skip_nan = false,
                                bool check = true);

// `sum` of `values * weights`, without writing the products. Both are 1-D float32, or both float64.
TORCH_OPS_API at::Tensor weighted_sum(const at::Tensor& values, const at::Tensor& weights,
                                      const at::Tensor& offsets,
                                      const OptionalTensor& item_valid = {}, bool check = true);

// Shaped like `values`, with zeros for missing and unused items.
TORCH_OPS_API at::Tensor softmax(const at::Tensor& values, const OptionalTensor& offsets,
                                 const OptionalTensor& item_valid = {}, bool check = true);
TORCH_OPS_API at::Tensor log_softmax(const at::Tensor& values, const OptionalTensor& offsets,
                                     const OptionalTensor& item_valid = {}, bool check = true);
TORCH_OPS_API at::Tensor cumsum(const at::Tensor& values, const OptionalTensor& offsets,
                                const OptionalTensor& item_valid = {}, bool reverse = false,
                                bool check = true);

// Further running values, also with zeros for missing and unused items. With `exclusive`, an item
// gets the result of those before it.
TORCH_OPS_API at::Tensor cummax(const at::Tensor& values, const OptionalTensor& offsets,
                                const OptionalTensor& item_valid = {}, bool reverse = false,
                                bool check = true);
TORCH_OPS_API at::Tensor cummin(const at::Tensor& values, const OptionalTensor& offsets,
                                const OptionalTensor& item_valid = {}, bool reverse = false,
                                bool check = true);
TORCH_OPS_API at::Tensor cumprod(const at::Tensor& values, const OptionalTensor& offsets,
                                 const OptionalTensor& item_valid = {}, bool reverse = false,
                                 bool exclusive = false, bool check = true);
// `y[i] = values[i] + decay[i] * y[i - 1]`, in which a decay of 0 forgets even NaN. `decay` has the
// shape of `values`, and may be an expanded view.
TORCH_OPS_API at::Tensor decayed_sum(const at::Tensor& values, const at::Tensor& decay,
                                     const OptionalTensor& offsets,
                                     const OptionalTensor& item_valid = {}, bool reverse = false,
                                     bool exclusive = false, bool check = true);

// `[size, *]`: each list's row of `per_list` at its items, and zeros at missing and unused ones.
TORCH_OPS_API at::Tensor broadcast(const at::Tensor& per_list, const at::Tensor& offsets,
                                   c10::SymInt size, const OptionalTensor& item_valid = {},
                                   bool check = true);

// `[bins]`: how many of the visible 1-D `values` lie in each bin, or the sum of their `weights`.
// Bin i is `[edges[i], edges[i + 1])`, and the last holds its right edge too. Edges must not
// decrease. They are 1-D, or float64 `[bins + 1, 2]` with each edge as the sum of its row, which
// can hold large integers beside floats. Numbers are compared exactly, whatever their dtypes.
TORCH_OPS_API at::Tensor histogram(const at::Tensor& values, const OptionalTensor& offsets,
                                   const at::Tensor& edges, const OptionalTensor& item_valid = {},
                                   const OptionalTensor& weights = {}, bool check = true);

// The bin of each of the `values`, or -1 for one that `histogram` does not count.
TORCH_OPS_API at::Tensor bin_index(const at::Tensor& values, const OptionalTensor& offsets,
                                   const at::Tensor& edges, const OptionalTensor& item_valid = {},
                                   bool check = true);

// `[bins + 1]`: the edges of equal bins between the two `ends`, or else from the least finite
// visible item to the greatest. They are float32 for float32 values, and otherwise float64.
TORCH_OPS_API at::Tensor equal_edges(const at::Tensor& values, const OptionalTensor& offsets,
                                     c10::SymInt bins, const OptionalTensor& item_valid = {},
                                     const OptionalTensor& ends = {}, bool check = true);

// The same for int64 or uint64 values, as `[bins + 1, 2]`, so that no edge is rounded to float64.
// The `ends` may be sums of rows too.
TORCH_OPS_API at::Tensor exact_equal_edges(const at::Tensor& values, const OptionalTensor& offsets,
                                           c10::SymInt bins, const OptionalTensor& item_valid = {},
                                           const OptionalTensor& ends = {}, bool check = true);

// Steps of a reduction along an outer axis.
//
// `align_lists` merges the lists that share a slot, aligned on the left: (the slot of each of the
// `size` items, the merged lists' offsets, the greatest length). With `width`, every merged list
// has that length. `group_index` sorts by slot: (order, offsets), which a reducer then takes.
TORCH_OPS_API TensorTriple align_lists(const at::Tensor& offsets, const at::Tensor& slots,
                                       c10::SymInt slot_count, c10::SymInt size,
                                       std::optional<c10::SymInt> width = {}, bool check = true);
TORCH_OPS_API TensorPair group_index(const at::Tensor& index, c10::SymInt groups);

// For each of the first `width` positions, the reducer of that name (such as "max" or "std") over
// the items that the lists have there: (results, found). The arg reducers give a list's number.
// `found` is false only where they, `min`, `max` or `ptp` met no item.
TORCH_OPS_API TensorPair reduce_across(const at::Tensor& values, const at::Tensor& offsets,
                                       c10::SymInt width, std::string_view reducer,
                                       const OptionalTensor& item_valid = {},
                                       const OptionalTensor& initial = {}, double correction = 1,
                                       bool skip_nan = false, bool check = true);

// The results of that for "sum".
TORCH_OPS_API at::Tensor sum_across(const at::Tensor& values, const at::Tensor& offsets,
                                    c10::SymInt width, const OptionalTensor& item_valid = {},
                                    bool check = true);

}  // namespace torch_ops
