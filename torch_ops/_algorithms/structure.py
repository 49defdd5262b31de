"""Counting, flattening, padding, compacting and joining lists."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._columns.kind import Kind, Move
from .._columns.ragged import RaggedKind, copy_ranges, join_ranges, visible_content
from .._columns.record import RecordKind
from .._columns.rows import (
    compacted,
    family_of,
    from_row_parts,
    is_untyped,
    join_rows,
    narrowed,
    row_count,
    row_parts,
    take_rows,
    typed_like,
    valid_of,
    with_valid,
)
from .._columns.sizes import bounded, require_same_size, sized
from .._columns.strings import StringsKind
from .._columns.tensors import arange, pick, span, used_items
from .._library import ops
from .levels import (
    as_one_list,
    column_at,
    common_axis,
    depth_of,
    leaf_of,
    lengths,
    lists_at,
    merged_levels,
    replace_at,
    resolve_axis,
    with_leaf,
)
from .line_up import share_outer_levels, within
from .missing import drop_items, drop_none
from .reduce import missing_only_if_empty


def num(x: Any, axis: int) -> Any:
    axis = resolve_axis(x, axis)
    if axis == 0:
        return x.rows
    x = x if axis == 1 else narrowed(x)
    lists = lists_at(x, axis)
    return replace_at(x, axis, with_valid(lengths(lists), lists.valid))


def local_index(x: Any, axis: int) -> Any:
    x = narrowed(x)
    axis = resolve_axis(x, axis)
    if axis == 0:
        return arange(x.rows, x.offsets)
    lists = lists_at(x, axis)
    positions = ops.local_index.default(lists.offsets, row_count(lists.content), check=False)
    return replace_at(x, axis + 1, positions)


def firsts(x: Any, axis: int) -> Any:
    axis = resolve_axis(x, axis, 1)
    x = narrowed(x)
    lists = lists_at(x, axis)
    index = torch.where(lengths(lists) > 0, lists.starts, -1)
    heads = take_rows(lists.content, index, missing=True, distinct=True)
    return replace_at(x, axis, missing_only_if_empty(heads, lists))


def compact(x: Any, capacity: int | None, check: bool) -> Any:
    if capacity is None:
        return compacted(x)
    if not isinstance(x, StringsKind):
        raise TypeError(f"only Strings compact to a capacity, but this is a {type(x).__name__}")
    data, offsets, needed = ops.compact_strings.capacity(
        x.data, x.starts, x.stops, capacity, x.valid, check=False
    )
    valid = None if x.valid is None else x.valid.clone()
    return bounded(StringsKind._new(data, offsets, valid), needed, capacity, check)


def _merge_levels(x: Any) -> RaggedKind:
    offsets = ops.flatten_offsets.default(x.offsets, x.content.offsets, check=False)
    return RaggedKind._new(x.content.content, offsets, x.valid)


def flatten(x: Any, axis: int | None, capacity: int | None, check: bool) -> Any:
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
        return replace_at(x, axis - 1, _merge_levels(column_at(x, axis - 2)))
    if capacity is None:
        return visible_content(x)
    start, stop = span(x.offsets).split(1)
    content, _, needed = copy_ranges(x.content, start, stop, True, capacity)
    return bounded(content, needed, capacity, check)


def pad_none(x: Any, target: int, axis: int, clip: bool, capacity: int | None, check: bool) -> Any:
    x = narrowed(x)
    axis = resolve_axis(x, axis)
    if axis == 0:
        padded = pad_none(as_one_list(x), target, 1, clip, capacity, check)
        return (padded[0].content, padded[1]) if isinstance(padded, tuple) else padded.content
    lists = lists_at(x, axis)
    padded_lists = lists.valid
    if axis > 1:
        padded_lists = used_items(lists_at(x, axis - 1).offsets, lists.rows, lists.valid)
    room = lists.rows * target if clip and capacity is None else capacity
    if room is None:
        index, offsets = ops.pad_index.default(lists.offsets, target, padded_lists, check=False)
        needed = None
    else:
        index, offsets, needed = ops.pad_index.capacity(
            lists.offsets, target, room, padded_lists, clip=clip, check=False
        )
    content = take_rows(lists.content, index, missing=True, distinct=True)
    result = replace_at(x, axis, RaggedKind._new(content, offsets, lists.valid))
    return bounded(result, needed, capacity, check)


def _deepen_untyped(columns: Sequence[Any]) -> list[Any]:
    """An untyped column may stand for lists, which it must be before an axis can name them."""
    deepest = columns[0]
    for x in columns:
        deepest = x if depth_of(x) > depth_of(deepest) else deepest
    return [
        with_leaf(x, typed_like(leaf_of(x), column_at(deepest, depth_of(x))))
        if depth_of(x) < depth_of(deepest) and is_untyped(leaf_of(x))
        else x
        for x in columns
    ]


def _flat_type(x: Any) -> Any:
    """Equal for columns whose row parts pair up and point into no buffer; else None."""
    if isinstance(x, RecordKind):
        fields = [(name, _flat_type(column)) for name, column in x.columns.items()]
        return None if any(own is None for _, own in fields) else (fields, x.valid is None)
    if family_of(x) != "numbers" or is_untyped(x):
        return None
    return [(part.dtype, tuple(part.shape[1:])) for part in row_parts(x)]


def _join_within(lists: Sequence[RaggedKind]) -> RaggedKind:
    types = [_flat_type(x.content) for x in lists]
    if len(lists) == 2 and types[0] is not None and types[0] == types[1]:
        a, b = lists  # in one pass, straight from both
        arguments = (row_parts(a.content), a.offsets, row_parts(b.content), b.offsets)
        room = row_count(a.content) + row_count(b.content)
        parts, offsets, _ = sized(ops.concatenate_lists, arguments, room)
        return RaggedKind._new(from_row_parts(a.content, iter(parts), Move(distinct=True)), offsets)
    content, offsets = join_ranges(lists, [x.starts for x in lists], [x.stops for x in lists])
    return RaggedKind._new(content, pick(offsets, arange(lists[0].rows + 1, offsets) * len(lists)))


def concatenate(columns: Sequence[Any], axis: int) -> Any:
    columns = [narrowed(x) for x in columns]
    for x in columns:
        if not isinstance(x, (Tensor, Kind)):
            raise TypeError(
                f"only tensors and containers can be concatenated, but got {type(x).__name__}"
            )
    columns = _deepen_untyped(columns) if axis != 0 and len(columns) > 0 else columns
    axis = common_axis(columns, axis, 0)
    if axis == 0:
        return join_rows(columns)
    outer, lists = share_outer_levels(columns, axis)
    for x in lists:
        require_same_size(x.rows, lists[0].rows, "columns must have as many rows")
    return within(outer, _join_within(lists))
