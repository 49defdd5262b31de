"""The dtypes that reducers take."""

import torch

INTEGERS = [
    torch.int8,
    torch.int16,
    torch.int32,
    torch.int64,
    torch.uint8,
    torch.uint16,
    torch.uint32,
    torch.uint64,
]


FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]


COMPLEX = [torch.complex64, torch.complex128]


DTYPES = [torch.bool, *INTEGERS, *FLOATS, *COMPLEX]
