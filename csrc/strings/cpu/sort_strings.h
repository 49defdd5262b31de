// Sorting strings on the CPU.
#pragma once

#include "strings/keys.h"

namespace torch_ops::cpu {

// Writes the rows in the stable order of ByteOrder.
void sort_strings(const StringsView& strings, int64_t* rows);

}  // namespace torch_ops::cpu
