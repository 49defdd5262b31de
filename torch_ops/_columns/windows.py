"""Making the cost of work on a small slice follow the slice, and not the buffer behind it.

A slice of lists keeps the whole content, since finding its part takes a read-back. So slicing only
flags the new offsets. The first operation that works on all items reads their two ends, and goes on
with that window of the content. The window is remembered, so that all results of one slice share
their offsets. None of this happens while tracing, or while a CUDA graph is captured.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import torch
from torch import Tensor
from torch.compiler import is_compiling
from torch.utils.weak import WeakTensorKeyDictionary

from .tensors import span

# Work on fewer items than these costs less than finding the window.
_FEWEST_ON_CPU = 1 << 12
_FEWEST_ON_GPU = 1 << 20

_MOST_READ_WHOLE = 512  # offsets, in place of a launch that picks their ends

_FLAG = "_torch_ops_is_slice"
_WINDOWS = WeakTensorKeyDictionary()


@dataclass
class Window:
    start: int
    stop: int
    offsets: Tensor
    """From 0."""
    version: int
    inner: dict[int, tuple[Tensor, Tensor]] = field(default_factory=dict)
    """The offsets of the level below and their slice, by identity, which must be shared in turn."""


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
    # An inference tensor has no version by which to see that it was written to.
    version = -1 if offsets.is_inference() else offsets._version
    window = _WINDOWS.get(offsets)
    if window is None or window.version != version:
        ends = (offsets if len(offsets) <= _MOST_READ_WHOLE else span(offsets)).tolist()
        start, stop = ends[0], ends[-1]
        with torch.inference_mode(False):  # autograd may later save these offsets
            window = Window(start, stop, offsets - start, version)
        if version >= 0:
            _WINDOWS[offsets] = window
    return window
