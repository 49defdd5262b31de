"""Arrow's string views, sent to a device as they are and packed there.

Checking and packing them on the host takes several times as long as the upload.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate, groupby

import numpy as np
import torch
from torch import Tensor

from .._columns.rows import compacted
from .._columns.strings import StringsKind
from .._columns.tensors import both, pick
from .arrow_buffers import mask_of
from .buffers import shared_tensor
from .host import STAGED_BYTES, upload
from .optional import ArrowArray

# A view is four int32: the length, and then the bytes or (their first four, a buffer, an offset).
_VIEW_BYTES = 16
_LENGTH_BYTES = 4
_PREFIX_BYTES = 4
_LONGEST_INLINE = _VIEW_BYTES - _LENGTH_BYTES

_FEWEST_BYTES = 1 << 19  # below which the launches take longer than the host's work


def _buffers(array: ArrowArray) -> list[np.ndarray]:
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


def _unpacked(data: Tensor, sizes: list[int], valid: Tensor | None) -> StringsKind | None:
    """A view of `_buffers` of these sizes, end to end. None if Arrow would find a view corrupt."""
    device = data.device
    bounds = torch.tensor(list(accumulate(sizes)), device=device)
    views = data[: sizes[0]].view(-1, _VIEW_BYTES)
    lengths, _, numbers, offsets = views.view(torch.int32).unbind(1)
    is_inline = lengths <= _LONGEST_INLINE
    inline = torch.arange(_LENGTH_BYTES, sizes[0], _VIEW_BYTES, device=device)
    starts = torch.where(is_inline, inline, pick(bounds, numbers) + offsets)
    stops = starts + lengths

    held = views[:, _LENGTH_BYTES:]
    is_padding = torch.arange(_LONGEST_INLINE, dtype=torch.int32, device=device) >= lengths[:, None]
    is_bad_inline = (lengths < 0) | (is_padding & (held != 0)).any(1)
    prefixes = data.unfold(0, _PREFIX_BYTES, 1)[starts.clamp(0, len(data) - _PREFIX_BYTES)]
    is_outside = (offsets < 0) | (stops > pick(bounds[1:], numbers))  # 0 for no such buffer
    is_bad_pointer = is_outside | (prefixes != held[:, :_PREFIX_BYTES]).any(1)
    if both(valid, torch.where(is_inline, is_bad_inline, is_bad_pointer)).any():
        return None
    return StringsKind._new(data, starts, valid, stops)


def packed_on(device: torch.device, array: ArrowArray) -> StringsKind | None:
    """None if the host should take the array, as it must to say what is corrupt in it."""
    buffers = _buffers(array)
    if not _is_worth_sending(buffers):
        return None
    valid = mask_of(array)
    if valid is not None and np.count_nonzero(valid.numpy()) != len(array) - array.null_count:
        return None
    sizes = list(map(len, buffers))
    data = torch.empty(sum(sizes), dtype=torch.uint8, device=device)
    upload(_in_few_pieces(buffers), data)
    strings = _unpacked(data, sizes, None if valid is None else valid.to(device))
    return None if strings is None else compacted(strings)
