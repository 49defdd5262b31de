// Translates columns of integer codes, each through its own map.
#include "op/operator.h"
#include "op/readback.h"
#include "op/tensor_views.h"
#include "strings/lookup_rules.h"
#include "torch_ops/strings.h"

namespace torch_ops {
namespace {

Tensor remap_codes_kernel(const Tensor& codes, at::TensorList maps, bool check) {
  const Arguments args("remap_codes", "codes", codes);
  const int64_t columns = std::ssize(maps);
  args.rank("codes", codes, 2);
  args.signed_index("codes", codes);
  args.require(codes.sym_size(1).sym_eq(columns), "maps must have one entry per column of codes, ",
               codes.sym_size(1), ", but has ", columns);
  for (int64_t column = 0; column < columns; ++column) {
    args.bounds({"maps", column}, maps[column]);
  }
  Tensor out = args.empty(codes.sym_sizes(), at::kLong);
  if (args.is_meta()) {
    return out;
  }

  const Launcher run(args);
  const Tensor wide = codes.element_size() < 4 ? codes.to(at::kInt) : codes;
  IndexView elements = index_view(wide);
  elements.step = wide.element_size();
  Readback readback(args, run, check, ceil_div<int64_t>(columns, RemapCodes::kMaxColumns));
  for (int64_t first = 0; first < columns; first += RemapCodes::kMaxColumns) {
    const int64_t count = lesser<int64_t>(columns - first, RemapCodes::kMaxColumns);
    RemapCodes batch{elements, wide.stride(0), wide.stride(1), columns, first, data_of(out), {}};
    for (int64_t i = 0; i < count; ++i) {
      batch.maps[i] = {index_view(maps[first + i]), maps[first + i].size(0)};
    }
    readback.check({"codes.flatten()"}, wide.size(0) * count, CheckCodes{batch, count});
    run.for_each_cell(wide.size(0), count, batch);
  }
  readback.wait();
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  define<remap_codes_kernel>(
      library, "remap_codes(Tensor codes, Tensor[] maps, *, bool check=True) -> Tensor");
}

Tensor remap_codes(const Tensor& codes, at::TensorList maps, bool check) {
  return dispatch<remap_codes_kernel>("remap_codes", "", codes, maps, check);
}

}  // namespace torch_ops
