"""What can be done with the rows of any column: a plain tensor, or any `Kind`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from .._library import ops
from .kind import AnyColumn, Entry, Kind, Move, SameKind
from .masked import MaskedKind, NumbersKind, join_numbers, masked_if
from .sizes import between
from .tensors import align_left
from .untyped import UntypedKind, untyped_of

_Operand = TypeVar("_Operand")


def row_count(x: AnyColumn) -> int:
    return x.shape[0] if isinstance(x, Tensor) else x.rows


def dimensions(x: AnyColumn) -> int:
    """The rows, the list levels and the dense dimensions. Records have what all fields have."""
    return x.dim() if isinstance(x, Tensor) else x._dimensions()


def is_column(operand: object) -> bool:
    return isinstance(operand, (Tensor, Kind))


def has_rows(operand: object) -> bool:
    """False for scalars: numbers, and tensors with no dimensions, masked or not."""
    if isinstance(operand, (Tensor, NumbersKind)):
        return len(operand.shape) > 0
    return isinstance(operand, Kind)


def family_of(x: AnyColumn) -> str:
    return "numbers" if isinstance(x, Tensor) else x._family


def nesting(x: AnyColumn) -> int:
    """The most levels of lists and records above any number or string."""
    deepest = 0
    for child in () if isinstance(x, Tensor) else x._children():
        deepest = max(deepest, 1 + nesting(child))
    return deepest


def require_column(name: str, x: object) -> None:
    if isinstance(x, Tensor) and x.dim() > 0:
        return
    if not is_column(x):
        raise TypeError(
            f"{name} must be a tensor, Masked, Strings, Ragged or Record, but is {type(x).__name__}"
        )
    if not has_rows(x):
        raise ValueError(f"{name} must have at least 1 dimension, but has none")


def validate(x: AnyColumn) -> None:
    """Checks every level as the factories do, for a column that may not have come from one."""
    if isinstance(x, Kind):
        x._check_parts()
        for child in x._children():
            validate(child)


def values_of(x: object, operation: str) -> Tensor:
    """The numbers of a column, or an error that says what it holds instead."""
    if isinstance(x, Tensor):
        return x
    if isinstance(x, Kind):
        return x._numbers(operation)
    raise TypeError(f"{operation} needs numbers, but got {type(x).__name__}")


def with_values(like: AnyColumn, values: Tensor, valid: Tensor | None) -> AnyColumn:
    """A column of `values`, which were moved or picked out of `like`, and so share its type."""
    return (
        like._holding(values, valid) if isinstance(like, NumbersKind) else masked_if(values, valid)
    )


def valid_of(x: object) -> Tensor | None:
    return x.valid if isinstance(x, Kind) else None


def row_mask(x: AnyColumn) -> Tensor | None:
    """The mask, with a row dimension even where one flag stands for a whole vector."""
    return None if isinstance(x, Tensor) else x._row_mask()


def item_mask(x: object) -> Tensor | None:
    """The mask of a column whose rows must be present or missing as a whole."""
    valid = x.valid if isinstance(x, Kind) else None
    if valid is not None and valid.dim() != 1:
        raise ValueError(
            f"items must be missing as a whole here, but their mask is {valid.dim()}-D: "
            "call fill_none first"
        )
    return valid


def with_valid(x: AnyColumn, valid: Tensor | None) -> AnyColumn:
    """Replaces the mask. Lists in the rows that it marks as missing must be empty already."""
    return masked_if(x, valid) if isinstance(x, Tensor) else x._with_valid(valid)


def masked_by(x: AnyColumn, valid: Tensor | None) -> AnyColumn:
    """Adds to the mask, under the same condition."""
    if valid is None:
        return x
    return MaskedKind._new(x, valid) if isinstance(x, Tensor) else x._masked_by(valid)


def emptied(x: SameKind, keep: Tensor) -> SameKind:
    """Drops the items of all lists in the rows where `keep` is false, without a read-back."""
    return x._emptied(keep) if isinstance(x, Kind) else x


def hide(x: AnyColumn, valid: Tensor | None) -> AnyColumn:
    """Makes rows missing where `valid` is false."""
    if valid is None or valid is valid_of(x):
        return x
    return masked_by(emptied(x, valid), valid)


def map_tensors(x: SameKind, function: Callable[[Tensor], Tensor]) -> SameKind:
    """`function` of each tensor of the column, whose meaning it must keep, as a move does."""
    return cast("SameKind", function(x) if isinstance(x, Tensor) else x._map_tensors(function))


def row_parts(x: AnyColumn) -> list[Tensor]:
    """Tensors with a row for each of the column's, which say all that there is to say of it.

    Rows are moved by moving those of the parts. A row of zeros is a blank, and missing if there is
    a mask.
    """
    return [x] if isinstance(x, Tensor) else x._row_parts()


def from_row_parts(like: AnyColumn, parts: Iterator[Tensor], move: Move) -> AnyColumn:
    """The column of rows that were moved out of `like`. It takes its parts from the iterator."""
    return next(parts) if isinstance(like, Tensor) else like._from_row_parts(parts, move)


def take_sized(
    x: AnyColumn, index: Tensor, missing: bool, distinct: bool, capacity: int | None
) -> tuple[AnyColumn, Tensor | None]:
    """`take_rows`, and the room needed by the items of the lists that it takes."""
    if isinstance(x, Tensor):
        values, found = ops.take.default(x, index, check=False)
        return masked_if(values, found if missing else None), None
    taken = [ops.take.default(part, index, check=False) for part in x._row_parts()]
    move = Move(distinct, capacity)
    rows = x._from_row_parts(iter([part for part, _ in taken]), move)
    return rows._masked_by(taken[0][1]) if missing and x.valid is None else rows, move.needed


def take_rows(
    x: AnyColumn, index: Tensor, *, missing: bool = False, distinct: bool = False
) -> AnyColumn:
    """Rows by an unchecked index.

    An entry of -1 gives zeros or an empty list, which `missing` marks as such. `distinct` promises
    that no row is taken twice: lists then fit in a buffer of the input's size, with no read-back.
    """
    return take_sized(x, index, missing, distinct, None)[0]


def slice_rows(x: AnyColumn, start: int, stop: int) -> AnyColumn:
    """A view of rows [start, stop), which must be in range."""
    if isinstance(x, Tensor):
        return between(x, start, stop)
    valid = x._row_mask()
    return x._slice(start, stop, None if valid is None else between(valid, start, stop))


def every_nth_row(x: AnyColumn, step: int) -> AnyColumn:
    if isinstance(x, Tensor):
        return x[::step]
    # Inductor cannot lower a stepped slice of a size that depends on data.
    view = None if torch.compiler.is_compiling() else x._stepped(step)
    if view is not None:
        return view
    index = step * torch.arange((x.rows + step - 1) // step, device=x.device)
    return take_rows(x, index, distinct=True)


def entry_at(x: AnyColumn, row: int) -> Entry:
    """One row, which must be in range, as a column's own type for it. It may read back."""
    if isinstance(x, Tensor):
        return x[row]
    if isinstance(x, MaskedKind) or x.valid is None or x.valid[row]:
        return x._entry(row)
    return None


