// The gradients of pooling.
#pragma once

#include "pool/run_pool.h"

namespace torch_ops {

bool needs_pool_gradient(const Bags& bags);

// Returns `result`, now a function of the table and the weights. "max" needs its `positions`.
Tensor attach_pool_gradients(const Bags& bags, PoolMode mode, bool sparse, Tensor result,
                             const Tensor& positions = {});

// The same for a result of `sparse_pool`.
Tensor attach_sparse_gradients(const Tensor& table, const Tensor& ids, const Tensor& slots,
                               const OptionalTensor& weights, Tensor result);

// Row r of the result is the sum of `weights[i] * table[ids[i]]` over the i with `slots[i] == r`.
// That is pooling again, by bags that a sort makes: no atomics, and no slowdown for a popular slot.
Tensor pool_by_slot(const Tensor& table, const Tensor& ids, const Tensor& slots, const SymInt& size,
                    const OptionalTensor& weights);

// Its last step: sums the bags that `offsets` make of `ids[order]` and `weights[order]`.
Tensor pool_in_order(const Tensor& table, const Tensor& ids, const Tensor& order,
                     const Tensor& offsets, const OptionalTensor& weights);

}  // namespace torch_ops
