"""Columns to Apache Arrow, in the types of a schema if there is one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._algorithms.factories import record_from_fields
from .._columns.kind import AnyColumn
from .._columns.ragged import RaggedKind, visible_content
from .._columns.rows import (
    narrowed,
    require_column,
    row_count,
    take_rows,
    valid_of,
    validate,
    values_of,
)
from .._columns.tensors import both
from .arrow_export import assembled, exported
from .arrow_types import is_any
from .buffers import host_array, host_strings
from .conform import conform
from .optional import ArrowArray, ArrowType, optional_module
from .schema import Field, is_table_schema, read_schema
from .times import INSTANT, MICROSECONDS, NANOSECONDS, TIME_OF_DAY
from .untraced import untraced

# As microseconds these are the years 1978 to 2262. As milliseconds they are past the year 9999, and
# as nanoseconds they are early 1970.
_LIKELY_MICROSECONDS = range(260 * 10**12, 2**63 // 1000)


def _require_times(counts: Tensor, field: Field, seen: Tensor | None) -> None:
    """A tensor does not know its unit, so counts of another unit must not pass for these."""
    clock = field.clock
    if clock is None:
        return
    counts = (counts if seen is None else counts[seen]).long().flatten()
    if len(counts) == 0:
        return
    wrong = counts % (clock.step // clock.tick) != 0
    if clock.sort == TIME_OF_DAY:
        wrong = (counts < 0) | (counts >= NANOSECONDS["D"] // clock.tick)
    if wrong.any():
        raise field.value_error(int(counts[wrong][0]))
    largest = int(counts.abs().max())
    if (
        clock.sort == INSTANT
        and clock.tick != MICROSECONDS.tick
        and largest in _LIKELY_MICROSECONDS
    ):
        raise ValueError(
            f"to_arrow takes integers in the unit of {field.type}, but {largest} looks like "
            f"microseconds{field.where}: load the data with the same schema=, or name timestamp[us]"
        )


def _numbers(x: AnyColumn, field: Field, copy: bool, seen: Tensor | None) -> ArrowArray:
    _require_times(values_of(x, "to_arrow"), field, seen)
    return exported(x, copy).view(field.type)


def _tensors(x: AnyColumn, field: Field, copy: bool, seen: Tensor | None) -> ArrowArray:
    values, kind = values_of(x, "to_arrow"), field.type
    _require_times(values, field.item, seen)
    order = np.argsort(kind.permutation or range(len(kind.shape))) + 1
    cells = exported(values.permute(0, *order.tolist()).flatten(), copy).view(kind.value_type)
    storage = assembled(kind.storage_type, x, children=[cells])
    return optional_module("pyarrow").ExtensionArray.from_storage(kind, storage)


def _strings(x: Any, field: Field, copy: bool, seen: Tensor | None) -> ArrowArray:
    pa = optional_module("pyarrow")
    if field.size is not None:  # a row that is not seen takes as many bytes as any other
        cells = np.zeros((x.rows, field.size), np.uint8)
        data, offsets = host_strings(x, seen)
        cells[np.diff(offsets) > 0] = data.reshape(len(data) // (field.size or 1), field.size)
        return assembled(field.type, x, cells)
    data, offsets = host_strings(x, seen)
    array = assembled(pa.large_binary(), x, offsets, data)
    if is_any(field.type, "string", "large_string", "string_view"):
        array = array.cast(pa.large_string())
    return array.cast(field.type)


def _lists(x: RaggedKind, field: Field, copy: bool, seen: Tensor | None) -> ArrowArray:
    kind = field.type
    if field.size is not None:  # a row that is not seen takes as many items as any other
        index = x.starts[:, None] + torch.arange(field.size, device=x.device)
        is_real = index < x.stops[:, None]
        items = take_rows(x.content, index.masked_fill(~is_real, -1).flatten())
        return assembled(kind, x, children=[_typed(items, field.item, copy, is_real.flatten())])
    items, offsets = visible_content(x), host_array(x.offsets - x.offsets[0])
    if not is_any(kind, "large_list", "large_list_view"):
        if row_count(items) >= 2**31:
            raise ValueError(f"{row_count(items)} items do not fit in {kind}{field.where}")
        offsets = offsets.astype(np.int32)
    is_view = is_any(kind, "list_view", "large_list_view")
    bounds = (offsets[:-1], np.diff(offsets)) if is_view else (offsets,)
    return assembled(kind, x, *bounds, children=[_typed(items, field.item, copy, None)])


def _records(x: Any, field: Field, copy: bool, seen: Tensor | None) -> ArrowArray:
    children = [_typed(x.columns[child.name], child, copy, seen) for child in field.children]
    return assembled(field.type, x, children=children)


_WRITERS: dict[str, Any] = {
    "numbers": _numbers,
    "tensors": _tensors,
    "strings": _strings,
    "lists": _lists,
    "records": _records,
    "nothing": lambda x, field, copy, seen: optional_module("pyarrow").nulls(row_count(x)),
}


def _wrapped(array: ArrowArray, kind: ArrowType, field: Field) -> ArrowArray:
    """In the dictionaries and extensions that `kind` has around the array's own type."""
    pa = optional_module("pyarrow")
    if kind == array.type:
        return array
    if not is_any(kind, "dictionary"):
        return pa.ExtensionArray.from_storage(kind, _wrapped(array, kind.storage_type, field))
    if kind.ordered:
        raise TypeError(f"a column does not know the order of the entries of {kind}{field.where}")
    encoded = array.dictionary_encode()
    entries = _wrapped(encoded.dictionary, kind.value_type, field)
    return pa.DictionaryArray.from_arrays(encoded.indices.cast(kind.index_type), entries)


def _typed(x: AnyColumn, field: Field, copy: bool, seen: Tensor | None) -> ArrowArray:
    """Of a column that conforms to the field."""
    try:
        array = _WRITERS[field.family](x, field, copy, both(seen, valid_of(x)))
        return _wrapped(array, field.declared, field)
    except optional_module("pyarrow").ArrowException as error:
        raise ValueError(f"cannot write {field.declared}{field.where}: {error}") from None


@untraced
def to_arrow(x: AnyColumn | Mapping[str, Any], schema: object, copy: bool) -> ArrowArray:
    """A table for a dict of columns."""
    pa = optional_module("pyarrow")
    if isinstance(x, Mapping):
        if len(x) == 0 and schema is None:
            return pa.table({})
        table = pa.Table.from_struct_array(to_arrow(record_from_fields(x), schema, copy))
        if schema is None or not is_table_schema(schema):
            return table
        return table.replace_schema_metadata(pa.schema(schema).metadata)
    validate(x)
    if schema is None:
        return exported(x, copy)
    require_column("x", x)
    field = read_schema(schema)
    return _typed(conform(narrowed(x), field), field, copy, None)
