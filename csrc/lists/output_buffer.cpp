#include "lists/output_buffer.h"

namespace torch_ops {
namespace {

// Whether the stretches of memory that two tensors span meet.
bool may_overlap(const Tensor& a, const Tensor& b) {
  const auto span = [](const Tensor& tensor) {
    const auto* first = static_cast<const char*>(tensor.const_data_ptr());
    return std::pair{first,
                     first + ((tensor.size(0) - 1) * tensor.stride(0) + 1) * tensor.element_size()};
  };
  if (a.dim() != 1 || b.dim() != 1 || a.numel() == 0 || b.numel() == 0) {
    return false;
  }
  return span(a).first < span(b).second && span(b).first < span(a).second;
}

}  // namespace

Tensor output_buffer(const Arguments& args, Name name, const Tensor& buffer, const SymInt& needed,
                     std::initializer_list<const Tensor*> inputs) {
  if (!buffer.defined()) {
    return args.empty({needed}, at::kLong);
  }
  args.rank(name, buffer, 1);
  args.dtype(name, buffer, at::kLong);
  args.require(buffer.sym_size(0).sym_ge(needed), name, " must have room for ", needed,
               " entries, but has ", buffer.sym_size(0));
  if (args.is_meta()) {
    return buffer;
  }
  args.require(buffer.is_contiguous(), name, " must be contiguous, but has stride ",
               buffer.stride(0));
  for (const Tensor* input : inputs) {
    args.require(!input->defined() || !may_overlap(buffer, *input), name,
                 " must not share memory with another argument");
  }
  if (!buffer.is_inference()) {
    buffer.unsafeGetTensorImpl()
        ->bump_version();  // so that autograd notices if it saved the buffer
  }
  return buffer;
}

}  // namespace torch_ops