def narrowed(x: _Operand, uses: int = 1) -> _Operand:
    """The same rows, without the bulk of a large buffer behind a small slice: see `windows.py`.

    Whatever works on all the items of its input calls this first. Any other operand passes. A call
    that takes many such slices gives their number as `uses`, since their buffers add up.
    """
    return x._narrowed(uses) if isinstance(x, Kind) else x


def largest_buffer(x: AnyColumn) -> int:
    """The most rows of any level."""
    return max([row_count(x), *map(largest_buffer, () if isinstance(x, Tensor) else x._children())])


def compacted(x: SameKind) -> SameKind:
    """A copy that holds only what is visible, with offsets from 0."""
    return cast("SameKind", x.clone() if isinstance(x, Tensor) else x._compact())


def to_python(x: AnyColumn, as_bytes: bool = False) -> Any:
    if isinstance(x, Tensor):
        return x.tolist()
    items = x._to_python(as_bytes)
    return items if x.valid is None else _with_none(items, x.valid.tolist())


def _with_none(items: Any, valid: Any) -> Any:
    if not isinstance(valid, list):
        return items if valid else None
    return [_with_none(item, present) for item, present in zip(items, valid, strict=True)]


def blank_rows(like: AnyColumn, count: int) -> AnyColumn:
    """Zeros, empty strings or empty lists of the type of `like`, none of them missing."""
    if isinstance(like, Tensor):
        return like.new_zeros((count, *like.shape[1:]))
    return like._blank(count)


def typed_like(x: AnyColumn, like: AnyColumn) -> AnyColumn:
    """If `x` has no type, its rows in the type of `like`."""
    if not isinstance(x, UntypedKind):
        return x
    if isinstance(like, (Tensor, NumbersKind)) and (len(x.shape) > 1 or len(like.shape) == 1):
        return with_values(like, x.values.to(like.dtype), x.valid)
    return x if len(x.shape) > 1 else with_valid(blank_rows(like, x.rows), row_mask(x))


def join_rows(columns: Sequence[AnyColumn], *, packed: bool = False) -> AnyColumn:
    """The rows of all the columns.

    `packed` promises that all offsets run from 0 to the end of their content, which spares a copy.
    """
    typed = [x for x in columns if not isinstance(x, UntypedKind)]
    if len(typed) < len(columns):
        model = typed[0] if typed else columns[0]
        for x in () if typed else columns:
            model = x if dimensions(x) > dimensions(model) else model
        columns = [typed_like(x, model) for x in columns]
    first = columns[0]
    for x in columns:
        if family_of(x) != family_of(first):
            raise TypeError(f"cannot concatenate {family_of(first)} with {family_of(x)}")
    valid = _joined_mask(columns)
    if not typed:
        return untyped_of(torch.cat([values_of(x, "concatenate") for x in columns]), valid)
    if isinstance(first, Tensor):
        return join_numbers(columns, valid)
    return first._join(columns, valid, packed)


def _joined_mask(columns: Sequence[AnyColumn]) -> Tensor | None:
    masks = [row_mask(x) for x in columns]
    rank = max([0 if mask is None else mask.dim() for mask in masks])
    if rank == 0:
        return None
    parts = []
    for x, mask in zip(columns, masks, strict=True):
        shape = (row_count(x),) if rank == 1 else values_of(x, "concatenate").shape[:rank]
        if mask is None:
            mask = torch.ones(shape, dtype=torch.bool, device=x.device)
        parts.append(align_left(mask, rank).expand(shape))
    return torch.cat(parts)
