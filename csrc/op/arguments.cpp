#include "op/arguments.h"

#include <ATen/EmptyTensor.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/ops/empty.h>
#include <c10/core/DeviceGuard.h>
#include <sys/mman.h>

namespace torch_ops {
namespace {

// Formats only when a message is built.
struct DtypeOf {
  at::ScalarType dtype;
  friend std::ostream& operator<<(std::ostream& stream, DtypeOf of) {
    return stream << dtype_name(of.dtype);
  }
};

// Faulting a large new result in 4 KiB at a time can take longer than computing it. This is only
// advice, which the system may ignore.
void prefer_huge_pages(const Tensor& tensor) {
  constexpr size_t kHugePage = size_t{2} << 20;
  if (!tensor.is_cpu() || tensor.nbytes() < 2 * kHugePage) {
    return;
  }
  void* start = tensor.mutable_data_ptr();
  size_t size = tensor.nbytes();
  std::align(kHugePage, kHugePage, start, size);
  madvise(start, size / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Name& name) {
  stream << name.text;
  return name.entry < 0 ? stream : stream << '[' << name.entry << ']';
}

std::string dtype_name(at::ScalarType dtype) {
  return std::string(c10::getDtypeNames(dtype).first);
}

void Arguments::same_device(Name name, const Tensor& tensor) const {
  require(tensor.device() == device_, name, " must be on the device of ", first_name_, ", ",
          device_, ", but is on ", tensor.device());
}

void Arguments::rank(Name name, const Tensor& tensor, int64_t rank) const {
  same_device(name, tensor);
  require(tensor.dim() == rank, name, " must be ", rank, "-D, but has shape ", tensor.sym_sizes());
}

void Arguments::dtype(Name name, const Tensor& tensor, at::ScalarType dtype) const {
  require(tensor.scalar_type() == dtype, name, " must be ", DtypeOf{dtype}, ", but is ",
          DtypeOf{tensor.scalar_type()});
}

void Arguments::length(Name name, const Tensor& tensor, const SymInt& length,
                       const char* per) const {
  require(tensor.sym_size(0).sym_eq(length), name, " must have one entry per ", per, ", ", length,
          ", but has ", tensor.sym_size(0));
}

void Arguments::not_negative(Name name, const SymInt& size) const {
  require(size.sym_ge(0), name, " must not be negative, but is ", size);
}

SymInt Arguments::values(Name name, const Tensor& tensor) const {
  same_device(name, tensor);
  require(tensor.dim() >= 1, name, " must have at least 1 dimension, but has none");
  return tensor.sym_size(0);
}

SymInt Arguments::bounds(Name name, const Tensor& tensor) const {
  rank(name, tensor, 1);
  const at::ScalarType dtype = tensor.scalar_type();
  require(dtype == at::kLong || dtype == at::kInt || dtype == at::kUInt32, name,
          " must be int32, int64 or uint32, but is ", DtypeOf{dtype});
  return tensor.sym_size(0);
}

SymInt Arguments::offsets(Name name, const Tensor& tensor) const {
  const SymInt entries = bounds(name, tensor);
  require(entries.sym_ge(1), name, " must have at least 1 entry, but is empty");
  return entries - 1;
}

void Arguments::same_items(Name name, const Tensor& values, Name other_name,
                           const Tensor& other) const {
  rank(other_name, other, values.dim());
  for (int64_t dim = 1; dim < values.dim(); ++dim) {
    require(other.sym_size(dim).sym_eq(values.sym_size(dim)), other_name,
            " must have the trailing sizes of ", name, ", but has shape ", other.sym_sizes());
  }
}

void Arguments::signed_index(Name name, const Tensor& tensor) const {
  same_device(name, tensor);
  const at::ScalarType dtype = tensor.scalar_type();
  require(dtype == at::kLong || dtype == at::kInt || dtype == at::kShort || dtype == at::kChar,
          name, " must be a signed integer type, but is ", DtypeOf{dtype});
}

void Arguments::mask(Name name, const OptionalTensor& tensor, const SymInt& length,
                     const char* per) const {
  if (tensor.has_value() && tensor->defined()) {
    rank(name, *tensor, 1);
    dtype(name, *tensor, at::kBool);
    this->length(name, *tensor, length, per);
  }
}

SymInt Arguments::same_lists(Name name, const Tensor& offsets, Name other_name,
                             const Tensor& other) const {
  SymInt ours = this->offsets(name, offsets);
  const SymInt theirs = this->offsets(other_name, other);
  require(theirs.sym_eq(ours), other_name, " must describe as many lists as ", name, ", ", ours,
          ", but describes ", theirs);
  return ours;
}

Tensor Arguments::empty(c10::SymIntArrayRef shape, at::ScalarType dtype) const {
  if (device_.is_cuda()) {  // without the dispatcher, which a small call would notice
    const c10::DeviceGuard guard(device_);
    return at::detail::empty_generic(
        C10_AS_INTARRAYREF_SLOW(shape), at::detail::getCUDAHooks().getCUDADeviceAllocator(),
        c10::DispatchKeySet(c10::DispatchKey::CUDA), dtype, std::nullopt);
  }
  Tensor tensor = at::empty_symint(shape, at::TensorOptions(dtype).device(device_));
  prefer_huge_pages(tensor);
  return tensor;
}

Tensor Arguments::empty_rows(c10::SymIntArrayRef leading, const Tensor& like, at::ScalarType dtype,
                             int64_t skipped) const {
  c10::SmallVector<SymInt, 5> shape(leading.begin(), leading.end());
  shape.append(like.sym_sizes().begin() + skipped, like.sym_sizes().end());
  return empty(shape, dtype);
}

}  // namespace torch_ops
