"""The buffers of one Arrow array, as tensors that share them where the layout allows."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike
from torch import Tensor

from .arrow_types import in_column
from .buffers import shared_tensor
from .optional import ArrowArray, optional_module


def validate_array(array: ArrowArray, path: str, full: bool) -> None:
    """Unless `full`, only that each buffer is as large as the array's length asks for."""
    pa = optional_module("pyarrow")
    try:
        array.validate(full=full)
    except pa.ArrowException as error:
        raise ValueError(f"the Arrow array is corrupt{in_column(path)}: {error}") from None


def buffer_of(array: ArrowArray, which: int, dtype: DTypeLike, count: int) -> Tensor:
    buffer = array.buffers()[which]
    if len(array) == 0 or buffer is None:
        return shared_tensor(np.zeros(count, dtype))
    return shared_tensor(
        np.frombuffer(buffer, dtype, count, array.offset * np.dtype(dtype).itemsize)
    )


def bits_of(array: ArrowArray, which: int) -> Tensor:
    first, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[which] or b"", np.uint8)[first:]
    return shared_tensor(
        np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:].view(bool)
    )


def mask_of(array: ArrowArray) -> Tensor | None:
    return bits_of(array, 0) if array.null_count > 0 else None


def offsets_of(array: ArrowArray, large: bool) -> tuple[Tensor, int, int]:
    """Offsets from 0, and the stretch of the values that they cover."""
    offsets = buffer_of(array, 1, np.int64 if large else np.int32, len(array) + 1)
    first, last = int(offsets[0]), int(offsets[-1])
    return offsets - first if first else offsets, first, last
