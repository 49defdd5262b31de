#include "strings/cuda/for_each_string.cuh"
#include "strings/equality.h"

namespace torch_ops::cuda {

template void for_each_string(const CompareStrings&);

}  // namespace torch_ops::cuda
