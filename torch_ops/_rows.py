"""What every kind of column can do with its rows. The other modules are built from these."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

from . import _containers as c
from ._library import ops

_T = TypeVar("_T")


def rows(x: c.Column) -> int:
    return x.shape[0] if isinstance(x, Tensor) else x.rows


def depth(x: object) -> int:
    return x.depth if isinstance(x, c.Ragged) else 0


def both(a: Tensor | None, b: Tensor | None) -> Any:
    """The conjunction of two optional masks."""
    if a is None or b is None:
        return b if a is None else a
    return align_left(a, b.dim()) & align_left(b, a.dim())


def align_left(tensor: Tensor, rank: int) -> Tensor:
    """Appends dimensions of size 1, so that broadcasting matches the leading ones."""
    for _ in range(rank - tensor.dim()):
        tensor = tensor.unsqueeze(-1)
    return tensor


_SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


def fill_where_not(valid: Tensor, values: Tensor, fill: Any) -> Tensor:
    """`torch.where`, with `valid` aligned on the left, for the wide unsigned types too."""
    valid = align_left(valid, values.dim())
    signed = _SIGNED.get(values.dtype)
    if signed is None or not isinstance(fill, Tensor) or fill.dtype != values.dtype:
        return torch.where(valid, values, fill)
    return torch.where(valid, values.view(signed), fill.view(signed)).view(values.dtype)


def arange(count: int, like: Tensor) -> Tensor:
    return torch.arange(count, device=like.device)


def map_tensors(x: _T, function: Callable[[Tensor], Tensor]) -> _T:
    def convert(part: Any) -> Any:
        if isinstance(part, c.Masked):
            return c.Masked(function(part.values), function(part.valid))
        if isinstance(part, c.Strings):
            return c.Strings(*map(convert, (part.data, part.bounds, part.valid, part.ends)))
        if isinstance(part, c.Ragged):
            return c.Ragged(*map(convert, (part.content, part.offsets, part.valid)))
        return None if part is None else function(part)

    return convert(x)


def valid_of(x: object) -> Tensor | None:
    return x.valid if isinstance(x, (c.Masked, c.Strings, c.Ragged)) else None


def row_mask(x: c.Column) -> Tensor | None:
    """The mask, with a row dimension even where one flag stands for a whole vector."""
    valid = valid_of(x)
    return valid.expand(rows(x)) if valid is not None and valid.dim() == 0 else valid


def item_mask(x: object) -> Tensor | None:
    """The mask of a column whose rows must be present or missing as a whole."""
    valid = valid_of(x)
    if valid is not None and valid.dim() != 1:
        raise ValueError(
            f"items must be missing as a whole here, but their mask is {valid.dim()}-D: "
            "call fill_none first"
        )
    return valid


def require_same_size(
    size: int, expected: int, message: str, error: type[Exception] = ValueError
) -> None:
    """Sizes that depend on data cannot be compared while tracing; they become an assertion."""
    if torch.compiler.is_compiling():
        # Dynamo takes only a constant message.
        torch._check(size == expected, lambda: "operands and masks must have one entry per row")
    elif size != expected:
        raise error(f"{message}: expected {expected}, but got {size}")


def values_of(x: c.Column, operation: str) -> Tensor:
    if isinstance(x, Tensor):
        return x
    if isinstance(x, c.Masked):
        return x.values
    raise TypeError(f"{operation} needs numbers, but got {type(x).__name__}")


def with_valid(x: c.Column, valid: Tensor | None) -> Any:
    """Replaces the mask. The lists that it marks as missing must be empty already."""
    if isinstance(x, c.Ragged):
        return c.Ragged(x.content, x.offsets, valid)
    if isinstance(x, c.Strings):
        return c.Strings(x.data, x.bounds, valid, x.ends)
    values = x.values if isinstance(x, c.Masked) else x
    return values if valid is None else c.Masked(values, valid)


def hide(x: c.Column, valid: Tensor | None) -> Any:
    """Makes rows missing where `valid` is false. Lists lose their items, without a read-back."""
    if valid is None:
        return x
    if not isinstance(x, c.Ragged):
        return with_valid(x, both(valid_of(x), valid))
    starts = x.starts
    stops = torch.where(valid, x.stops, starts)
    index, offsets, _ = ops.expand_ranges.capacity(starts, stops, rows(x.content), check=False)
    return c.Ragged(gather(x.content, index, distinct=True), offsets, both(x.valid, valid))


def sized(operator: Any, arguments: tuple[Any, ...], capacity: int | None) -> Any:
    """Calls an operator whose size depends on data. `needed` comes last: None if it read back."""
    if capacity is None:
        return (*operator.default(*arguments, check=False), None)
    return operator.capacity(*arguments, capacity, check=False)


def bounded(result: Any, needed: Tensor | None, capacity: int | None, check: bool) -> Any:
    """What a method that takes a capacity returns."""
    if capacity is None:
        return result
    if not check:
        return result, needed
    ops.check_capacity.default(needed, capacity)
    return result


def size_from(tensor: Tensor) -> int:
    """Reads a size back. When traced it is a new symbol."""
    size: Any = tensor.item()
    torch._check(size >= 0)
    return size


def gather_sized(
    x: c.Column, index: Tensor, missing: bool, distinct: bool, capacity: int | None
) -> tuple[Any, Tensor | None]:
    """`gather`, and the room needed by the items of the lists that it takes."""

    def pick(table: Tensor) -> Tensor:
        return ops.take.default(table, index, check=False)[0]

    gathered: c.Column
    needed = found = None
    if isinstance(x, c.Ragged):
        room = rows(x.content) if distinct and capacity is None else capacity
        ranges = (pick(x.starts), pick(x.stops))
        items, offsets, needed = sized(ops.expand_ranges, ranges, room)
        gathered = c.Ragged(gather(x.content, items, distinct=distinct), offsets)
    elif isinstance(x, c.Strings):
        gathered = c.Strings(x.data, pick(x.starts), None, pick(x.stops))
    else:
        gathered, found = ops.take.default(values_of(x, "take"), index, check=False)
    valid = row_mask(x)
    if valid is not None:
        return with_valid(gathered, pick(valid)), needed
    if missing:
        if found is None:
            found = (index >= 0) & (index < rows(x))
        return with_valid(gathered, found), needed
    return gathered, needed


def gather(x: c.Column, index: Tensor, *, missing: bool = False, distinct: bool = False) -> Any:
    """Rows by an unchecked index.

    An entry of -1 gives zeros or an empty list, which `missing` marks as such. `distinct` promises
    that no row is taken twice: lists then fit in a buffer of the input's size, with no read-back.
    """
    return gather_sized(x, index, missing, distinct, None)[0]


def slice_rows(x: c.Column, start: int, stop: int) -> Any:
    """A view of rows [start, stop), which must be in range."""
    valid = row_mask(x)
    valid = None if valid is None else valid[start:stop]
    if isinstance(x, c.Ragged):
        return c.Ragged(x.content, x.offsets[start : stop + 1], valid)
    if isinstance(x, c.Strings):
        if x.ends is None:
            return c.Strings(x.data, x.bounds[start : stop + 1], valid)
        return c.Strings(x.data, x.bounds[start:stop], valid, x.ends[start:stop])
    return with_valid(values_of(x, "slicing")[start:stop], valid)


def span(offsets: Tensor) -> Tensor:
    """The first and the last offset: one list of everything visible."""
    return torch.stack((offsets[0], offsets[-1]))


def visible_content(x: c.Ragged) -> Any:
    """The rows of the content that the lists hold: a view in eager, and a copy when traced."""
    if torch.compiler.is_compiling():
        index, _ = ops.expand_ranges.default(*span(x.offsets).split(1), check=False)
        return gather(x.content, index, distinct=True)
    return slice_rows(x.content, *span(x.offsets).tolist())


def trimmed(inner: c.Ragged, outer_offsets: Tensor) -> c.Ragged:
    """`inner`, with the lists that no outer list holds made empty."""
    ends = ops.flatten_offsets.default(span(outer_offsets), inner.offsets, check=False)
    return c.Ragged(inner.content, inner.offsets.long().clamp(ends[0], ends[1]), inner.valid)


def used_items(offsets: Tensor, size: int, item_valid: Tensor | None = None) -> Tensor:
    """Which of `size` items some list holds, and are valid."""
    one = torch.ones(1, dtype=torch.bool, device=offsets.device)
    return ops.broadcast.default(one, span(offsets), size, item_valid, check=False)


def compact(x: Any, *, capacity: int | None = None, check: bool = True) -> Any:
    """A copy that holds only what is visible, with offsets from 0.

    Slices and views keep their whole buffers, which `to`, pickling and work on all items pay for.
    `capacity` is for `Strings`, and counts bytes.
    """
    if isinstance(x, c.Strings):
        if capacity is None:
            data, offsets = ops.compact_strings.default(
                x.data, x.starts, x.stops, x.valid, check=False
            )
            needed = None
        else:
            data, offsets, needed = ops.compact_strings.capacity(
                x.data, x.starts, x.stops, capacity, x.valid, check=False
            )
        valid = None if x.valid is None else x.valid.clone()
        return bounded(c.Strings(data, offsets, valid), needed, capacity, check)
    if capacity is not None:
        raise TypeError(f"only Strings compact to a capacity, but this is a {type(x).__name__}")
    if isinstance(x, c.Ragged):
        valid = None if x.valid is None else x.valid.clone()
        return c.Ragged(compact(visible_content(x)), x.offsets - x.offsets[0], valid)
    return map_tensors(x, torch.clone)


def resolve_axis(x: object, axis: int, lowest: int = 0) -> int:
    """`axis` counted from 0, where `depth` is the last."""
    if isinstance(axis, (tuple, list)):
        raise TypeError(f"axis must be one integer, but is {axis}")
    last = depth(x)
    resolved = axis + last + 1 if axis < 0 else axis
    if not lowest <= resolved <= last:
        raise IndexError(f"axis must name a level from {lowest} to {last} here, but is {axis}")
    return resolved


def lists_at(x: Any, axis: int) -> c.Ragged:
    """The level whose lists run along `axis`: `x` itself for axis 1. Unused lists are empty."""
    for _ in range(axis - 1):
        x = trimmed(x.content, x.offsets)
    return x


def replace_at(x: Any, axis: int, column: Any) -> Any:
    """`x` with the level that `lists_at` names replaced by a column of as many rows."""
    if axis == 1:
        return column
    return c.Ragged(replace_at(x.content, axis - 1, column), x.offsets, x.valid)


def leaf_of(x: Any) -> Any:
    return leaf_of(x.content) if isinstance(x, c.Ragged) else x


def with_leaf(x: Any, leaf: Any) -> Any:
    return replace_at(x, depth(x) + 1, leaf)


def as_one_list(x: c.Column) -> c.Ragged:
    return c.Ragged(with_valid(x, row_mask(x)), torch.arange(2, device=x.device) * rows(x))
