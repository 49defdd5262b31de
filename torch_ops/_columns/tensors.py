"""Small tools for masks, offsets and values."""

from __future__ import annotations

import datetime as dt
import math
from collections.abc import Sequence
from typing import Any, overload

import numpy as np
import torch
from torch import Tensor

from .._library import ops

TIME_TYPES = (dt.date, dt.time, dt.timedelta, np.datetime64, np.timedelta64)

_SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


def align_left(tensor: Tensor, rank: int) -> Tensor:
    """Appends dimensions of size 1, so that broadcasting matches the leading ones."""
    for _ in range(rank - tensor.dim()):
        tensor = tensor.unsqueeze(-1)
    return tensor


@overload
def both(a: Tensor, b: Tensor | None) -> Tensor: ...
@overload
def both(a: Tensor | None, b: Tensor) -> Tensor: ...
@overload
def both(a: Tensor | None, b: Tensor | None) -> Tensor | None: ...
def both(a: Tensor | None, b: Tensor | None) -> Tensor | None:
    """The conjunction of two optional masks."""
    if a is None or b is None or a is b:
        return b if a is None else a
    return align_left(a, b.dim()) & align_left(b, a.dim())


def all_true(count: int, device: torch.device) -> Tensor:
    return torch.ones(count, dtype=torch.bool, device=device)


def fill_where_not(valid: Tensor, values: Tensor, fill: Tensor | complex) -> Tensor:
    """`torch.where`, with `valid` aligned on the left, for the wide unsigned types too."""
    valid = align_left(valid, values.dim())
    signed = _SIGNED.get(values.dtype)
    if signed is None or not isinstance(fill, Tensor) or fill.dtype != values.dtype:
        return torch.where(valid, values, fill)
    return torch.where(valid, values.view(signed), fill.view(signed)).view(values.dtype)


def flipped(tensor: Tensor, dim: int) -> Tensor:
    """`torch.flip`, for the dtypes that it lacks too."""
    is_narrow_float = tensor.is_floating_point() and tensor.element_size() == 1
    if tensor.dtype not in (*_SIGNED, torch.complex32) and not is_narrow_float:
        return tensor.flip(dim)
    index = tensor.shape[dim] - 1 - arange(tensor.shape[dim], tensor)
    return pick(tensor.transpose(0, dim), index).transpose(0, dim).contiguous()


def arange(count: int, like: Tensor) -> Tensor:
    return torch.arange(count, device=like.device)


def pick(table: Tensor, index: Tensor) -> Tensor:
    """Rows by an unchecked index. One out of range gives zeros."""
    return ops.take.default(table, index, check=False)[0]


def span(offsets: Tensor) -> Tensor:
    """The first and the last offset: one list of everything visible."""
    return torch.stack((offsets[0], offsets[-1]))


def per_cell(mask: Tensor, values: Tensor) -> Tensor:
    """A view of a mask on the leading dimensions of `values`, with an entry for each number."""
    return align_left(mask, values.dim()).expand(values.shape)


def first_places(tensors: Sequence[Tensor]) -> list[int]:
    """For each tensor, where it first stands in the sequence."""
    if torch.compiler.is_compiling():  # Dynamo has no `id` of a result
        return [[other is tensor for other in tensors].index(True) for tensor in tensors]
    places: dict[int, int] = {}
    return [places.setdefault(id(tensor), place) for place, tensor in enumerate(tensors)]


def shifted(bounds: list[Tensor], sizes: list[int]) -> list[Tensor]:
    """Each tensor of bounds as it applies to buffers of those sizes, joined end to end."""
    results, shift = [], 0
    for tensor, size in zip(bounds, sizes, strict=True):
        results.append(tensor.long() + shift)
        shift = shift + size
    return results


def joined_offsets(offsets: list[Tensor], sizes: list[int]) -> Tensor:
    """The same for offsets that each run from 0 to their buffer's end, as one tensor."""
    return torch.cat(shifted([offsets[0], *(part[1:] for part in offsets[1:])], sizes))


def python_numbers(name: str, value: Any) -> Any:
    """A tensor or any of NumPy's values as Python's own, and anything else as it is.

    A time is refused, since a column does not know its unit.
    """
    if isinstance(value, (int, float, torch.SymInt, torch.SymFloat)):
        return value
    is_array = isinstance(value, np.ndarray) and not torch.compiler.is_compiling()
    if isinstance(value, TIME_TYPES) or (is_array and value.dtype.kind in "mM"):
        raise TypeError(
            f"{name} must be a number, but is the time {value!r}. A column of times holds "
            "integers, which count microseconds unless a schema has kept another unit"
        )
    if not hasattr(value, "tolist"):
        return value
    return value.item() if getattr(value, "ndim", None) == 0 else value.tolist()


def scalar_like(name: str, value: Any, like: Tensor) -> Tensor:
    """`value` as a tensor of the dtype and device of `like`, which must be able to hold it."""
    dtype = like.dtype
    if isinstance(value, int) and value == 0:  # the commonest, which fits every dtype
        return torch.zeros((), dtype=dtype, device=like.device)
    if isinstance(value, Tensor):
        if value.dtype == dtype or (dtype.is_floating_point and not value.is_complex()):
            return value.to(like.device, dtype)
        if value.dim() > 0:  # narrowing could wrap, and looking would read back
            raise ValueError(f"{name} must fit in {dtype}, but is {value.dtype}")
    value = value.item() if isinstance(value, Tensor) else python_numbers(name, value)
    if isinstance(value, (str, bytes, list, tuple, dict)) or value is None:
        raise TypeError(f"{name} must be a number or a tensor, but is {value!r}")
    if dtype.is_complex:
        fits = True
    elif isinstance(value, complex):
        fits = False
    elif dtype.is_floating_point:
        fits = not torch.finfo(dtype).max < abs(value) < math.inf
    else:
        low, high = (
            (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
        )
        fits = low <= value <= high and value == int(value)
    if not fits:
        raise ValueError(f"{name} must fit in {dtype}, but is {value}")
    return torch.full((), value, dtype=dtype, device=like.device)
