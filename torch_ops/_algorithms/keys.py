"""Keys, which are strings or integers: finding them in a column, and handing them to operators."""

from __future__ import annotations

from typing import TypeAlias, TypeGuard

import torch
from torch import Tensor

from .._columns.kind import AnyColumn, SameKind
from .._columns.masked import NumbersKind, masked_if
from .._columns.ragged import RaggedKind, visible_items
from .._columns.record import RecordKind
from .._columns.rows import narrowed, row_count, valid_of
from .._columns.strings import StringsKind, empty_strings
from .._columns.tensors import per_cell
from .._columns.untyped import is_untyped
from .levels import innermost, leaf_of

Integers: TypeAlias = Tensor | NumbersKind
Keys: TypeAlias = StringsKind | Integers


def _holds_nothing(leaf: object) -> bool:
    """Numbers with no item present, which is how pandas and others store blank strings."""
    if not isinstance(leaf, (Tensor, NumbersKind)) or len(leaf.shape) != 1:
        return False
    if is_untyped(leaf) or torch.compiler.is_compiling():
        return is_untyped(leaf)
    valid = valid_of(leaf)
    return row_count(leaf) == 0 if valid is None else not valid.any()


def described(leaf: object) -> str:
    if isinstance(leaf, (Tensor, NumbersKind)):
        return f"{type(leaf).__name__} of {leaf.dtype}"
    fields = f" of the fields {leaf.fields}" if isinstance(leaf, RecordKind) else ""
    return type(leaf).__name__ + fields


def strings_of(column: AnyColumn, name: str) -> StringsKind:
    """The strings of a column, under any list levels."""
    leaf = leaf_of(column)
    if isinstance(leaf, StringsKind):
        return leaf
    if not _holds_nothing(leaf):
        raise TypeError(
            f"{name} must be Strings or a Ragged of them, but got {described(leaf)}; "
            "see Strings.from_list and from_arrow"
        )
    return empty_strings(row_count(leaf), valid_of(leaf), leaf.device)


def is_integers(leaf: object) -> TypeGuard[Integers]:
    """Of any width and sign, or bool."""
    return (
        isinstance(leaf, (Tensor, NumbersKind))
        and not (leaf.dtype.is_floating_point or leaf.dtype.is_complex)
        and not is_untyped(leaf)
    )


def keys_of(column: AnyColumn, name: str, like: object = None) -> Keys:
    """The strings or integers of a column, under any list levels.

    They must be of the same sort as the keys `like`. A column of nothing takes that sort, and
    without one counts as strings.
    """
    if isinstance(like, StringsKind):
        return strings_of(column, name)
    leaf = leaf_of(column)
    if is_integers(leaf) or (like is None and isinstance(leaf, StringsKind)):
        return leaf
    if not _holds_nothing(leaf):
        wanted = "Strings or integers," if like is None else "integers"
        raise TypeError(f"{name} must be {wanted} or a Ragged of them, but got {described(leaf)}")
    if like is None:
        return strings_of(leaf, name)
    zeros = torch.zeros(row_count(leaf), dtype=torch.int64, device=leaf.device)
    return masked_if(zeros, valid_of(leaf))


def narrowed_lists(column: SameKind) -> SameKind:
    """A lookup touches only the visible strings of a plain column, so that needs no read-back."""
    return column if isinstance(column, StringsKind) else narrowed(column)


def seen_strings(x: AnyColumn, strings: StringsKind) -> Tensor | None:
    """Which of the column's `strings` are present, and lie in its lists."""
    return (
        visible_items(innermost(x), strings.valid) if isinstance(x, RaggedKind) else strings.valid
    )


def string_parts(strings: StringsKind, as_view: bool) -> tuple[Tensor, ...]:
    """A column as the arguments of an operator, or of its `.view` overload."""
    return (
        (strings.data, strings.starts, strings.stops) if as_view else (strings.data, strings.bounds)
    )


def integer_parts(integers: AnyColumn) -> tuple[Tensor, Tensor | None]:
    """The values and a mask of their shape, as the operators take them."""
    if isinstance(integers, Tensor):
        return integers, None
    values, valid = integers._numbers("a lookup"), integers.valid
    is_whole = valid is None or valid.dim() == values.dim()
    return values, valid if valid is None or is_whole else per_cell(valid, values)
