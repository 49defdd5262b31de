// Reading a tokenizer's settings, which are plain numbers so that a graph can hold them.
#pragma once

#include "op/arguments.h"
#include "text/tokenize/layout.h"

namespace torch_ops::text {

// Checks them against each other and against the table. On the Meta device the views are null.
Model read_model(const Arguments& args, const Tensor& table, c10::IntArrayRef settings);

// All but the columns.
Layout read_layout(const Arguments& args, c10::IntArrayRef entries, bool has_pairs,
                   std::optional<int64_t> max_length);

}  // namespace torch_ops::text
