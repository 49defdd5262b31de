#include <cub/device/device_radix_sort.cuh>

#include "schedules/cuda/launch.cuh"
#include "schedules/cuda/schedules.h"

namespace torch_ops::cuda {

void sort_pairs(Pairs from, Pairs to, int count, int bits) {
  size_t bytes = 0;
  const auto sort = [&](void* storage) {
    check(CUB_NS_QUALIFIER::DeviceRadixSort::SortPairs(storage, bytes, from.keys, to.keys,
                                                       from.values, to.values, count, 0, bits,
                                                       current_stream()));
  };
  sort(nullptr);
  sort(Scratch(bytes).as<void>());
}

}  // namespace torch_ops::cuda
