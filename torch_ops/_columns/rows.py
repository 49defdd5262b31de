"""What can be done with the rows of any column: a plain tensor, or any `Kind`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from .._library import ops
from .kind import AnyColumn, Kind, Move
from .marks import UNTYPED, carry_marks, has_mark, mark, marks_of
from .masked import MaskedKind, join_numbers, masked_if
from .sizes import surely_positive
from .tensors import align_left


def row_count(x: AnyColumn) -> int:
    return x.shape[0] if isinstance(x, Tensor) else x.rows


def has_rows(operand: object) -> bool:
    """False for scalars: numbers, and tensors with no dimensions, masked or not."""
    if isinstance(operand, (Tensor, MaskedKind)):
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
    if not isinstance(x, (Tensor, Kind)):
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


def with_valid(x: AnyColumn, valid: Tensor | None) -> Any:
    """Replaces the mask. Lists in the rows that it marks as missing must be empty already."""
    return masked_if(x, valid) if isinstance(x, Tensor) else x._with_valid(valid)


def masked_by(x: AnyColumn, valid: Tensor | None) -> Any:
    """Adds to the mask, under the same condition."""
    if valid is None:
        return x
    return MaskedKind._new(x, valid) if isinstance(x, Tensor) else x._masked_by(valid)


def emptied(x: AnyColumn, keep: Tensor) -> Any:
    """Drops the items of all lists in the rows where `keep` is false, without a read-back."""
    return x if isinstance(x, Tensor) else x._emptied(keep)


def hide(x: AnyColumn, valid: Tensor | None) -> Any:
    """Makes rows missing where `valid` is false."""
    if valid is None or valid is valid_of(x):
        return x
    return masked_by(emptied(x, valid), valid)


def map_parts(x: AnyColumn, function: Callable[[Tensor], Tensor]) -> Any:
    """`function` of each tensor of the column."""
    return function(x) if isinstance(x, Tensor) else x._map_tensors(function)


def map_tensors(x: AnyColumn, function: Callable[[Tensor], Tensor]) -> Any:
    """The same for a function that keeps a tensor's meaning, such as a move, and so its marks."""

    def keeping_marks(part: Tensor) -> Tensor:
        result = function(part)
        return result if result is part else mark(result, marks_of(part))

    return map_parts(x, keeping_marks)


def row_parts(x: AnyColumn) -> list[Tensor]:
    """Tensors with a row for each of the column's, which say all that there is to say of it.

    Rows are moved by moving those of the parts. A row of zeros is a blank, and missing if there is
    a mask.
    """
    return [x] if isinstance(x, Tensor) else x._row_parts()


def from_row_parts(like: AnyColumn, parts: Iterator[Tensor], move: Move) -> Any:
    """The column of rows that were moved out of `like`. It takes its parts from the iterator."""
    if isinstance(like, Tensor):
        return carry_marks(like, next(parts))
    return like._from_row_parts(parts, move)


def take_sized(
    x: AnyColumn, index: Tensor, missing: bool, distinct: bool, capacity: int | None
) -> tuple[Any, Tensor | None]:
    """`take_rows`, and the room needed by the items of the lists that it takes."""
    if isinstance(x, Tensor):
        values, found = ops.take.default(x, index, check=False)
        return masked_if(carry_marks(x, values), found if missing else None), None
    taken = [ops.take.default(part, index, check=False) for part in x._row_parts()]
    move = Move(distinct, capacity)
    rows = x._from_row_parts(iter([part for part, _ in taken]), move)
    return rows._masked_by(taken[0][1]) if missing and x.valid is None else rows, move.needed


def take_rows(x: AnyColumn, index: Tensor, *, missing: bool = False, distinct: bool = False) -> Any:
    """Rows by an unchecked index.

    An entry of -1 gives zeros or an empty list, which `missing` marks as such. `distinct` promises
    that no row is taken twice: lists then fit in a buffer of the input's size, with no read-back.
    """
    return take_sized(x, index, missing, distinct, None)[0]


def slice_rows(x: AnyColumn, start: int, stop: int) -> Any:
    """A view of rows [start, stop), which must be in range."""
    if isinstance(x, Tensor):
        return carry_marks(x, x[start:stop])
    valid = x._row_mask()
    return x._slice(start, stop, None if valid is None else valid[start:stop])


