#include "reduce/histogram_rules.h"
#include "schedules/cuda/for_each.cuh"

namespace torch_ops::cuda {

template void for_each(int64_t, const FillBins<float, float>&);
template void for_each(int64_t, const FillBins<float, double>&);
template void for_each(int64_t, const FillBins<double, float>&);
template void for_each(int64_t, const FillBins<double, double>&);

}  // namespace torch_ops::cuda
