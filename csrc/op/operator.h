// Registering operators, and calling them through the dispatcher.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "op/arguments.h"

namespace torch_ops {

// Whether the tensors' shapes and the arguments determine the result's size.
enum class Size : uint8_t {
  kFromShapes,              // the kernel also serves Meta
  kFromShapesButReadsBack,  // the same, but no CUDA graph can hold it
  kFromData                 // it reads the size back, and torch_ops/_fakes.py has its fake
};

// Defines the schema and returns the operator's name, with its overload.
std::string define_schema(torch::Library& library, const std::string& schema, Size size);

void register_kernel(torch::Library& library, const std::string& name, c10::DispatchKey key,
                     torch::CppFunction function);

// Under autocast, the operator gets its first argument in float32 if that is a half type.
void autocast_to_float32(torch::Library& library, const std::string& name);

// One kernel function serves every device. kAutograd is left out for what has no gradient.
template <auto kKernel, auto kAutograd = nullptr>
std::string define(torch::Library& library, const std::string& schema,
                   Size size = Size::kFromShapes) {
  using c10::DispatchKey;
  std::string name = define_schema(library, schema, size);
  for (const DispatchKey key : {DispatchKey::CPU, DispatchKey::CUDA, DispatchKey::Meta}) {
    if (key != DispatchKey::Meta || size != Size::kFromData) {
      register_kernel(library, name, key, torch::CppFunction(kKernel));
    }
  }
  if constexpr (std::is_null_pointer_v<decltype(kAutograd)>) {
    register_kernel(library, name, DispatchKey::Autograd, torch::CppFunction::makeFallthrough());
  } else {
    register_kernel(library, name, DispatchKey::Autograd, torch::CppFunction(kAutograd));
  }
  return name;
}

// Calls the operator that kKernel implements, from the top of the dispatcher.
template <auto kKernel, class... Parameters>
auto dispatch(const char* name, const char* overload, Parameters&&... parameters) {
  static const auto handle = c10::Dispatcher::singleton()
                                 .findSchemaOrThrow(c10::str("torch_ops::", name).c_str(), overload)
                                 .template typed<std::remove_pointer_t<decltype(kKernel)>>();
  return handle.call(std::forward<Parameters>(parameters)...);
}

}  // namespace torch_ops