def every_nth_row(x: Kind, step: int) -> Any:
    # Inductor cannot lower a stepped slice of a size that depends on data.
    view = None if torch.compiler.is_compiling() else x._stepped(step)
    if view is not None:
        return view
    index = step * torch.arange((x.rows + step - 1) // step, device=x.device)
    return take_rows(x, index, distinct=True)


def entry_at(x: AnyColumn, row: int) -> Any:
    """One row, which must be in range, as a column's own type for it. It may read back."""
    if isinstance(x, Tensor):
        return x[row]
    if isinstance(x, MaskedKind) or x.valid is None or x.valid[row]:
        return x._entry(row)
    return None


def narrowed(x: Any) -> Any:
    """The same rows, without the bulk of a large buffer behind a small slice: see `windows.py`.

    Whatever works on all the items of its input calls this first. Any other operand passes.
    """
    return x._narrowed() if isinstance(x, Kind) else x


def largest_buffer(x: AnyColumn) -> int:
    """The most rows of any level."""
    return max([row_count(x), *map(largest_buffer, () if isinstance(x, Tensor) else x._children())])


def compacted(x: AnyColumn) -> Any:
    """A copy that holds only what is visible, with offsets from 0."""
    return carry_marks(x, x.clone()) if isinstance(x, Tensor) else x._compact()


def to_python(x: AnyColumn, as_bytes: bool = False) -> Any:
    if isinstance(x, Tensor):
        return x.tolist()
    items = x._to_python(as_bytes)
    return items if x.valid is None else _with_none(items, x.valid.tolist())


def _with_none(items: Any, valid: Any) -> Any:
    if not isinstance(valid, list):
        return items if valid else None
    return [_with_none(item, present) for item, present in zip(items, valid, strict=True)]


def untyped(
    count: int | None, device: torch.device | str = "cpu", dtype: torch.dtype | None = None
) -> Any:
    """`count` missing rows of no type; for None, no rows and no mask."""
    values = mark(torch.zeros(0 if count is None else count, dtype=dtype, device=device), UNTYPED)
    return values if count is None else MaskedKind._new(values, values.bool())


def is_untyped(x: object) -> bool:
    """Whether the column has no values, and nothing told its type: it takes the one it meets."""
    values: Any = x.values if isinstance(x, MaskedKind) else x
    if not has_mark(values, UNTYPED) or values.dim() != 1:
        return False
    # Rows without a mask, such as the zeros of spare room, can go on to hold real values.
    return isinstance(x, MaskedKind) or not surely_positive(values.shape[0])


def blank_rows(like: AnyColumn, count: int) -> Any:
    """Zeros, empty strings or empty lists of the type of `like`, none of them missing."""
    blank = (
        like.new_zeros((count, *like.shape[1:])) if isinstance(like, Tensor) else like._blank(count)
    )
    return mark(blank, UNTYPED) if is_untyped(like) else blank


def typed_like(x: AnyColumn, like: AnyColumn) -> Any:
    """The rows of the untyped `x`, in the type of `like`."""
    return with_valid(blank_rows(like, row_count(x)), row_mask(x))


def join_rows(columns: Sequence[AnyColumn], *, packed: bool = False) -> Any:
    """The rows of all the columns, without a read-back.

    `packed` promises that all offsets run from 0 to the end of their content, which spares a copy.
    """
    typed = [x for x in columns if not is_untyped(x)]
    if len(typed) == 0:
        count = sum([row_count(x) for x in columns])
        return with_valid(blank_rows(columns[0], count), _joined_mask(columns))
    if len(typed) < len(columns):
        columns = [typed_like(x, typed[0]) if is_untyped(x) else x for x in columns]
    first = columns[0]
    for x in columns:
        if family_of(x) != family_of(first):
            raise TypeError(f"cannot concatenate {family_of(first)} with {family_of(x)}")
    valid = _joined_mask(columns)
    if isinstance(first, Tensor):
        return join_numbers(columns, valid)
    return first._join(columns, valid, packed)


def _joined_mask(columns: Sequence[Any]) -> Tensor | None:
    masks = [row_mask(x) for x in columns]
    rank = max([0 if mask is None else mask.dim() for mask in masks])
    if rank == 0:
        return None
    parts = []
    for x, mask in zip(columns, masks, strict=True):
        shape = (row_count(x),) if rank == 1 else x.shape[:rank]
        if mask is None:
            mask = torch.ones(shape, dtype=torch.bool, device=x.device)
        parts.append(align_left(mask, rank).expand(shape))
    return torch.cat(parts)
