#include "schedules/cuda/scan.cuh"
#include "schedules/cuda/sort_rows.cuh"
#include "schedules/cuda/transform_items.cuh"
#include "strings/column_rules.h"
#include "strings/cuda/for_each_string.cuh"

namespace torch_ops::cuda {

template void for_each_string(const LinkToEntries<Table>&);
template void for_each_cell(int64_t, int64_t, const LinkToFirstRows&);
template void scan(int64_t, const IsFirstRow&, const ScanOutput&);
template void for_each(int64_t, const NumberKeys&);
template void sort_rows(int64_t, const ByteOrder&, int64_t*);
template void scan(int64_t, const StringLengths&, const ScanOutput&);
template void transform_items(const Lists&, const CopyBytes&, const ItemOutput<uint8_t>&);

}  // namespace torch_ops::cuda
