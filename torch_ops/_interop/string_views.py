"""Arrow's string views, sent to a device as they are and packed there.

Checking and packing them on the host takes several times as long as the upload.
"""

from __future__ import annotations

from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._columns.rows import compacted
from .._columns.strings import StringsKind
from .._columns.tensors import both, pick
from .host import shared_tensor, uploaded

# A view is four int32: the length, and then the bytes or (their first four, a buffer, an offset).
_VIEW_BYTES = 16
_LENGTH_BYTES = 4
_LONGEST_INLINE = _VIEW_BYTES - _LENGTH_BYTES

_LEAST_MEAN_BUFFER = 1 << 18  # bytes, below which the calls take longer than the copies


def _buffers(array: Any) -> list[Tensor]:
    """The bytes of the array's own views, and then those that they point into."""
    views, *others = (np.frombuffer(buffer or b"", np.uint8) for buffer in array.buffers()[1:])
    own = views[array.offset * _VIEW_BYTES :][: len(array) * _VIEW_BYTES]
    return [shared_tensor(part) for part in (own, *others)]


def _is_worth_sending(buffers: list[Tensor]) -> bool:
    """Not for many small buffers, nor for a slice that leaves most of their bytes unused."""
    views, total = buffers[0], sum(map(len, buffers))
    if len(views) == 0 or total < _LEAST_MEAN_BUFFER * len(buffers):
        return False
    lengths = views.numpy().view(np.int32)[:: _VIEW_BYTES // _LENGTH_BYTES]
    return total <= 2 * len(views) or total <= 2 * (len(views) + int(lengths.sum()))


def packed_on(device: torch.device, array: Any, valid: Tensor | None) -> StringsKind | None:
    """None if the host should take the array, as it must to say which view points outside."""
    buffers = _buffers(array)
    if not _is_worth_sending(buffers):
        return None
    data, valid = uploaded(buffers, device), None if valid is None else valid.to(device)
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
