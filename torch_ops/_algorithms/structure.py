"""Counting, flattening, padding and compacting lists."""

from __future__ import annotations

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.ragged import RaggedKind, copy_ranges, visible_content, visible_items
from .._columns.rows import (
    compacted,
    dimensions,
    item_mask,
    narrowed,
    row_count,
    take_rows,
    valid_of,
    with_valid,
)
from .._columns.sizes import Bounded, bounded
from .._columns.strings import StringsKind
from .._columns.tensors import arange, span
from .._library import ops
from .dims import resolve_dim
from .elementwise import on_items
from .levels import (
    as_lists,
    as_one_list,
    column_at,
    leaf_of,
    lengths,
    lists_at,
    merged_levels,
    replace_at,
    resolve_axis,
)
from .missing import drop_items, drop_none


def num(x: RaggedKind, axis: int) -> int | AnyColumn:
    axis = resolve_axis(x, axis)
    if axis == 0:
        return x.rows
    x = x if axis == 1 else narrowed(x)
    lists = lists_at(x, axis)
    return replace_at(x, axis, with_valid(lengths(lists), lists.valid))


def local_index(x: RaggedKind, axis: int) -> AnyColumn:
    x = narrowed(x)
    axis = resolve_axis(x, axis)
    if axis == 0:
        return arange(x.rows, x.offsets)
    lists = lists_at(x, axis)
    positions = ops.local_index.default(lists.offsets, row_count(lists.content), check=False)
    return replace_at(x, axis + 1, positions)


def firsts(x: RaggedKind, axis: int) -> AnyColumn:
    axis = resolve_axis(x, axis, 1)
    x = narrowed(x)
    lists = lists_at(x, axis)
    index = torch.where(lengths(lists) > 0, lists.starts, -1)
    return replace_at(x, axis, take_rows(lists.content, index, missing=True, distinct=True))


def compact(x: AnyColumn, capacity: int | None, check: bool) -> Bounded[AnyColumn]:
    if capacity is None:
        return compacted(x)
    if not isinstance(x, StringsKind):
        raise TypeError(f"only Strings compact to a capacity, but this is a {type(x).__name__}")
    data, offsets, needed = ops.compact_strings.capacity(
        x.data, x.starts, x.stops, capacity, x.valid, check=False
    )
    valid = None if x.valid is None else x.valid.clone()
    return bounded(StringsKind._new(data, offsets, valid), needed, capacity, check)


def _merge_levels(x: RaggedKind) -> RaggedKind:
    inner = as_lists(x.content)
    offsets = ops.flatten_offsets.default(x.offsets, inner.offsets, check=False)
    return RaggedKind._new(inner.content, offsets, x.valid)


def flatten(
    x: RaggedKind, axis: int | None, capacity: int | None, check: bool
) -> Bounded[AnyColumn]:
    x = x if axis == 1 and capacity is None else narrowed(x)
    if axis is None:
        x = merged_levels(x)
        if valid_of(x.content) is not None:
            kept, needed = drop_items(RaggedKind._new(x.content, span(x.offsets)), capacity)
            return bounded(kept.content, needed, capacity, check)
        axis = 1
    axis = resolve_axis(x, axis)
    if axis == 0:
        return drop_none(x, 0, capacity, check)
    if axis > 1:
        if capacity is not None:
            raise ValueError(f"flattening axis {axis} reads nothing back, and takes no capacity")
        return replace_at(x, axis - 1, _merge_levels(as_lists(column_at(x, axis - 2))))
    if capacity is None:
        return visible_content(x)
    start, stop = span(x.offsets).split(1)
    content, _, needed = copy_ranges(x.content, start, stop, True, capacity)
    return bounded(content, needed, capacity, check)


def flatten_dims(
    x: RaggedKind, start: int, end: int | None, capacity: int | None, check: bool
) -> Bounded[AnyColumn]:
    """`flatten` with dimensions given by position, which count as in torch."""
    first, last, depth = resolve_dim(x, start), resolve_dim(x, -1 if end is None else end), x.depth
    if first > depth:
        item_mask(leaf_of(x))
        return on_items(lambda items: items.flatten(first - depth, last - depth), [x], False)
    if end is None and dimensions(x) == depth + 1:
        return flatten(x, first, capacity, check)
    if last == first + 1 <= depth:
        return flatten(x, last, capacity, check)
    raise ValueError(
        f"flatten joins dense dimensions, or one list level and the next, but got the dimensions "
        f"{first} to {last}. To remove a list level, write flatten(axis=...)"
    )


def _padded_lists(
    x: AnyColumn, target: int, axis: int, clip: bool, capacity: int | None
) -> tuple[AnyColumn, Tensor | None]:
    lists = lists_at(x, axis)
    padded_lists = lists.valid if axis == 1 else visible_items(lists_at(x, axis - 1), lists.valid)
    room = lists.rows * target if clip and capacity is None else capacity
    if room is None:
        index, offsets = ops.pad_index.default(lists.offsets, target, padded_lists, check=False)
        needed = None
    else:
        index, offsets, needed = ops.pad_index.capacity(
            lists.offsets, target, room, padded_lists, clip=clip, check=False
        )
    content = take_rows(lists.content, index, missing=True, distinct=True)
    return replace_at(x, axis, RaggedKind._new(content, offsets, lists.valid)), needed


def pad_none(
    x: RaggedKind, target: int, axis: int, clip: bool, capacity: int | None, check: bool
) -> Bounded[AnyColumn]:
    x = narrowed(x)
    axis = resolve_axis(x, axis)
    if axis > 0:
        return bounded(*_padded_lists(x, target, axis, clip, capacity), capacity, check)
    rows, needed = _padded_lists(as_one_list(x), target, 1, clip, capacity)
    return bounded(column_at(rows, 1), needed, capacity, check)
