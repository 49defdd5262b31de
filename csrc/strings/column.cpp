#include "strings/column.h"

#include <random>

#include "op/tensor_views.h"

namespace torch_ops {

Column::Column(const Arguments& args, Strings strings, Role role, int64_t entry)
    : strings_(std::move(strings)), role_(role), entry_(entry) {
  args.rank(name(kData), strings_.data, 1);
  args.dtype(name(kData), strings_.data, at::kByte);
  if (strings_.stops.has_value()) {
    rows_ = args.bounds(name(kStarts), strings_.bounds);
    args.bounds(name(kStops), *strings_.stops);
    args.length(name(kStops), *strings_.stops, rows_, "start");
  } else {
    rows_ = args.offsets(name(kOffsets), strings_.bounds);
  }
  args.mask(name(kValid), strings_.valid, rows_, "string");
  if (!args.is_meta()) {
    strings_.data = strings_.data.contiguous();
  }
}

StringsView Column::view() const {
  return {strings_.data.const_data_ptr<uint8_t>(),
          strings_.data.size(0),
          index_view(strings_.bounds),
          strings_.stops.has_value() ? index_view(*strings_.stops) : index_view(strings_.bounds, 1),
          mask_view(strings_.valid),
          rows_.expect_int()};
}

void Column::check_bounds(Readback& readback) const {
  if (!readback.is_checking()) {
    return;
  }
  const StringsView strings = view();
  if (strings_.stops.has_value()) {
    readback.check({name(kStarts), name(kStops)}, strings.count,
                   CheckRanges{strings.starts, strings.stops, strings.size});
  } else {
    readback.check_offsets(name(kOffsets), {strings.starts, strings.count, strings.size});
  }
}

Tensor starts_of(const Strings& strings) {
  return strings.stops.has_value() ? strings.bounds : strings.bounds.slice(0, 0, -1);
}

Tensor stops_of(const Strings& strings) {
  return strings.stops.has_value() ? *strings.stops : strings.bounds.slice(0, 1);
}

const Seed& private_seed() {
  static const Seed seed = [] {
    std::random_device source;
    return Seed::expand(std::uniform_int_distribution<int64_t>()(source));
  }();
  return seed;
}

void require_table_fits(const Arguments& args, int64_t rows) {
  args.require(rows <= kMaxTableRows, "a table holds at most ", kMaxTableRows, " strings, but got ",
               rows);
}

}  // namespace torch_ops
