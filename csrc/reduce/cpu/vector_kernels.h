// Vector kernels that fold whole segments, compiled once per instruction set.
//
// This header is included by sources built for AVX2, so it must define no inline function: the
// linker could pick that copy for a processor without it.
#pragma once

#include <cstdint>

#include "schedules/cpu/segment_batch.h"

namespace torch_ops::cpu {

// Writes a value per segment. One that locates an extreme also writes its position in the segment,
// or -1 if there is none.
template <class T>
using VectorKernel = void (*)(const SegmentBatch<T>& batch, T* values, int64_t* positions);

template <class T>
struct VectorKernels {
  VectorKernel<T> sum;
  VectorKernel<T> min;
  VectorKernel<T> max;
  VectorKernel<T> argmin;
  VectorKernel<T> argmax;
};

struct InstructionSet {
  VectorKernels<float> float32;
  VectorKernels<double> float64;
};

extern const InstructionSet kBaseline;
extern const InstructionSet kAvx2;

const InstructionSet& instruction_set();

}  // namespace torch_ops::cpu
