"""Finding, making, filling and dropping what is missing."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .._columns.checks import check_mask
from .._columns.kind import check_depth
from .._columns.marks import carry_marks
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.record import RecordKind, field_of
from .._columns.rows import (
    family_of,
    hide,
    is_untyped,
    item_mask,
    narrowed,
    nesting,
    require_column,
    row_count,
    take_rows,
    untyped,
    valid_of,
    values_of,
    with_valid,
)
from .._columns.sizes import bounded, sized
from .._columns.strings import StringsKind, empty_strings, one_string
from .._columns.tensors import all_true, both, fill_where_not, scalar_like
from .._library import ops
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
from .line_up import line_up, prepared, trim_operands
from .reduce import broadcast


def is_none(x: Any, axis: int) -> Any:
    x = narrowed(x)
    axis = resolve_axis(x, axis)
    column = column_at(x, axis)
    valid = valid_of(column)
    valid = all_true(row_count(column), column.device) if valid is None else valid
    return replace_at(x, axis + 1, ~valid)


def _masked_within(x: Any, keep: Any) -> Any:
    if isinstance(keep, RaggedKind):
        if not isinstance(x, RaggedKind):
            raise ValueError("mask's keep has more list levels than the column")
        x, contents = line_up(x, [x, keep])
        content = _masked_within(*trim_operands(contents, x.offsets))
        return RaggedKind._new(content, x.offsets, x.valid)
    flags = values_of(keep, "mask")
    if flags.dtype != torch.bool and not is_untyped(keep):
        raise TypeError(f"mask's keep must be bool, but is {flags.dtype}")
    shape = tuple(x.shape) if family_of(x) == "numbers" else (row_count(x),)
    check_mask("mask's keep", flags.bool(), shape[: flags.dim()], x.device)
    return hide(x, both(flags.bool(), valid_of(keep)))


def mask(x: Any, keep: Any) -> Any:
    require_column("mask's keep", keep)
    return _masked_within(*prepared((x, keep)))


def nan_to_none(x: Any) -> Any:
    x = narrowed(x)
    leaf = leaf_of(x)
    values = values_of(leaf, "nan_to_none")
    if is_untyped(leaf) or not (values.is_floating_point() or values.is_complex()):
        return x
    return with_leaf(x, with_valid(values, both(valid_of(leaf), ~values.isnan())))


def singletons(x: Any, axis: int) -> Any:
    x = narrowed(x)
    axis = resolve_axis(x, axis)
    check_depth(nesting(x) + 1)
    column = column_at(x, axis)
    room = None if valid_of(column) is None else row_count(column)
    return replace_at(x, axis + 1, drop_items(in_lists_of_one(column), room)[0])


def _filled_strings(strings: StringsKind, valid: Tensor, value: Any) -> StringsKind:
    filler = one_string(value, strings.device).data
    start = strings.data.shape[0]
    return StringsKind._new(
        torch.cat((strings.data, filler)),
        torch.where(valid, strings.starts.long(), start),
        None,
        torch.where(valid, strings.stops.long(), start + filler.shape[0]),
    )


def _filled_numbers(x: Any, leaf: MaskedKind, value: Any) -> Any:
    values, still_valid = leaf.values, None
    if isinstance(value, (Tensor, MaskedKind)):
        if isinstance(x, RaggedKind) and len(value.shape) >= values.dim():
            value = leaf_of(broadcast(x, value))
        if isinstance(value, MaskedKind):
            still_valid = ~both(~leaf.valid, ~value.valid)
            value = value.values
    # A float among integers promotes them, as in torch. Anything else must fit.
    is_float = value.is_floating_point() if isinstance(value, Tensor) else isinstance(value, float)
    if values.is_floating_point() or not is_float:
        value = scalar_like("the fill value", value, values)
    return with_valid(fill_where_not(leaf.valid, values, value), still_valid)


def _filled_records(x: Any, record: RecordKind, values: Any) -> RecordKind:
    if not isinstance(values, dict):
        raise TypeError(
            f"records are filled from a dict with some of their fields, {record.fields}, "
            f"but got {values!r}"
        )
    columns = {name: field_of(record, name) for name in (*record.fields, *values)}
    for name, value in values.items():
        columns[name] = _filled(with_leaf(x, columns[name]), columns[name], value)
    return with_valid(RecordKind._new(columns, record.valid, record.role), None)


def typed_for(column: Any, value: Any) -> Any:
    """An untyped column in the type of `value`, which is about to fill it. Others stay."""
    if not is_untyped(column):
        return column
    rows, valid = row_count(column), valid_of(column)
    if isinstance(value, (str, bytes)):
        return empty_strings(rows, valid, column.device)
    if isinstance(value, dict):
        fields = {name: untyped(rows, column.device) for name in value}
        return RecordKind._new(fields, all_true(rows, column.device) if valid is None else valid)
    if isinstance(value, (list, tuple)):
        offsets = torch.zeros(rows + 1, dtype=torch.int64, device=column.device)
        values = column if isinstance(column, Tensor) else column.values
        return RaggedKind._new(carry_marks(values, values[:0]), offsets, valid)
    if isinstance(value, (Tensor, MaskedKind, int)):
        is_flag = isinstance(value, bool)
        dtype = (torch.bool if is_flag else torch.int64) if isinstance(value, int) else value.dtype
        return with_valid(with_valid(column, None).to(dtype, copy=True), valid)
    return column


def _filled(x: Any, column: Any, value: Any) -> Any:
    """`column` is a level of `x`."""
    if isinstance(column, MaskedKind) and not is_untyped(column):
        return _filled_numbers(x, column, value)
    if valid_of(column) is not None or isinstance(value, (str, bytes, list, tuple)):
        column = typed_for(column, value)  # a number that fills nothing tells no type
    if isinstance(column, RaggedKind):
        if not isinstance(value, (list, tuple)) or len(value) > 0:
            raise ValueError(f"missing lists can only be filled with [], but got {value!r}")
        return with_valid(column, None)
    if isinstance(column, RecordKind):
        return _filled_records(x, column, value)
    if valid_of(column) is None:
        return column
    if isinstance(column, StringsKind):
        return _filled_strings(column, column.valid, value)  # type: ignore[arg-type]
    return _filled_numbers(x, column, value)


def fill_none(x: Any, value: Any, axis: int) -> Any:
    x = narrowed(x)
    axis = resolve_axis(x, axis)
    return replace_at(x, axis + 1, _filled(x, column_at(x, axis), value))


def keep_items(
    x: RaggedKind, content: Any, keep: Tensor, capacity: int | None
) -> tuple[Any, Tensor | None]:
    """The lists of `x` with the rows of `content` at which `keep` is true, and the room needed."""
    if isinstance(content, Tensor):
        kept, offsets, needed = sized(ops.drop_none, (content, x.offsets, keep), capacity)
        kept = carry_marks(content, kept)
    else:
        index, offsets, needed = sized(ops.drop_none_index, (x.offsets, keep), capacity)
        # Where a size is read back anyway, the levels below get exact sizes too: later work on all
        # their items would otherwise cost as much as before the selection.
        kept = take_rows(content, index, distinct=capacity is not None)
    return RaggedKind._new(kept, offsets, x.valid), needed


def drop_items(x: RaggedKind, capacity: int | None) -> tuple[Any, Tensor | None]:
    valid = item_mask(x.content)
    if valid is None and capacity is None:
        return x, None
    if valid is None:
        valid = all_true(row_count(x.content), x.device)
    return keep_items(x, with_valid(x.content, None), valid, capacity)


def _drop_within_fields(x: Any) -> Any:
    """Drops what is missing in the lists of records' fields. A field itself cannot be dropped."""
    record = leaf_of(x)
    if not isinstance(record, RecordKind):
        return x
    columns = {}
    for name, column in record.columns.items():
        column = _drop_levels(column, list(range(1, depth_of(column) + 1)), None)[0]
        columns[name] = _drop_within_fields(column)
    return with_leaf(x, RecordKind._new(columns, record.valid, record.role))


def _drop_levels(x: Any, levels: list[int], capacity: int | None) -> tuple[Any, Tensor | None]:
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


def drop_none(x: Any, axis: int | None, capacity: int | None, check: bool) -> Any:
    x = narrowed(x)
    levels = list(range(depth_of(x) + 1)) if axis is None else [resolve_axis(x, axis)]
    x, needed = _drop_levels(x, levels, capacity)
    return bounded(_drop_within_fields(x) if axis is None else x, needed, capacity, check)
