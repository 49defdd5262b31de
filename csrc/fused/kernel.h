// A generated kernel, as torch_ops/_compile/fusion/kernel.py writes it into one string.
#pragma once

#include <mutex>
#include <string_view>
#include <vector>

#include "fused/image.h"
#include "op/launcher.h"

namespace torch_ops {

class FusedKernel {
 public:
  struct Result {
    at::ScalarType dtype;
    bool is_per_item;
    std::vector<int64_t> dense;
  };

  // Each text is read once, and kept.
  static const FusedKernel& of(const Arguments& args, std::string_view text);

  FusedKernel(const Arguments& args, std::string_view text);

  const RunPhase& loaded(const Launcher& run) const;

  bool is_for_cuda = false;
  int passes = 0;
  int64_t shortest_tile = 0;
  int64_t longest_tile = 0;
  int64_t row_weight = 0;   // how many items a row counts for in a tile
  int64_t state_bytes = 0;  // per tile
  size_t size_count = 0;
  std::vector<at::ScalarType> input_dtypes;
  std::vector<Result> results;

 private:
  std::string image_;
  mutable std::once_flag is_loaded_;
  mutable RunPhase run_phase_;
};

}  // namespace torch_ops
