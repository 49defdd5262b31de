"""Joining columns, along their rows or within their lists."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from .._columns.kind import AnyColumn, Move
from .._columns.ragged import RaggedKind, join_ranges
from .._columns.record import RecordKind
from .._columns.rows import (
    dimensions,
    family_of,
    from_row_parts,
    is_column,
    join_rows,
    map_tensors,
    narrowed,
    row_count,
    row_parts,
    take_rows,
    typed_like,
    values_of,
)
from .._columns.sizes import is_one, require_same_size, sized
from .._columns.strings import one_string
from .._columns.tensors import arange, pick, scalar_like
from .._columns.untyped import UntypedKind, is_untyped
from .._library import ops
from .levels import (
    as_lists,
    column_at,
    common_axis,
    depth_of,
    in_lists_of_one,
    leaf_of,
    replace_at,
    resolve_axis,
    with_leaf,
)
from .line_up import keep_first, leader, line_up
from .operands import Operand


def _deepen_untyped(columns: Sequence[AnyColumn]) -> list[AnyColumn]:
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


def _flat_type(x: AnyColumn) -> object:
    """Equal for columns whose row parts pair up and point into no buffer; else None."""
    if isinstance(x, RecordKind):
        fields = [(name, _flat_type(column)) for name, column in x.columns.items()]
        return None if any(own is None for _, own in fields) else (fields, x.valid is None)
    if family_of(x) != "numbers" or isinstance(x, UntypedKind):
        return None
    return [(part.dtype, tuple(part.shape[1:])) for part in row_parts(x)]


def _join_lists(lists: Sequence[RaggedKind]) -> RaggedKind:
    types = [_flat_type(x.content) for x in lists]
    if len(lists) == 2 and types[0] is not None and types[0] == types[1]:
        a, b = lists  # in one pass, straight from both
        arguments = (row_parts(a.content), a.offsets, row_parts(b.content), b.offsets)
        room = row_count(a.content) + row_count(b.content)
        parts, offsets, _ = sized(ops.concatenate_lists, arguments, room)
        return RaggedKind._new(from_row_parts(a.content, iter(parts), Move(distinct=True)), offsets)
    content, offsets = join_ranges(lists, [x.starts for x in lists], [x.stops for x in lists])
    return RaggedKind._new(content, pick(offsets, arange(lists[0].rows + 1, offsets) * len(lists)))


def _constant_item(value: Operand, like: AnyColumn) -> AnyColumn:
    """A number in the shape of an item, and in its dtype unless that would cut a float."""
    if family_of(like) != "numbers" or is_untyped(like):
        return torch.full((), value, device=like.device)
    items = values_of(like, "concatenate")
    if isinstance(value, float) and not (items.is_floating_point() or items.is_complex()):
        return torch.full(items.shape[1:], value, device=like.device)
    return scalar_like("a number in concatenate", value, items).expand(items.shape[1:])


def _as_lists_like(lead: RaggedKind, value: Operand) -> Operand:
    """An item for all innermost lists, or one for each, as lists. A tensor goes by its rank."""
    leaf, rows = leaf_of(lead), row_count(column_at(lead, lead.depth - 1))
    if isinstance(value, (str, bytes)):
        every_list = torch.zeros(rows, dtype=torch.int64, device=lead.device)
        items = take_rows(one_string(value, lead.device), every_list)
        return replace_at(lead, lead.depth, in_lists_of_one(items))
    value = _constant_item(value, leaf) if isinstance(value, (int, float)) else value
    if not is_column(value) or depth_of(value) >= lead.depth or is_untyped(leaf_of(value)):
        return value
    if family_of(value) == "numbers":
        rank = 1 if is_untyped(leaf) else dimensions(leaf)
        value = map_tensors(value, lambda part: part[None]) if dimensions(value) < rank else value
        if is_one(row_count(value)):
            value = map_tensors(value, lambda part: part.expand(lead.rows, *part.shape[1:]))
        if isinstance(value, Tensor) and lead.depth == 1 and value.dim() == rank + 1:
            offsets = arange(value.shape[0] + 1, value) * value.shape[1]
            return RaggedKind._new(value.flatten(0, 1), offsets)
    lined = line_up([lead, value], lead.depth - 1, meeting=keep_first)
    return lined.wrap(in_lists_of_one(lined.contents[1]))


def concatenate(columns: Sequence[Operand], axis: int) -> AnyColumn:
    columns = [narrowed(x, len(columns)) for x in columns]
    lead = leader(columns)
    if lead is not None and axis != 0 and resolve_axis(lead, axis) == lead.depth:
        columns = [_as_lists_like(lead, x) for x in columns]
    for x in columns:
        if not is_column(x):
            raise TypeError(
                f"only tensors and containers can be concatenated, but got {type(x).__name__}"
            )
    columns = _deepen_untyped(columns) if axis != 0 and len(columns) > 0 else columns
    axis = common_axis(columns, axis, 0)
    if axis == 0:
        return join_rows(columns)
    outer = line_up(columns, axis - 1, trim=True)
    lists = [as_lists(x) for x in outer.contents]
    for x in lists:
        require_same_size(x.rows, lists[0].rows, "columns must have as many rows")
    return outer.wrap(_join_lists(lists))
