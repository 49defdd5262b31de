"""Making the cost of work on a small slice follow the slice, and not the buffer behind it.

A slice of lists keeps the whole content, since finding its part takes a read-back. So slicing only
flags the new offsets. The first operation that works on all items reads their two ends, and goes on
with that window of the content. The window is remembered, so that all results of one slice share
their offsets. None of this happens while tracing, or while a CUDA graph is captured.
"""

from __future__ import annotations

import operator
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling

from .._library import ops
from .marks import Unsaved
from .sizes import size_from
from .tensors import span

# Work on fewer items than these costs less than finding the window.
_FEWEST_ON_CPU = 1 << 12
_FEWEST_ON_GPU = 1 << 20

_MOST_READ_WHOLE = 512  # offsets, in place of a launch that picks their ends

_FLAG = "_torch_ops_is_slice"
_WINDOW = "_torch_ops_window"
_ON_HOST = "_torch_ops_on_host"


@dataclass
class Window:
    start: int
    stop: int
    offsets: Tensor
    """From 0."""
    inner: dict[int, tuple[Tensor, Tensor]] = field(default_factory=dict)
    """The offsets of the level below and their slice, by identity, which must be shared in turn."""


@dataclass
class _Memo(Unsaved):
    version: int
    fact: Any


def _remember(offsets: Tensor, name: str, fact: object) -> None:
    if not offsets.is_inference():  # which has no version by which to see that it was written to
        setattr(offsets, name, _Memo(offsets._version, fact))


def _recalled(offsets: Tensor, name: str) -> Any:
    memo = getattr(offsets, name, None)
    return memo.fact if isinstance(memo, _Memo) and memo.version == offsets._version else None


def sliced_offsets(offsets: Tensor, start: int, stop: int) -> Tensor:
    """The offsets of rows [start, stop), flagged if they leave out most of the rows."""
    part = offsets[start : stop + 1]
    if not is_compiling() and (2 * (stop - start) < offsets.shape[0] or hasattr(offsets, _FLAG)):
        setattr(part, _FLAG, True)
    return part


def is_slice(offsets: Tensor) -> bool:
    # Traced, a look at the flag would become a guard, and a slice would need a graph of its own.
    return not is_compiling() and hasattr(offsets, _FLAG)


def window_of(offsets: Tensor, items: int) -> Window | None:
    """For flagged offsets with that many items somewhere below them; None if it is not worth it."""
    if type(offsets) is not Tensor or offsets.is_meta:
        return None
    if offsets.is_cuda and (items < _FEWEST_ON_GPU or torch.cuda.is_current_stream_capturing()):
        return None
    if items < _FEWEST_ON_CPU:
        return None
    window: Window | None = _recalled(offsets, _WINDOW)
    if window is None or window.offsets._version > 0:  # results share them, and may be written to
        is_few = offsets.shape[0] <= _MOST_READ_WHOLE
        ends = (offsets if is_few else span(offsets)).tolist()
        # Autograd may later save the new offsets.
        with torch.inference_mode(False) if torch.is_inference_mode_enabled() else nullcontext():
            window = Window(ends[0], ends[-1], offsets - ends[0])
        _remember(offsets, _WINDOW, window)
        if is_few and offsets.is_cuda:
            _remember(window.offsets, _ON_HOST, ends)
    return window


def longest_list(offsets: Tensor) -> int:
    """Its length. That is read back, unless the search for a window has read all the offsets."""
    ends = None if is_compiling() else _recalled(offsets, _ON_HOST)
    if ends is None or torch.cuda.is_current_stream_capturing():
        return size_from(ops.max_length.default(offsets, check=False))
    return max([0, *map(operator.sub, ends[1:], ends)])
