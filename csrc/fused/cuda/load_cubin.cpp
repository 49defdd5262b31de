#include <cuda_runtime_api.h>

#include <vector>

#include "core/host_device.h"
#include "fused/image.h"
#include "schedules/cuda/driver.h"
#include "schedules/cuda/runtime.h"

namespace torch_ops::cuda {
namespace {

void check_loaded(CUresult error) {
  if (error == CUDA_ERROR_NO_BINARY_FOR_GPU) {
    fail("torch_ops::fused: this kernel was generated for another GPU; compile the model again");
  }
  check_driver(error, "loading a generated kernel");
}

}  // namespace

// A library, unlike a module, serves every device and context.
RunPhase load_image(const std::string& image, int phases) {
  static auto* const load = driver_function<decltype(cuLibraryLoadData)>("cuLibraryLoadData");
  static auto* const find = driver_function<decltype(cuLibraryGetKernel)>("cuLibraryGetKernel");
  CUlibrary library = nullptr;
  check_loaded(load(&library, image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  std::vector<CUkernel> kernels(phases);
  for (int phase = 0; phase < phases; ++phase) {
    check_loaded(find(&kernels[phase], library, ("phase" + std::to_string(phase)).c_str()));
  }
  return [kernels](const FusedCall& call, int phase) {
    constexpr int64_t kThreads = 128;
    const int64_t threads = phase == 0 ? call.tiles : call.tiles * 32;  // a warp runs a tile
    void* argument = const_cast<FusedCall*>(&call);
    check(cudaLaunchKernel(kernels[phase], static_cast<unsigned>(ceil_div(threads, kThreads)),
                           kThreads, &argument, 0, current_stream()));
  };
}

}  // namespace torch_ops::cuda
