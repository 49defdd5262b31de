"""Memory on the host, as tensors and as NumPy arrays, and who owns it."""

from __future__ import annotations

import warnings

import numpy as np
import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.rows import compacted, map_tensors
from .._columns.strings import StringsKind
from .._columns.tensors import both
from .untraced import untraced


def shared_tensor(array: np.ndarray) -> Tensor:
    """A tensor over the array's memory, which it keeps alive and which may be read-only."""
    if array.size == 0:  # NumPy gives it strides of 0, for which torch would compile again
        dtype = torch.from_numpy(np.empty(0, array.dtype.newbyteorder("="))).dtype
        return torch.empty(array.shape, dtype=dtype, device="cpu")
    is_uneven = array.strides != (array.itemsize,) and any(
        stride < 0 or stride % array.itemsize for stride in array.strides
    )
    if is_uneven or not (array.flags.aligned and array.dtype.isnative):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    if array.flags.writeable:
        return torch.from_numpy(array)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array)


def tensor_of_bytes(packed: bytearray, dtype: torch.dtype) -> Tensor:
    """It takes them over. For a few values this is quicker than any way through NumPy."""
    if packed:
        return torch.frombuffer(packed, dtype=dtype)
    return torch.empty(0, dtype=dtype, device="cpu")


@untraced
def owned(x: AnyColumn) -> AnyColumn:
    """With a copy of each tensor that lies in another library's memory."""

    def own(part: Tensor) -> Tensor:
        # torch can resize only the memory that it allocated.
        return part if part.untyped_storage().resizable() else part.clone()

    return map_tensors(x, own)


def host_array(tensor: Tensor, copy: bool = False) -> np.ndarray:
    """Contiguous. Unless `copy`, it may share the tensor's memory."""
    if tensor.dtype == torch.bfloat16:
        raise TypeError("bfloat16 has no counterpart outside torch: use astype(torch.float32)")
    on_host = tensor.detach().to("cpu", copy=copy, memory_format=torch.contiguous_format)
    return on_host.contiguous().numpy(force=True)


def host_strings(x: StringsKind, seen: Tensor | None) -> tuple[np.ndarray, np.ndarray]:
    """A copy of the bytes, and their offsets. Rows that are missing or not `seen` are empty."""
    packed = compacted(x._with_valid(both(seen, x.valid)))
    return host_array(packed.data), host_array(packed.offsets)


def is_utf8(data: np.ndarray, offsets: np.ndarray) -> bool:
    """Whether every string of a compact column is text."""
    try:
        str(data.data, "utf-8")
    except UnicodeDecodeError:
        return False
    return not np.any(data[offsets[offsets < len(data)]] & 0xC0 == 0x80)
