// The result of an operator that makes new lists, whose total size depends on the data.
#pragma once

#include "op/readback.h"
#include "op/tensor_views.h"

namespace torch_ops {

using Capacity = std::optional<SymInt>;

// The entries of one item: none for a 1-D result.
struct ItemShape {
  at::ScalarType dtype = at::kLong;
  c10::SmallVector<SymInt, 3> trailing{};

  static ItemShape of(const Tensor& values) {
    return {values.scalar_type(), {values.sym_sizes().begin() + 1, values.sym_sizes().end()}};
  }
};

// With a capacity, all its tensors exist from the start, which is all that Meta needs. Without one,
// `items` is allocated once the size has been read back, and there is no `needed`.
class Expansion {
 public:
  Expansion(const Arguments& args, const SymInt& lists, const Capacity& capacity,
            ItemShape shape = {});

  // Where the scan that makes the offsets, or finds the total, must write.
  ScanOutput scan_output(Readback& readback) const;

  // Waits for the checks, and for the size if there is no capacity.
  void allocate(Readback& readback);

  // `length(list)` gives the new lists' lengths, and the per-item rule `item` their contents.
  template <class Length, class Item, class T>
  void fill(const Launcher& run, Readback& readback, const Length& length, const Item& item,
            T spare) {
    run.scan(offsets.size(0) - 1, length, scan_output(readback));
    allocate(readback);
    run.transform_items(lists_view(offsets), item,
                        ItemOutput<T>{data_of<T>(items), items.size(0), columns_of(items), spare});
  }

  std::tuple<Tensor, Tensor> exact() const { return {items, offsets}; }
  std::tuple<Tensor, Tensor, Tensor> bounded() const { return {items, offsets, needed}; }

  Tensor items;
  Tensor offsets;
  Tensor needed;

 private:
  void allocate_items(const SymInt& size);

  Arguments args_;
  ItemShape shape_;
};

// Refuses a size whose bytes an int64 cannot count.
void require_indexable(const Arguments& args, int64_t size, int64_t bytes_per_item);

}  // namespace torch_ops
