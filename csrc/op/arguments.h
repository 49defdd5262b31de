// Checks on shapes, dtypes and devices. They use symbolic sizes, so one kernel function serves CPU,
// CUDA and Meta, and they name the operator, the argument, the rule and the value received.
#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <string>

namespace torch_ops {

using at::Tensor;
using c10::SymInt;
using OptionalTensor = std::optional<Tensor>;

// An argument's name; `entry` is its place in a list of tensors.
struct Name {
  const char* text;
  int64_t entry = -1;

  Name(const char* text, int64_t entry = -1) : text(text), entry(entry) {}
  friend std::ostream& operator<<(std::ostream& stream, const Name& name);
};

std::string dtype_name(at::ScalarType dtype);

class Arguments {
 public:
  // Every other tensor must be on the device of `first`.
  Arguments(const char* op, Name name, const Tensor& first)
      : op_(op), first_name_(name), device_(first.device()) {}

  const char* op() const { return op_; }
  at::Device device() const { return device_; }
  bool is_meta() const { return device_.is_meta(); }

  template <class... Parts>
  void require(bool condition, const Parts&... parts) const {
    TORCH_CHECK(condition, "torch_ops::", op_, ": ", parts...);
  }

  // A condition on sizes that depend on data becomes a run-time assertion when traced.
  template <class... Parts>
  void require(const c10::SymBool& condition, const Parts&... parts) const {
    require(condition.expect_true(__FILE__, __LINE__), parts...);
  }

  void same_device(Name name, const Tensor& tensor) const;
  void rank(Name name, const Tensor& tensor, int64_t rank) const;
  void dtype(Name name, const Tensor& tensor, at::ScalarType dtype) const;
  void length(Name name, const Tensor& tensor, const SymInt& length, const char* per) const;
  void not_negative(Name name, const SymInt& size) const;

  // Each of these returns the number of rows: for offsets, of lists.
  SymInt values(Name name, const Tensor& tensor) const;
  SymInt bounds(Name name, const Tensor& tensor) const;
  SymInt offsets(Name name, const Tensor& tensor) const;
  SymInt same_lists(Name name, const Tensor& offsets, Name other_name, const Tensor& other) const;

  void same_items(Name name, const Tensor& values, Name other_name, const Tensor& other) const;
  void signed_index(Name name, const Tensor& tensor) const;
  void mask(Name name, const OptionalTensor& tensor, const SymInt& length, const char* per) const;

  Tensor empty(c10::SymIntArrayRef shape, at::ScalarType dtype) const;

  // `leading`, then the dimensions of `like` after its first `skipped`.
  Tensor empty_rows(c10::SymIntArrayRef leading, const Tensor& like, at::ScalarType dtype,
                    int64_t skipped = 1) const;

 private:
  const char* op_;
  Name first_name_;
  at::Device device_;
};

}  // namespace torch_ops
