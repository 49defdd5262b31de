#include "op/key_columns.h"

#include "op/tensor_views.h"

namespace torch_ops {

void StringColumn::prepare(const Arguments& args) {
  args.rank(name(kData), data_, 1);
  args.dtype(name(kData), data_, at::kByte);
  if (stops_.has_value()) {
    rows_ = args.bounds(name(kStarts), bounds_);
    args.bounds(name(kStops), *stops_);
    args.length(name(kStops), *stops_, rows_, "start");
  } else {
    rows_ = args.offsets(name(kOffsets), bounds_);
  }
  args.mask(name(kValid), valid_, rows_, "string");
  if (!args.is_meta()) {
    data_ = data_.contiguous();
  }
}

StringsView StringColumn::view() const {
  return {data_.const_data_ptr<uint8_t>(),
          data_.size(0),
          index_view(bounds_),
          stops_.has_value() ? index_view(*stops_) : index_view(bounds_, 1),
          mask_view(valid_),
          rows_.expect_int()};
}

void StringColumn::check_bounds(Readback& readback) const {
  if (!readback.is_checking()) {
    return;
  }
  const StringsView strings = view();
  if (stops_.has_value()) {
    readback.check({name(kStarts), name(kStops)}, strings.count,
                   CheckRanges{strings.starts, strings.stops, strings.size});
  } else {
    readback.check_offsets(name(kOffsets), {strings.starts, strings.count, strings.size});
  }
}

IntegerColumn::IntegerColumn(const Arguments& args, Name name, const Tensor& values,
                             Name valid_name, const OptionalTensor& valid)
    : rows_(values.sym_numel()), is_uint64_(values.scalar_type() == at::kUInt64) {
  args.same_device(name, values);
  if (!c10::isIntegralType(values.scalar_type(), /*includeBool=*/true)) {
    args.require(false, name, " must be of an integer type, but is ",
                 dtype_name(values.scalar_type()));
  }
  const bool is_masked = valid.has_value() && valid->defined();
  if (is_masked) {
    args.rank(valid_name, *valid, values.dim());
    args.dtype(valid_name, *valid, at::kBool);
    for (int64_t dim = 0; dim < values.dim(); ++dim) {
      args.require(valid->sym_size(dim).sym_eq(values.sym_size(dim)), valid_name,
                   " must have the shape of ", name, ", ", values.sym_sizes(), ", but has ",
                   valid->sym_sizes());
    }
  }
  if (args.is_meta()) {
    return;
  }
  bits_ = flat_index(is_uint64_ ? values.view(at::kLong) : values);
  if (is_masked) {
    valid_ = valid->dim() == 1 ? *valid : valid->reshape({-1});
  }
}

IntegersView IntegerColumn::view() const {
  return {index_view(bits_), mask_view(valid_), bits_.size(0), is_uint64_};
}

}  // namespace torch_ops
