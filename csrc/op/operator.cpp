#include "op/operator.h"

namespace torch_ops {
namespace {

void call_in_float32(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  c10::IValue& first = torch::jit::peek(*stack, 0, op.schema().arguments().size());
  if (c10::isReducedFloatingType(first.toTensor().scalar_type())) {
    first = first.toTensor().to(at::kFloat);
  }
  op.callBoxed(stack);
}

}  // namespace

TORCH_LIBRARY(torch_ops, library) { (void)library; }  // claims the namespace for the fragments

std::string define_schema(torch::Library& library, const std::string& schema, Size size) {
  std::vector<at::Tag> tags{at::Tag::pt2_compliant_tag};
  if (size != Size::kFromShapes) {
    tags.push_back(at::Tag::cudagraph_unsafe);
  }
  library.set_python_module("torch_ops._fakes");
  library.def(torch::schema(schema.c_str()), std::as_const(tags));
  return schema.substr(0, schema.find('('));
}

void register_kernel(torch::Library& library, const std::string& name, c10::DispatchKey key,
                     torch::CppFunction function) {
  library.impl(name.c_str(), torch::dispatch(key, std::move(function)));
}

void autocast_to_float32(torch::Library& library, const std::string& name) {
  for (const auto key : {c10::DispatchKey::AutocastCPU, c10::DispatchKey::AutocastCUDA}) {
    register_kernel(library, name, key,
                    torch::CppFunction::makeFromBoxedFunction<call_in_float32>());
  }
}

}  // namespace torch_ops
