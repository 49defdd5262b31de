// The sort schedule, on CUB's merge sort.
#pragma once

#include <cub/device/device_merge_sort.cuh>

#include "schedules/cuda/for_each.cuh"

namespace torch_ops::cuda {

template <class Order>
struct MakeKeys {
  Order order;
  typename Order::Key* keys;
  __device__ void operator()(int64_t i) const { keys[i] = order.key(i); }
};

template <class Key>
struct KeepRows {
  const Key* keys;
  int64_t* rows;
  __device__ void operator()(int64_t i) const { rows[i] = keys[i].row; }
};

template <class Order>
void sort_rows(int64_t count, const Order& order, int64_t* rows) {
  using Key = typename Order::Key;
  const Scratch keys(count * sizeof(Key));
  for_each(count, MakeKeys<Order>{order, keys.as<Key>()});
  size_t bytes = 0;
  const auto sort = [&](void* storage) {
    check(CUB_NS_QUALIFIER::DeviceMergeSort::StableSortKeys(storage, bytes, keys.as<Key>(), count,
                                                            order, current_stream()));
  };
  sort(nullptr);
  sort(Scratch(bytes).as<void>());
  for_each(count, KeepRows<Key>{keys.as<Key>(), rows});
}

}  // namespace torch_ops::cuda
