#include <c10/util/Exception.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fused/image.h"
#include "schedules/cpu/parallel.h"

namespace torch_ops::cpu {

RunPhase load_image(const std::string& image, int /*phases*/) {
  // The file stays open, since the loader would take the next one of its name for this library.
  const int file = memfd_create("torch_ops_fused", MFD_CLOEXEC);
  TORCH_CHECK(file >= 0 && write(file, image.data(), image.size()) == std::ssize(image),
              "torch_ops::fused: cannot write a kernel to memory");
  void* const library = dlopen(c10::str("/proc/self/fd/", file).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry = library == nullptr ? nullptr : dlsym(library, "run_tiles");
  TORCH_CHECK(entry != nullptr, "torch_ops::fused: cannot load a kernel: ", dlerror());
  const auto run = reinterpret_cast<void (*)(const FusedCall*, int, int64_t, int64_t)>(entry);
  return [run](const FusedCall& call, int phase) {
    constexpr int64_t kTilesPerThread = 8;
    parallel_for(call.tiles, phase == 0 ? kGrain : kTilesPerThread,
                 [&](int64_t begin, int64_t end) { run(&call, phase, begin, end); });
  };
}

}  // namespace torch_ops::cpu
