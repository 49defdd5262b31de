// Vector kernels that fold whole segments, compiled once per instruction set.
//
// Segment k is items[bounds[k] .. bounds[k + 1]), and all of items[0 .. readable) may be loaded.
// This header is included by sources built for AVX2, so it must define no inline function: the
// linker could pick that copy for a processor without it.
#pragma once

#include "reduce/states.h"

namespace torch_ops::cpu {

template <class T, class State>
using VectorKernel = void (*)(const T* items, int readable, const int* bounds, int segments,
                              State* states);

template <class T>
struct VectorKernels {
  VectorKernel<T, T> sum;
  VectorKernel<T, Found<T>> min;
  VectorKernel<T, Found<T>> max;
  VectorKernel<T, Located<T>> argmin;
  VectorKernel<T, Located<T>> argmax;
};

struct InstructionSet {
  VectorKernels<float> float32;
  VectorKernels<double> float64;
};

extern const InstructionSet kBaseline;
extern const InstructionSet kAvx2;

const InstructionSet& instruction_set();

}  // namespace torch_ops::cpu
