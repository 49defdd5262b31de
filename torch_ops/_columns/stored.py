"""Columns that are put together field by field, as by a pickle, and their checks."""

from __future__ import annotations

import dataclasses
import sys
from types import FrameType
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_leaves

from .kind import Kind
from .masked import MaskedKind
from .ragged import RaggedKind
from .regular import ITEMS, ROWS, RegularKind
from .untyped import EmptyKind, NullsKind
from .windows import can_read

State = dict[str, Any]

# Release 0.1 saved these bits in an attribute of a tensor.
_MARKS = "_torch_ops_marks"
_UNTYPED = 1
_FIXED = {ROWS: 4, ITEMS: 2}


def state_of(column: Any) -> State:
    return {field.name: getattr(column, field.name) for field in dataclasses.fields(column)}


def _is_cast(old: object, new: object) -> bool:
    if not isinstance(old, Tensor) or not isinstance(new, Tensor) or old is new:
        return old is new
    are_floats = old.is_floating_point() and new.is_floating_point()
    return are_floats and old.dtype != new.dtype and old.shape == new.shape


def assign_cast(column: Kind, name: str, value: object) -> None:
    """The only assignment that a column allows: of a field with its floats in another dtype.

    That is how Lightning gives its copy of a batch the model's precision.
    """
    (olds, before), (news, after) = tree_flatten(vars(column).get(name)), tree_flatten(value)
    if name not in vars(column) or before != after or not all(map(_is_cast, olds, news)):
        raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")
    vars(column)[name] = value


def _marks_of(part: object) -> int:
    return getattr(part, _MARKS, 0) if isinstance(part, Tensor) else 0


def _as_column(part: Any) -> Any:
    is_empty = _marks_of(part) & _UNTYPED and part.shape == (0,)
    return EmptyKind._new(part.detach()) if is_empty else part


def _migrated(cls: type[Kind], state: State) -> tuple[type[Kind], State]:
    """Marks become kinds. `detach` gives the same tensor without them."""
    if "columns" in state:
        return cls, state | {"columns": {k: _as_column(x) for k, x in state["columns"].items()}}
    if issubclass(cls, MaskedKind) and _marks_of(state["values"]) & _UNTYPED:
        return NullsKind._new, state | {"values": state["values"].detach()}
    if not issubclass(cls, RaggedKind):
        return cls, state
    state = state | {"content": _as_column(state["content"])}
    axes = tuple(axis for axis, bit in _FIXED.items() if _marks_of(state["offsets"]) & bit)
    if not axes:
        return cls, state
    return RegularKind._new, state | {"offsets": state["offsets"].detach(), "_fixed_axes": axes}


def _are_tensors_filled() -> bool:
    """`torch.load` fills them only afterwards for its old format, and never under `skip_data`."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_name != "_legacy_load":
        frame = frame.f_back
    return frame is None and not torch.serialization._serialization_tls.skip_data


def restore(column: Kind, state: State) -> None:
    """Fills a blank column. Those within it have been restored, and so checked, before it."""
    cls, state = _migrated(type(column), state)
    object.__setattr__(column, "__class__", cls)
    vars(column).update(state)
    # A mapped pytree may hold other things than tensors.
    has_data = all(isinstance(leaf, Tensor) and can_read(leaf) for leaf in tree_leaves(column))
    if has_data and _are_tensors_filled():
        try:
            column._check_parts()
        except (RuntimeError, TypeError, ValueError) as error:
            raise ValueError(f"a saved {cls.__name__} is damaged: {error}") from None
