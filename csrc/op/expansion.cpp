#include "op/expansion.h"

namespace torch_ops {

void require_indexable(const Arguments& args, int64_t size, int64_t bytes_per_item) {
  args.require(saturating_multiply(size, bytes_per_item) < kMaxIndex,
               "the result is too large to index: it would have ",
               size == kMaxIndex ? "more than " : "", size, " items");
}

Expansion::Expansion(const Arguments& args, const SymInt& lists, const Capacity& capacity,
                     ItemShape shape)
    : offsets(args.empty({lists + 1}, at::kLong)), args_(args), shape_(std::move(shape)) {
  if (capacity.has_value()) {
    args.not_negative("capacity", *capacity);
    allocate_items(*capacity);
    needed = args.empty({}, at::kLong);
  }
}

ScanOutput Expansion::scan_output(Readback& readback) const {
  if (needed.defined()) {
    return {data_of(offsets), items.size(0), data_of(needed)};
  }
  return {data_of(offsets), kMaxIndex, readback.size_slot()};
}

void Expansion::allocate(Readback& readback) {
  const int64_t size = readback.wait();
  if (!needed.defined()) {
    auto item_bytes = static_cast<int64_t>(c10::elementSize(shape_.dtype));
    for (const SymInt& dimension : shape_.trailing) {
      item_bytes = saturating_multiply(item_bytes, dimension.expect_int());
    }
    require_indexable(args_, size, greater<int64_t>(item_bytes, 1));  // a count may have saturated
    allocate_items(size);
  }
}

void Expansion::allocate_items(const SymInt& size) {
  c10::SmallVector<SymInt, 4> shape{size};
  shape.append(shape_.trailing);
  items = args_.empty(shape, shape_.dtype);
}

}  // namespace torch_ops
