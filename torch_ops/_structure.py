"""Reshaping lists, and dealing with what is missing.

A method with `capacity` reads no size back. It raises if the result does not fit; with
`check=False` it returns `(result, needed)` instead.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from . import _containers as c
from . import _python_lists, _reduce, _rows
from ._library import ops


def lengths(x: c.Ragged) -> Tensor:
    return (x.stops - x.starts).long()


def num(x: c.Ragged, axis: int = 1) -> Any:
    """The length of each list along `axis`, missing items included. Axis 0 gives the row count."""
    axis = _rows.resolve_axis(x, axis)
    if axis == 0:
        return x.rows
    lists = _rows.lists_at(x, axis)
    return _rows.replace_at(x, axis, _rows.with_valid(lengths(lists), lists.valid))


def local_index(x: c.Ragged, axis: int = -1) -> Any:
    """The position of each item in its list along `axis`."""
    axis = _rows.resolve_axis(x, axis)
    if axis == 0:
        return _rows.arange(x.rows, x.offsets)
    lists = _rows.lists_at(x, axis)
    positions = ops.local_index.default(lists.offsets, _rows.rows(lists.content), check=False)
    return _rows.replace_at(x, axis + 1, positions)


def firsts(x: c.Ragged, axis: int = 1) -> Any:
    """The first item of each list along `axis`; missing for an empty one."""
    axis = _rows.resolve_axis(x, axis, 1)
    lists = _rows.lists_at(x, axis)
    index = torch.where(lengths(lists) > 0, lists.starts, -1)
    return _rows.replace_at(
        x, axis, _rows.gather(lists.content, index, missing=True, distinct=True)
    )


def _column_at(x: Any, axis: int) -> Any:
    """The column whose rows are the items along `axis`."""
    for _ in range(axis):
        x = x.content
    return x


def is_none(x: Any, axis: int = 0) -> Any:
    """True where an item along `axis` is missing."""
    axis = _rows.resolve_axis(x, axis)
    column = _column_at(x, axis)
    valid = _rows.valid_of(column)
    if valid is None:
        valid = torch.ones(_rows.rows(column), dtype=torch.bool, device=column.device)
    return _rows.replace_at(x, axis + 1, ~valid)


def _filled_strings(strings: c.Strings, valid: Tensor, value: Any) -> c.Strings:
    filler = _python_lists.one_string(value, strings.device).data
    start = strings.data.shape[0]
    return c.Strings(
        torch.cat((strings.data, filler)),
        torch.where(valid, strings.starts.long(), start),
        None,
        torch.where(valid, strings.stops.long(), start + filler.shape[0]),
    )


def _filled_numbers(x: Any, leaf: c.Masked, value: Any) -> Any:
    values, still_valid = leaf.values, None
    if isinstance(value, (Tensor, c.Masked)):
        if isinstance(x, c.Ragged) and len(value.shape) >= values.dim():
            value = _rows.leaf_of(_reduce.broadcast(x, value))
        if isinstance(value, c.Masked):
            still_valid = ~_rows.both(~leaf.valid, ~value.valid)
            value = value.values
    # A float among integers promotes them, as in torch. Anything else must fit.
    is_float = value.is_floating_point() if isinstance(value, Tensor) else isinstance(value, float)
    if values.is_floating_point() or not is_float:
        value = _reduce.scalar_like("the fill value", value, values)
    return _rows.with_valid(_rows.fill_where_not(leaf.valid, values, value), still_valid)


def fill_none(x: Any, value: Any, axis: int = -1) -> Any:
    """Replaces what is missing along `axis`: lists by `[]`, and strings by a string.

    Numbers take a number, a tensor like one item, or a tensor with one item per row.
    """
    axis = _rows.resolve_axis(x, axis)
    column = _column_at(x, axis)
    valid = _rows.valid_of(column)
    if isinstance(column, c.Ragged):
        if not isinstance(value, (list, tuple)) or len(value) > 0:
            raise ValueError(f"missing lists can only be filled with [], but got {value!r}")
        column = _rows.with_valid(column, None)
    elif isinstance(column, c.Strings) and valid is not None:
        column = _filled_strings(column, valid, value)
    elif isinstance(column, c.Masked):
        column = _filled_numbers(x, column, value)
    return _rows.replace_at(x, axis + 1, column)


def keep_items(x: c.Ragged, keep: Tensor, capacity: int | None) -> tuple[c.Ragged, Tensor | None]:
    """The items at which `keep` is true, and the room that they need."""
    if isinstance(x.content, Tensor):
        content, offsets, needed = _rows.sized(
            ops.drop_none, (x.content, x.offsets, keep), capacity
        )
    else:
        index, offsets, needed = _rows.sized(ops.drop_none_index, (x.offsets, keep), capacity)
        # Where a size is read back anyway, the levels below get exact sizes too: later work on all
        # their items would otherwise cost as much as before the selection.
        content = _rows.gather(x.content, index, distinct=capacity is not None)
    return c.Ragged(content, offsets, x.valid), needed


def _drop_items(x: c.Ragged, capacity: int | None) -> tuple[c.Ragged, Tensor | None]:
    valid = _rows.item_mask(x.content)
    if valid is None and capacity is None:
        return x, None
    if valid is None:
        valid = torch.ones(_rows.rows(x.content), dtype=torch.bool, device=x.device)
    present = c.Ragged(_rows.with_valid(x.content, None), x.offsets, x.valid)
    return keep_items(present, valid, capacity)


def _drop_rows(x: Any, capacity: int | None) -> tuple[Any, Tensor | None]:
    kept, needed = _drop_items(_rows.as_one_list(x), capacity)
    return kept.content, needed


def drop_none(
    x: Any, axis: int | None = None, *, capacity: int | None = None, check: bool = True
) -> Any:
    """Removes what is missing along `axis`, or at every level. NaN is not missing.

    With every level, `capacity` counts the innermost items, and the rows cannot be missing: their
    number would have to be read back.
    """
    last = _rows.depth(x)
    levels = list(range(last + 1)) if axis is None else [_rows.resolve_axis(x, axis)]
    needed = None
    for level in levels:
        final = level == levels[-1]
        if not final and _rows.valid_of(_column_at(x, level)) is None:
            continue
        if level == 0:
            if capacity is not None and not final:
                raise ValueError("missing rows cannot be dropped within a capacity: pass an axis")
            x, needed = _drop_rows(x, capacity)
        else:
            lists = _rows.lists_at(x, level)
            room = capacity if final or capacity is None else _rows.rows(lists.content)
            lists, needed = _drop_items(lists, room)
            x = _rows.replace_at(x, level, lists)
    return _rows.bounded(x, needed, capacity, check)


def _join_lists(x: c.Ragged) -> c.Ragged:
    inner: Any = x.content
    offsets = ops.flatten_offsets.default(x.offsets, inner.offsets, check=False)
    return c.Ragged(inner.content, offsets, x.valid)


def flatten(
    x: c.Ragged, axis: int | None = 1, *, capacity: int | None = None, check: bool = True
) -> Any:
    """Removes the list level `axis`, and with it its missing lists. Missing items stay.

    `axis=None` removes all levels and the missing items too. `capacity` is for those two axes,
    1 and None, whose row count depends on the data.
    """
    if axis is None:
        while x.depth > 1:
            x = _join_lists(x)
        if _rows.valid_of(x.content) is not None:
            kept, needed = _drop_items(c.Ragged(x.content, _rows.span(x.offsets)), capacity)
            return _rows.bounded(kept.content, needed, capacity, check)
        axis = 1
    axis = _rows.resolve_axis(x, axis)
    if axis == 0:
        return drop_none(x, 0, capacity=capacity, check=check)
    if axis > 1:
        if capacity is not None:
            raise ValueError(f"flattening axis {axis} reads nothing back, and takes no capacity")
        return _rows.replace_at(x, axis - 1, _join_lists(_column_at(x, axis - 2)))
    if capacity is None:
        return _rows.visible_content(x)
    index, _, needed = _rows.sized(ops.expand_ranges, _rows.span(x.offsets).split(1), capacity)
    return _rows.bounded(_rows.gather(x.content, index, distinct=True), needed, capacity, check)


def pad_none(
    x: c.Ragged,
    target: int,
    axis: int = 1,
    *,
    clip: bool = False,
    capacity: int | None = None,
    check: bool = True,
) -> Any:
    """Pads lists with missing items to at least `target`, or with `clip` to exactly that.

    Missing lists stay missing. Clipping reads nothing back, even without a capacity.
    """
    axis = _rows.resolve_axis(x, axis)
    if axis == 0:
        padded = pad_none(_rows.as_one_list(x), target, clip=clip, capacity=capacity, check=check)
        return (padded[0].content, padded[1]) if isinstance(padded, tuple) else padded.content
    lists = _rows.lists_at(x, axis)
    padded_lists = lists.valid
    if axis > 1:
        padded_lists = _rows.used_items(
            _rows.lists_at(x, axis - 1).offsets, lists.rows, lists.valid
        )
    room = lists.rows * target if clip and capacity is None else capacity
    if room is None:
        index, offsets = ops.pad_index.default(lists.offsets, target, padded_lists, check=False)
        needed = None
    else:
        index, offsets, needed = ops.pad_index.capacity(
            lists.offsets, target, room, padded_lists, clip=clip, check=False
        )
    content = _rows.gather(lists.content, index, missing=True, distinct=True)
    result = _rows.replace_at(x, axis, c.Ragged(content, offsets, lists.valid))
    return _rows.bounded(result, needed, capacity, check)
