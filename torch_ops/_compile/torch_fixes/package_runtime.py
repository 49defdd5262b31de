"""The C++ that each of our AOTInductor packages gains: its checks, and a way out for errors.

Before torch 2.16 a package carries on after an operator's error, and only prints other errors.
"""

from __future__ import annotations

from typing import Any

import torch

_HELPERS = r"""
#include <algorithm>
#include <stdexcept>
#include <string>
#include <vector>

namespace torch_ops_package {

using torch::aot_inductor::RAIIAtenTensorHandle;

template <class Value, class Getter>
Value get(Getter getter, AtenTensorHandle tensor) {
  Value value{};
  AOTI_TORCH_ERROR_CODE_CHECK(getter(tensor, &value));
  return value;
}

[[noreturn]] inline void refuse(const std::string& reason) {
  throw std::runtime_error("this exported model needs " + reason);
}

inline std::string dtype_name(int32_t dtype) {
  DTYPE_NAMES
  return "dtype " + std::to_string(dtype);
}

inline bool is_contiguous(const RAIIAtenTensorHandle& input) {
  return get<bool>(aoti_torch_is_contiguous, input);
}

// Replaces the input by a contiguous copy of that dtype.
inline void copy(RAIIAtenTensorHandle& input, int32_t dtype) {
  const int64_t dims = get<int64_t>(aoti_torch_get_dim, input);
  std::vector<int64_t> strides(dims, 1);
  for (int64_t dim = dims - 1; dim > 0; --dim) {
    strides[dim - 1] = strides[dim] * std::max<int64_t>(input.sizes()[dim], 1);
  }
  AtenTensorHandle handle = nullptr;
  AOTI_TORCH_ERROR_CODE_CHECK(aoti_torch_empty_strided(
      dims, input.sizes(), strides.data(), dtype, get<int32_t>(aoti_torch_get_device_type, input),
      get<int32_t>(aoti_torch_get_device_index, input), &handle));
  RAIIAtenTensorHandle result(handle);
  AOTI_TORCH_ERROR_CODE_CHECK(aoti_torch_copy_(result, input, 0));
  input = std::move(result);
}

inline void admit(RAIIAtenTensorHandle& input, const char* name, int32_t device_type,
                  const char* device_name, int64_t dims, int32_t dtype, bool may_copy,
                  bool may_widen) {
  if (get<int32_t>(aoti_torch_get_device_type, input) != device_type) {
    refuse(std::string(name) + " on " + device_name + ", but it is on another device");
  }
  if (const int64_t given = get<int64_t>(aoti_torch_get_dim, input); given != dims) {
    refuse(std::string(name) + " with " + std::to_string(dims) + " dimensions, but it has " +
           std::to_string(given));
  }
  const int32_t given = get<int32_t>(aoti_torch_get_dtype, input);
  if (given != dtype && !(may_copy && may_widen && given == aoti_torch_dtype_int32())) {
    refuse(std::string(name) + " as " + dtype_name(dtype) + ", but it is " + dtype_name(given) +
           ". Load the example and every batch with one schema.");
  }
  if (may_copy && (given != dtype || !is_contiguous(input))) {
    copy(input, dtype);
  }
}

inline void require(bool holds, const char* rule, int64_t bound, int64_t given) {
  if (!holds) {
    refuse(rule + std::to_string(bound) + ", but it is " + std::to_string(given));
  }
}

}  // namespace torch_ops_package
"""
_NAMED_DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64".split()  # noqa: SIM905

# torch's C function turns an operator's exception into a code that nobody reads. So this calls the
# executor behind it, whose virtual functions are those of torch::aot_inductor::ProxyExecutor. The
# header of that class would bring all of ATen into each package.
_UNCAUGHT_CALL = r"""
namespace torch_ops_package {
struct Executor {
  virtual ~Executor() = default;
  virtual void call_function(int, int, int64_t*, int, AtenTensorHandle*) = 0;
};
inline Executor& executor_of(AOTIProxyExecutorHandle handle) {
  if (handle == nullptr) {
    refuse("the operators' descriptions: load it as a package");
  }
  return *reinterpret_cast<Executor*>(handle);
}
}  // namespace torch_ops_package
#define aoti_torch_proxy_executor_call_function(executor, ...) \
  (torch_ops_package::executor_of(executor).call_function(__VA_ARGS__), AOTI_TORCH_SUCCESS)
"""
# With this, the package's entry points print a message and leave the caller only a code.
_SWALLOWING = """std::cerr << "Error: " << e.what() << '\\n';   \\"""


def write(buffer: Any, code: str) -> None:
    getattr(buffer, "splice_aot", buffer.splice)(code)  # later releases write two variants at once


def write_helpers(header: Any) -> None:
    cases = [f'if (dtype == aoti_torch_dtype_{name}()) return "{name}";' for name in _NAMED_DTYPES]
    write(header, _HELPERS.replace("DTYPE_NAMES", "\n  ".join(cases)))
    if torch.__version__ < "2.16":
        code = header.getvalue().replace(_SWALLOWING, "throw; \\")
        header.clear()
        write(header, code + _UNCAUGHT_CALL)
