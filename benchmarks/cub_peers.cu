// CUB's segmented algorithms on float32, as C functions for cub_peers.py.
//
// Each follows CUB's protocol: with no storage it only writes the bytes that it needs.
#include <cub/cub.cuh>

extern "C" {

int segmented_sum(void* storage, size_t* bytes, const float* values, float* out,
                  const int64_t* offsets, int64_t /*items*/, int64_t lists, cudaStream_t stream) {
  return cub::DeviceSegmentedReduce::Sum(storage, *bytes, values, out, lists, offsets, offsets + 1,
                                         stream);
}

int segmented_sort(void* storage, size_t* bytes, const float* values, float* out,
                   const int64_t* offsets, int64_t items, int64_t lists, cudaStream_t stream) {
  return cub::DeviceSegmentedSort::StableSortKeys(storage, *bytes, values, out, items, lists,
                                                  offsets, offsets + 1, stream);
}

int sum_by_key(void* storage, size_t* bytes, const float* values, float* out, const int32_t* keys,
               int64_t items, int64_t /*lists*/, cudaStream_t stream) {
  return cub::DeviceScan::InclusiveSumByKey(storage, *bytes, keys, values, out, items,
                                            cuda::std::equal_to<>{}, stream);
}
}
