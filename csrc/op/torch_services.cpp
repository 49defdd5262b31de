// Through torch's interfaces for any device, so that this library loads beside a torch without
// CUDA.
#include "schedules/cuda/torch_services.h"

#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

namespace torch_ops::cuda {
namespace {

const c10::impl::DeviceGuardImplInterface& backend() {
  return *c10::impl::getDeviceGuardImpl(c10::kCUDA);
}

c10::Stream stream() { return backend().getStream(backend().getDevice()); }

}  // namespace

int current_device() { return backend().getDevice().index(); }

CUstream_st* current_stream() { return static_cast<CUstream_st*>(stream().native_handle()); }

// torch.cuda.set_sync_debug_mode sees this, as it would not see a call of the CUDA runtime.
void synchronize() { stream().synchronize(); }

Allocation allocate(size_t bytes) {
  c10::DataPtr memory = at::detail::getCUDAHooks().getCUDADeviceAllocator()->allocate(bytes);
  return {memory.get(), memory.move_context()};
}

void fail(const std::string& message) { TORCH_CHECK(false, message); }

}  // namespace torch_ops::cuda
