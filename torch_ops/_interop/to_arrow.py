"""Columns to Apache Arrow."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from .._algorithms.factories import record_from_fields
from .._columns.ragged import RaggedKind, visible_content
from .._columns.record import MAP_ENTRY, RecordKind
from .._columns.rows import compacted, is_untyped, row_count, valid_of, validate, values_of
from .._columns.strings import StringsKind
from .host import host_array, is_utf8, optional_module


def _bitmap(pa: Any, valid: Tensor | None) -> Any:
    return (
        None if valid is None else pa.py_buffer(np.packbits(host_array(valid), bitorder="little"))
    )


def _numbers(pa: Any, values: Tensor, valid: Tensor | None) -> Any:
    if values.dim() == 0 or values.is_complex():
        raise TypeError(f"Arrow has no column for {values.dim()}-D {values.dtype}")
    if valid is not None and valid.dim() == 0:
        valid = valid.expand(len(values))
    if values.dim() == 1:
        return pa.array(host_array(values), mask=None if valid is None else ~host_array(valid))
    cell_mask = None
    if valid is not None and valid.dim() > 1:
        cell_mask, valid = valid.flatten(0, 1), None
    inner = _numbers(pa, values.flatten(0, 1), cell_mask)
    kind = pa.list_(inner.type, values.shape[1])
    return pa.Array.from_buffers(kind, len(values), [_bitmap(pa, valid)], children=[inner])


def _strings(pa: Any, x: StringsKind) -> Any:
    packed = compacted(x)
    data, offsets = host_array(packed.data), host_array(packed.offsets)
    kind = pa.large_string() if is_utf8(data, offsets) else pa.large_binary()
    buffers = [_bitmap(pa, x.valid), pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(kind, x.rows, buffers)


def _lists(pa: Any, x: RaggedKind) -> Any:
    content, offsets = _export(pa, visible_content(x)), (x.offsets - x.offsets[0]).long()
    kind = pa.large_list(content.type)
    is_map = isinstance(x.content, RecordKind) and x.content.role == MAP_ENTRY
    # Padding can add what a map cannot hold, and its offsets have 32 bits.
    if is_map and content.null_count == content.field(0).null_count == 0 and len(content) < 2**31:
        kind, offsets = pa.map_(*(field.type for field in content.type)), offsets.int()
        fields = [kind.key_field, kind.item_field]
        content = pa.StructArray.from_arrays(content.flatten(), fields=fields)
    buffers = [_bitmap(pa, x.valid), pa.py_buffer(host_array(offsets))]
    return pa.Array.from_buffers(kind, x.rows, buffers, children=[content])


def _records(pa: Any, x: RecordKind) -> Any:
    children = {name: _export(pa, column) for name, column in x.columns.items()}
    kind = pa.struct({name: child.type for name, child in children.items()})
    return pa.Array.from_buffers(
        kind, x.rows, [_bitmap(pa, x.valid)], children=[*children.values()]
    )


def _export(pa: Any, x: Any) -> Any:
    match x:
        case StringsKind():
            return _strings(pa, x)
        case RaggedKind():
            return _lists(pa, x)
        case RecordKind():
            return _records(pa, x)
        case _ if is_untyped(x):
            return pa.nulls(row_count(x))
    return _numbers(pa, values_of(x, "to_arrow"), valid_of(x))


def to_arrow(x: Any) -> Any:
    pa = optional_module("pyarrow")
    if not isinstance(x, Mapping):
        validate(x)
        return _export(pa, x)
    if len(x) == 0:
        return pa.table({})
    return pa.Table.from_struct_array(to_arrow(record_from_fields(x)))
