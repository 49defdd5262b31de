// Strings and ragged lists as PyTorch operators.
#pragma once

#include "torch_ops/attention.h"
#include "torch_ops/fused.h"
#include "torch_ops/hash.h"
#include "torch_ops/integers.h"
#include "torch_ops/lists.h"
#include "torch_ops/pool.h"
#include "torch_ops/reduce.h"
#include "torch_ops/serving.h"
#include "torch_ops/strings.h"
#include "torch_ops/text.h"
#include "torch_ops/tokenize.h"
