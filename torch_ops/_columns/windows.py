"""Making the cost of work on a small slice follow the slice, and not the buffer behind it.

A slice of lists keeps the whole content, since finding its part takes a read-back. So slicing only
notes the new offsets. Each operation that works on all items reads their two ends, and goes on with
that window of the content. Nothing that was read is remembered, so no write can make it stale.
"""

from __future__ import annotations

import operator
import weakref
from typing import NamedTuple

import torch
from torch import Tensor
from torch._C._functorch import is_functorch_wrapped_tensor
from torch.compiler import is_compiling

from .._library import ops
from .sizes import between, size_from
from .tensors import span

# Work on fewer items than these costs less than finding the window.
_FEWEST_ON_CPU = 1 << 12
_FEWEST_ON_GPU = 1 << 20

_MOST_READ_WHOLE = 512  # offsets, in place of a launch that picks from them

_SLICES: dict[int, weakref.ref[Tensor]] = {}
"""The living offsets that leave out most of their column's rows, by `id`."""

_REBASED: weakref.WeakValueDictionary[tuple[object, ...], Tensor] = weakref.WeakValueDictionary()
"""The offsets of windows that some result still holds, by the place of the slice's own."""


class Window(NamedTuple):
    start: int
    stop: int
    offsets: Tensor
    """From 0."""


def can_read(tensor: Tensor) -> bool:
    """Whether it has data to look at: not when traced, transformed or captured in a CUDA graph."""
    if is_compiling() or type(tensor) is not Tensor or is_functorch_wrapped_tensor(tensor):
        return False
    return tensor.is_cpu or (tensor.is_cuda and not torch.cuda.is_current_stream_capturing())


def is_worth_reading(tensor: Tensor, items: int) -> bool:
    """Whether to read it back, if that may spare the work on so many items."""
    return can_read(tensor) and items >= (_FEWEST_ON_CPU if tensor.is_cpu else _FEWEST_ON_GPU)


def is_slice(offsets: Tensor) -> bool:
    return not is_compiling() and id(offsets) in _SLICES


def sliced_offsets(offsets: Tensor, start: int, stop: int) -> Tensor:
    """The offsets of rows [start, stop), noted if they leave out most of the rows."""
    part = between(offsets, start, stop + 1)
    if not is_compiling() and (2 * (stop - start) < offsets.shape[0] or is_slice(offsets)):
        key, forget = id(part), _SLICES.pop
        _SLICES[key] = weakref.ref(part, lambda _: forget(key, None))
    return part


def _shared(rebased: Tensor, offsets: Tensor) -> Tensor:
    """Results of one slice line up at no cost if they hold the very same offsets."""
    place = (offsets.data_ptr(), offsets.shape, offsets.dtype, rebased.is_inference())
    earlier = _REBASED.get(place)
    if earlier is not None and earlier.device == rebased.device and torch.equal(earlier, rebased):
        return earlier
    _REBASED[place] = rebased
    return rebased


def window_of(offsets: Tensor, items: int) -> Window | None:
    """For a slice with that many items somewhere below it; None if it is not worth finding."""
    if not is_worth_reading(offsets, items):
        return None
    ends = (offsets if offsets.shape[0] <= _MOST_READ_WHOLE else span(offsets)).tolist()
    return Window(ends[0], ends[-1], _shared(offsets - ends[0], offsets))


def longest_list(offsets: Tensor) -> int:
    """Its length, which is read back."""
    if offsets.is_cuda and can_read(offsets) and offsets.shape[0] <= _MOST_READ_WHOLE // 4:
        ends = offsets.tolist()
        return max([0, *map(operator.sub, ends[1:], ends)])
    return size_from(ops.max_length.default(offsets, check=False))
