"""Finding, making, filling and dropping what is missing."""

from __future__ import annotations

from typing import Any, TypeAlias, cast

import torch
from torch import Tensor

from .._columns.checks import check_mask
from .._columns.kind import AnyColumn, check_depth
from .._columns.masked import MaskedKind, NumbersKind, masked_if
from .._columns.ragged import RaggedKind
from .._columns.record import RecordKind, field_of
from .._columns.rows import (
    hide,
    item_mask,
    narrowed,
    nesting,
    require_column,
    row_count,
    take_rows,
    valid_of,
    values_of,
    with_valid,
)
from .._columns.sizes import Bounded, bounded, sized
from .._columns.strings import StringsKind, empty_strings, one_string
from .._columns.tensors import all_true, both, fill_where_not, scalar_like
from .._columns.untyped import UntypedKind, is_untyped, untyped
from .._library import ops
from .elementwise import broadcast_masks
from .levels import (
    as_one_list,
    column_at,
    depth_of,
    in_lists_of_one,
    leaf_of,
    lists_at,
    replace_at,
    resolve_axis,
    with_leaf,
)
from .line_up import broadcast, line_up, meet_in_first
from .operands import by_dimensions

Fill: TypeAlias = Any
"""A number, a column of numbers, a string, `[]`, or a dict of these: whichever the column needs."""


def is_none(x: AnyColumn, axis: int) -> AnyColumn:
    x = narrowed(x)
    axis = resolve_axis(x, axis)
    column = column_at(x, axis)
    valid = valid_of(column)
    valid = all_true(row_count(column), column.device) if valid is None else valid
    return replace_at(x, axis + 1, ~valid)


def mask(x: AnyColumn, keep: AnyColumn) -> AnyColumn:
    require_column("mask's keep", keep)
    if depth_of(keep) > depth_of(x):
        raise ValueError("mask's keep has more list levels than the column")
    lined = line_up([x, keep], depth_of(keep), meeting=meet_in_first)
    x, keep = lined.contents
    flags = values_of(keep, "mask")
    if flags.dtype != torch.bool and not is_untyped(keep):
        raise TypeError(f"mask's keep must be bool, but is {flags.dtype}")
    shape = tuple(x.shape) if isinstance(x, (Tensor, NumbersKind)) else (x.rows,)
    check_mask("mask's keep", flags.bool(), shape[: flags.dim()], x.device)
    return lined.wrap(hide(x, both(flags.bool(), valid_of(keep))))


def nan_to_none(x: AnyColumn) -> AnyColumn:
    x = narrowed(x)
    leaf = leaf_of(x)
    values = values_of(leaf, "nan_to_none")
    if is_untyped(leaf) or not (values.is_floating_point() or values.is_complex()):
        return x
    return with_leaf(x, with_valid(values, both(valid_of(leaf), ~values.isnan())))


def singletons(x: AnyColumn, axis: int) -> AnyColumn:
    x = narrowed(x)
    axis = resolve_axis(x, axis)
    check_depth(nesting(x) + 1)
    column = column_at(x, axis)
    room = None if valid_of(column) is None else row_count(column)
    return replace_at(x, axis + 1, drop_items(in_lists_of_one(column), room)[0])


def _filled_strings(strings: StringsKind, valid: Tensor, value: str | bytes) -> StringsKind:
    filler = one_string(value, strings.device).data
    start = strings.data.shape[0]
    return StringsKind._new(
        torch.cat((strings.data, filler)),
        torch.where(valid, strings.starts.long(), start),
        None,
        torch.where(valid, strings.stops.long(), start + filler.shape[0]),
    )


def _filled_numbers(x: AnyColumn, leaf: MaskedKind, value: Fill) -> AnyColumn:
    values, still_valid = leaf.values, None
    if isinstance(value, (Tensor, NumbersKind)):
        if isinstance(x, RaggedKind) and len(value.shape) >= values.dim():
            value = leaf_of(broadcast(*by_dimensions([x, value], x.depth)))
        if len(value.shape) > values.dim():
            raise ValueError(
                f"the fill value has {len(value.shape)} dimensions, more than what it fills"
            )
        if isinstance(value, MaskedKind):
            ours, theirs = cast("list[Tensor]", broadcast_masks([leaf, value])[1])
            still_valid = ~both(~ours, ~theirs)
        value = values_of(value, "fill_none")
    # A float among integers promotes them, as in torch. Anything else must fit.
    is_float = value.is_floating_point() if isinstance(value, Tensor) else isinstance(value, float)
    if values.is_floating_point() or not is_float:
        value = scalar_like("the fill value", value, values)
    return with_valid(fill_where_not(leaf.valid, values, value), still_valid)


def _filled_records(x: AnyColumn, record: RecordKind, values: Fill) -> RecordKind:
    if not isinstance(values, dict):
        raise TypeError(
            f"records are filled from a dict with some of their fields, {record.fields}, "
            f"but got {values!r}"
        )
    columns = {name: field_of(record, name) for name in (*record.fields, *values)}
    for name, value in values.items():
        columns[name] = _filled(with_leaf(x, columns[name]), columns[name], value)
    return RecordKind._new(columns, record.valid, record.role)._with_valid(None)


