// The machine code of a generated kernel, loaded for good, and what it is called with.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace torch_ops {

// torch_ops/_compile/fusion/runtime/schedule.h has its counterpart, and the meaning of each field.
struct FusedCall {
  static constexpr int kMostWords = 88;

  int64_t rows;
  int64_t items;
  int64_t tile_length;
  int64_t tiles;
  void* firsts;
  void* arrivals;
  void* states;
  int64_t words[kMostWords];  // the addresses of the inputs and of the results, then the sizes
};

// Runs one phase on all the tiles. Phase 0 cuts them, and each further one is a pass over items.
using RunPhase = std::function<void(const FusedCall& call, int phase)>;

namespace cpu {
RunPhase load_image(const std::string& image, int phases);
}

namespace cuda {
RunPhase load_image(const std::string& image, int phases);
}

}  // namespace torch_ops
