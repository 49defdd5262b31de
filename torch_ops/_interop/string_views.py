"""Arrow's string views, sent to a device as they are and packed there.

Checking and packing them on the host takes several times as long as the upload.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate, groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._columns.rows import compacted
from .._columns.strings import StringsKind
from .._columns.tensors import both, pick
from .host import STAGED_BYTES, shared_tensor, upload

# A view is four int32: the length, and then the bytes or (their first four, a buffer, an offset).
_VIEW_BYTES = 16
_LENGTH_BYTES = 4
_LONGEST_INLINE = _VIEW_BYTES - _LENGTH_BYTES

_FEWEST_BYTES = 1 << 19  # below which the launches take longer than the host's work


def _buffers(array: Any) -> list[np.ndarray]:
    """The bytes of the array's own views, and then those that they point into."""
    views, *others = (np.frombuffer(buffer or b"", np.uint8) for buffer in array.buffers()[1:])
    return [views[array.offset * _VIEW_BYTES :][: len(array) * _VIEW_BYTES], *others]


def _is_worth_sending(buffers: list[np.ndarray]) -> bool:
    """Not for a small array, nor for a slice that leaves most of the bytes unused."""
    views, total = buffers[0], sum(map(len, buffers))
    if len(views) == 0 or total < _FEWEST_BYTES:
        return False
    lengths = views.view(np.int32)[:: _VIEW_BYTES // _LENGTH_BYTES]
    return total <= 2 * len(views) or total <= 2 * (len(views) + int(lengths.sum()))


def _in_few_pieces(buffers: list[np.ndarray]) -> Iterator[Tensor]:
    """Arrow's builders make buffers of 32 KiB, for which a copy each would take too long."""
    ends = accumulate(map(len, buffers))
    for _, stretch in groupby(buffers, lambda _: next(ends) // STAGED_BYTES):
        first, *others = stretch  # of which only the first can be large
        yield shared_tensor(first)
        if others:
            pinned = torch.empty(
                sum(map(len, others)), dtype=torch.uint8, device="cpu", pin_memory=True
            )
            np.concatenate(others, out=pinned.numpy())
            yield pinned


def packed_on(device: torch.device, array: Any, valid: Tensor | None) -> StringsKind | None:
    """None if the host should take the array, as it must to say which view points outside."""
    buffers = _buffers(array)
    if not _is_worth_sending(buffers):
        return None
    data = torch.empty(sum(map(len, buffers)), dtype=torch.uint8, device=device)
    upload(_in_few_pieces(buffers), data)
    valid = None if valid is None else valid.to(device)
    bounds = torch.tensor(list(accumulate(map(len, buffers))), device=device)
    lengths, _, numbers, offsets = data[: len(buffers[0])].view(torch.int32).view(-1, 4).unbind(1)
    is_inline = lengths <= _LONGEST_INLINE
    inline = torch.arange(_LENGTH_BYTES, len(buffers[0]), _VIEW_BYTES, device=device)
    starts = torch.where(is_inline, inline, pick(bounds, numbers) + offsets)
    stops = starts + lengths
    is_outside = (offsets < 0) | (stops > pick(bounds[1:], numbers))  # 0 for no such buffer
    if both(valid, torch.where(is_inline, lengths < 0, is_outside)).any():
        return None
    return compacted(StringsKind._new(data, starts, valid, stops))