def typed_for(column: AnyColumn, value: Fill) -> AnyColumn:
    """An untyped column in the type of `value`, which is about to fill it. Others stay."""
    if not isinstance(column, UntypedKind):
        return column
    valid, device = column.valid, column.device
    if isinstance(value, (Tensor, NumbersKind)):
        return masked_if(column.values.to(value.dtype), valid)
    if isinstance(value, int):
        dtype = torch.bool if isinstance(value, bool) else torch.int64
        return masked_if(column.values.to(dtype), valid)
    if is_untyped(column) and isinstance(value, (str, bytes)):
        return empty_strings(column.rows, valid, device)
    if is_untyped(column) and isinstance(value, dict):
        fields: dict[str, AnyColumn] = {name: untyped(column.rows, device) for name in value}
        return RecordKind._new(fields, all_true(column.rows, device) if valid is None else valid)
    if is_untyped(column) and isinstance(value, (list, tuple)):
        offsets = torch.zeros(column.rows + 1, dtype=torch.int64, device=device)
        return RaggedKind._new(untyped(None, device, column.dtype), offsets, valid)
    return masked_if(column.values, valid)


def _filled(x: AnyColumn, column: AnyColumn, value: Fill) -> AnyColumn:
    """`column` is a level of `x`."""
    if valid_of(column) is not None or isinstance(value, (str, bytes, list, tuple)):
        column = typed_for(column, value)  # a number that fills nothing tells no type
    if isinstance(column, MaskedKind):
        return _filled_numbers(x, column, value)
    if isinstance(column, RaggedKind):
        if not isinstance(value, (list, tuple)) or len(value) > 0:
            raise ValueError(f"missing lists can only be filled with [], but got {value!r}")
        return column._with_valid(None)
    if isinstance(column, RecordKind):
        return _filled_records(x, column, value)
    if isinstance(column, StringsKind) and column.valid is not None:
        return _filled_strings(column, column.valid, value)
    return column


def fill_none(x: AnyColumn, value: Fill, axis: int) -> AnyColumn:
    x = narrowed(x)
    axis = resolve_axis(x, axis)
    return replace_at(x, axis + 1, _filled(x, column_at(x, axis), value))


def keep_items(
    x: RaggedKind, content: AnyColumn, keep: Tensor, capacity: int | None
) -> tuple[RaggedKind, Tensor | None]:
    """The lists of `x` with the rows of `content` at which `keep` is true, and the room needed."""
    if isinstance(content, Tensor):
        kept, offsets, needed = sized(ops.drop_none, (content, x.offsets, keep), capacity)
    else:
        index, offsets, needed = sized(ops.drop_none_index, (x.offsets, keep), capacity)
        # Where a size is read back anyway, the levels below get exact sizes too: later work on all
        # their items would otherwise cost as much as before the selection.
        kept = take_rows(content, index, distinct=capacity is not None)
    return RaggedKind._new(kept, offsets, x.valid), needed


def drop_items(x: RaggedKind, capacity: int | None) -> tuple[RaggedKind, Tensor | None]:
    valid = item_mask(x.content)
    if valid is None and capacity is None:
        return x, None
    if valid is None:
        valid = all_true(row_count(x.content), x.device)
    return keep_items(x, with_valid(x.content, None), valid, capacity)


def _drop_in_fields(x: AnyColumn) -> AnyColumn:
    """Drops what is missing in the lists of records' fields. A field itself cannot be dropped."""
    record = leaf_of(x)
    if not isinstance(record, RecordKind):
        return x
    columns = {}
    for name, column in record.columns.items():
        column = _drop_levels(column, list(range(1, depth_of(column) + 1)), None)[0]
        columns[name] = _drop_in_fields(column)
    return with_leaf(x, RecordKind._new(columns, record.valid, record.role))


def _drop_levels(
    x: AnyColumn, levels: list[int], capacity: int | None
) -> tuple[AnyColumn, Tensor | None]:
    needed = None
    for level in levels:
        final = level == levels[-1]
        if not final and valid_of(column_at(x, level)) is None:
            continue
        if level == 0:
            if capacity is not None and not final:
                raise ValueError("missing rows cannot be dropped within a capacity: pass an axis")
            kept, needed = drop_items(as_one_list(x), capacity)
            x = kept.content
        else:
            lists = lists_at(x, level)
            room = capacity if final or capacity is None else row_count(lists.content)
            lists, needed = drop_items(lists, room)
            x = replace_at(x, level, lists)
    return x, needed


def drop_none(
    x: AnyColumn, axis: int | None, capacity: int | None, check: bool
) -> Bounded[AnyColumn]:
    x = narrowed(x)
    levels = list(range(depth_of(x) + 1)) if axis is None else [resolve_axis(x, axis)]
    x, needed = _drop_levels(x, levels, capacity)
    return bounded(_drop_in_fields(x) if axis is None else x, needed, capacity, check)
