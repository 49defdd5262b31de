// The one operator that runs generated kernels, so that a package needs no compiler.
#include <algorithm>
#include <bit>

#include "fused/kernel.h"
#include "op/operator.h"
#include "torch_ops/fused.h"

namespace torch_ops {
namespace {

// Enough tiles to fill a large GPU twice over. It is no property of the device, so that results
// depend on the sizes alone.
constexpr int64_t kWantedTiles = 16384;

// A kernel reads rows as aligned vectors, and reads row 0 in place of a row that it lacks.
Tensor readable(const Tensor& input) {
  if (input.numel() == 0) {
    c10::DimVector shape(input.sizes());
    shape[0] = 1;
    return input.new_zeros(shape);
  }
  const bool is_aligned = reinterpret_cast<uintptr_t>(input.const_data_ptr()) % 16 == 0;
  const bool is_fit = input.is_contiguous() && (is_aligned || input.dim() < 2);
  return is_fit ? input : input.clone(at::MemoryFormat::Contiguous);
}

void run_fused(const Arguments& args, const FusedKernel& kernel, std::vector<Tensor> tensors,
               c10::SymIntArrayRef sizes) {
  const Launcher run(args);
  args.require(run.is_cuda() == kernel.is_for_cuda, "kernel is for ",
               kernel.is_for_cuda ? "CUDA" : "the CPU", ", but the inputs are on ", args.device());
  FusedCall call{};
  call.rows = tensors[0].size(0) - 1;
  call.items = sizes[0].expect_int();
  const int64_t work = call.items + call.rows * kernel.row_weight;
  const auto even_share = static_cast<int64_t>(std::bit_ceil<uint64_t>(work / kWantedTiles));
  call.tile_length = std::clamp(even_share, kernel.shortest_tile, kernel.longest_tile);
  call.tiles = work / call.tile_length + 1;
  // Only a list that is longer than a tile needs states, and a launch for each later pass.
  const bool may_span = call.items > call.tile_length;
  const int64_t state_bytes = may_span ? kernel.state_bytes : 0;
  const Tensor scratch = args.empty({call.tiles * (state_bytes + 16)}, at::kByte);
  call.states = scratch.mutable_data_ptr();
  call.firsts = static_cast<char*>(call.states) + call.tiles * state_bytes;
  call.arrivals = static_cast<int64_t*>(call.firsts) + call.tiles;

  int64_t* word = call.words;
  for (size_t i = 0; i < tensors.size(); ++i) {
    tensors[i] = i < kernel.input_dtypes.size() ? readable(tensors[i]) : tensors[i];
    *word++ = reinterpret_cast<intptr_t>(tensors[i].const_data_ptr());
  }
  for (const SymInt& size : sizes) {
    *word++ = size.expect_int();
  }
  const RunPhase& run_phase = kernel.loaded(run);
  for (int phase = 0; phase <= (may_span ? kernel.passes : 1); ++phase) {
    run_phase(call, phase);
  }
}

std::vector<Tensor> fused_kernel(std::string_view text, at::TensorList inputs,
                                 c10::SymIntArrayRef sizes) {
  TORCH_CHECK(!inputs.empty() && !sizes.empty(),
              "torch_ops::fused: inputs must begin with offsets, and sizes with an item count");
  const Arguments args("fused", {"inputs", 0}, inputs[0]);
  const FusedKernel& kernel = FusedKernel::of(args, text);
  args.require(inputs.size() == kernel.input_dtypes.size() && sizes.size() == kernel.size_count,
               "kernel takes ", kernel.input_dtypes.size(), " inputs and ", kernel.size_count,
               " sizes, but got ", inputs.size(), " and ", sizes.size());
  const SymInt rows = args.offsets({"inputs", 0}, inputs[0]);
  args.not_negative({"sizes", 0}, sizes[0]);
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    args.same_device({"inputs", i}, inputs[i]);
    args.dtype({"inputs", i}, inputs[i], kernel.input_dtypes[i]);
  }
  std::vector<Tensor> results;
  for (const FusedKernel::Result& result : kernel.results) {
    c10::SymDimVector shape{result.is_per_item ? sizes[0] : rows};
    shape.append(result.dense.begin(), result.dense.end());
    results.push_back(args.empty(shape, result.dtype));
  }
  if (!args.is_meta()) {
    std::vector<Tensor> tensors = inputs.vec();
    tensors.insert(tensors.end(), results.begin(), results.end());
    run_fused(args, kernel, std::move(tensors), sizes);
  }
  return results;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  define<fused_kernel>(library, "fused(str kernel, Tensor[] inputs, SymInt[] sizes) -> Tensor[]");
}

std::vector<Tensor> fused(std::string_view kernel, at::TensorList inputs,
                          c10::SymIntArrayRef sizes) {
  return dispatch<fused_kernel>("fused", "", kernel, inputs, sizes);
}

}  // namespace torch_ops
