#include "op/tensor_views.h"

namespace torch_ops {

std::optional<Dtype> dtype_of(at::ScalarType dtype) {
  switch (dtype) {
#define TORCH_OPS_CONVERT(name, type) \
  case at::ScalarType::name:          \
    return Dtype::k##name;
    TORCH_OPS_FOR_EACH_DTYPE(TORCH_OPS_CONVERT)
#undef TORCH_OPS_CONVERT
    default:
      return std::nullopt;
  }
}

IndexView index_view(const Tensor& tensor, int64_t skipped) {
  using Kind = IndexView::Kind;
  const at::ScalarType dtype = tensor.scalar_type();
  const Kind kind = dtype == at::kLong  ? Kind::kInt64
                    : dtype == at::kInt ? Kind::kInt32
                                        : Kind::kUInt32;
  const int64_t step = tensor.stride(0) * tensor.element_size();
  return {static_cast<const char*>(tensor.const_data_ptr()) + skipped * step, step, kind};
}

MaskView mask_view(const OptionalTensor& tensor) {
  if (!tensor.has_value() || !tensor->defined()) {
    return {};
  }
  return {static_cast<const uint8_t*>(tensor->const_data_ptr()), tensor->stride(0)};
}

Lists lists_view(const Tensor& offsets, int64_t items) {
  return {index_view(offsets), offsets.size(0) - 1, items};
}

Tensor flat_index(const Tensor& index) {
  const Tensor flat = index.dim() == 1 ? index : index.reshape({-1});
  return index.element_size() < 4 ? flat.to(at::kInt) : flat;
}

int64_t columns_of(const Tensor& tensor) { return c10::multiply_integers(tensor.sizes().slice(1)); }

Tensor as_matrix(const Tensor& tensor) {
  return tensor.dim() <= 2 ? tensor : tensor.reshape({tensor.size(0), columns_of(tensor)});
}

Values values_view(const Tensor& matrix) {
  const std::optional<Dtype> dtype = dtype_of(matrix.scalar_type());
  TORCH_INTERNAL_ASSERT(dtype.has_value());
  return {matrix.const_data_ptr(), *dtype, columns_of(matrix), matrix.stride(0),
          matrix.dim() == 1 ? 1 : matrix.stride(1)};
}

Tensor with_contiguous_rows(const Tensor& tensor) {
  Tensor matrix = as_matrix(tensor);
  return columns_of(matrix) <= 1 || matrix.stride(1) == 1 ? matrix : matrix.contiguous();
}

int word_bytes(std::initializer_list<const Tensor*> matrices) {
  uint64_t bits = sizeof(Word16);
  for (const Tensor* matrix : matrices) {
    bits |= reinterpret_cast<uintptr_t>(matrix->const_data_ptr());
    bits |= (matrix->stride(0) | columns_of(*matrix)) * matrix->element_size();
  }
  return 1 << lowest_one(static_cast<uint32_t>(bits));
}

}  // namespace torch_ops
