"""Lists whose content is gathered from a tensor's rows only when something first reads it.

Until then the instance has no `content` of its own, so a reducer can find the rows where they lie,
and all other code meets an ordinary column.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .ragged import RaggedKind
from .rows import take_rows

_ATTRIBUTE = "_gather"
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_NARROWEST_ROW = 16  # bytes. Narrower rows cost less to copy than their index does to keep


class Gather(NamedTuple):
    source: Tensor
    order: Tensor
    version: int


def _version(tensor: Tensor) -> int:
    return -1 if tensor.is_inference() else tensor._version


def _is_worth_deferring(source: object) -> bool:
    if torch.compiler.is_compiling() or type(source) not in (Tensor, torch.nn.Parameter):
        return False
    assert isinstance(source, Tensor)
    is_wide = source.shape[1:].numel() * source.element_size() >= _NARROWEST_ROW
    return is_wide and source.dtype in _FLOATS


def gathered_lists(source: Any, order: Tensor, offsets: Tensor) -> Any:
    """Lists of the rows of `source` that `order` names, each at most once."""
    if not _is_worth_deferring(source):
        return RaggedKind._new(take_rows(source, order, distinct=True), offsets)
    lists = RaggedKind._new(None, offsets)
    source = source if torch.is_grad_enabled() else source.detach()
    vars(lists)[_ATTRIBUTE] = Gather(source, order, _version(source))
    del vars(lists)["content"]
    return lists


def pending_gather(x: object) -> Gather | None:
    """What stands in for the content of `x`, if nothing has read that yet. None while tracing."""
    gather = None if torch.compiler.is_compiling() else getattr(x, _ATTRIBUTE, None)
    if gather is not None and gather.version != _version(gather.source):
        raise RuntimeError(
            "the content given to from_index was changed in place before its rows were copied: "
            "call compact() on the lists before that change, or pass a clone"
        )
    return gather


class ContentOnFirstUse:
    """The class attribute that Python turns to where an instance has no `content`."""

    def __get__(self, x: Any, owner: type | None = None) -> Any:
        if x is None:
            return self
        if torch.compiler.is_compiling():
            return take_rows(x._gather.source, x._gather.order)
        gather = pending_gather(x)
        if gather is None:  # another thread has just been here
            return vars(x)["content"]
        # The modes under which the lists were made decide on the gradient, not those of this read.
        with torch.inference_mode(False), torch.enable_grad():
            content = take_rows(gather.source, gather.order)
        # What a CUDA graph captures is not computed until it is replayed.
        if not (content.is_cuda and torch.cuda.is_current_stream_capturing()):
            content = vars(x).setdefault("content", content)
            vars(x).pop(_ATTRIBUTE, None)
        return content
