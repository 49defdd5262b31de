#include "lists/offset_rules.h"
#include "schedules/cuda/find_fault.cuh"
#include "schedules/cuda/for_each.cuh"
#include "schedules/cuda/scan.cuh"
#include "schedules/cuda/segmented_reduce.cuh"
#include "schedules/cuda/transform_items.cuh"

namespace torch_ops::cuda {

template void scan(int64_t, const Counts&, const ScanOutput&);
template void find_fault(int64_t, const CheckCounts&, Fault*);
template void find_fault(int64_t, const CheckCapacity&, Fault*);
template void find_fault(int64_t, const CheckRegular&, Fault*);
template void find_least(int64_t, const Longest&);
template void for_each_cell(int64_t, int64_t, const FlattenOffsets&);
template void for_each(int64_t, const DescribeLayout&);
template void for_each(int64_t, const VisibleSize&);
template void for_each(int64_t, const BlockRanges&);
template void transform_items(const Lists&, const Parents&, const ItemOutput<int64_t>&);
template void transform_items(const Lists&, const LocalIndex&, const ItemOutput<int64_t>&);
template void segmented_reduce<UsedLength>(const ReduceInput&, const ReduceOutput&);

}  // namespace torch_ops::cuda
