// Views of checked tensors, for kernels. A view lives no longer than its tensor.
#pragma once

#include "core/dtypes.h"
#include "core/views.h"
#include "op/arguments.h"

namespace torch_ops {

std::optional<Dtype> dtype_of(at::ScalarType dtype);

template <class T>
inline constexpr at::ScalarType kScalarType = at::ScalarType::Undefined;
#define TORCH_OPS_SPECIALIZE(name, type) \
  template <>                            \
  inline constexpr at::ScalarType kScalarType<type> = at::ScalarType::name;
TORCH_OPS_FOR_EACH_DTYPE(TORCH_OPS_SPECIALIZE)
#undef TORCH_OPS_SPECIALIZE

template <class T = int64_t>
T* data_of(const Tensor& tensor) {
  return static_cast<T*>(tensor.mutable_data_ptr());
}

// For an output that may be undefined.
template <class T = int64_t>
T* data_or_null(const Tensor& tensor) {
  return tensor.defined() ? data_of<T>(tensor) : nullptr;
}

// A 1-D tensor of int32, int64 or uint32, from entry `skipped` on.
IndexView index_view(const Tensor& tensor, int64_t skipped = 0);
MaskView mask_view(const OptionalTensor& tensor);
Lists lists_view(const Tensor& offsets, int64_t items = kMaxIndex);

// For a per-item rule that gives an index, in which unused items get -1.
inline ItemOutput<int64_t> index_output(const Tensor& out) {
  return {data_of(out), out.size(0), 1, -1};
}

// A signed index as one dimension of a width that IndexView reads.
Tensor flat_index(const Tensor& index);

// The product of the sizes after the first.
int64_t columns_of(const Tensor& tensor);

// `tensor` with at most two dimensions, copied only if its strides leave no other way.
Tensor as_matrix(const Tensor& tensor);
Values values_view(const Tensor& matrix);

// The same, with contiguous rows.
Tensor with_contiguous_rows(const Tensor& tensor);

template <class T>
Rows<T> rows_view(const Tensor& matrix) {
  return {static_cast<const T*>(matrix.const_data_ptr()),
          matrix.stride(0) * matrix.element_size() / static_cast<int64_t>(sizeof(T))};
}

// The widest word, up to 16 bytes, that every row of each of `matrices` is made of.
int word_bytes(std::initializer_list<const Tensor*> matrices);

// Calls `body(Tag<Word>{}, words_per_row)`. The matrices have contiguous rows of one size.
template <class Body>
void visit_word(std::initializer_list<const Tensor*> matrices, Body&& body) {
  const Tensor& first = **matrices.begin();
  const int bytes = word_bytes(matrices);
  const int64_t words = columns_of(first) * first.element_size() / bytes;
  switch (bytes) {
    case 1:
      return body(Tag<uint8_t>{}, words);
    case 2:
      return body(Tag<uint16_t>{}, words);
    case 4:
      return body(Tag<uint32_t>{}, words);
    case 8:
      return body(Tag<uint64_t>{}, words);
    default:
      return body(Tag<Word16>{}, words);
  }
}

}  // namespace torch_ops
