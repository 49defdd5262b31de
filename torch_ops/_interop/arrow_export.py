"""Columns to Apache Arrow, in the types that follow from the columns."""

from __future__ import annotations

from typing import Any

import numpy as np
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.ragged import RaggedKind, visible_content
from .._columns.record import MAP_ENTRY, RecordKind
from .._columns.rows import row_count, valid_of, values_of, with_valid
from .._columns.strings import StringsKind
from .._columns.tensors import both
from .._columns.untyped import is_untyped
from .buffers import host_array, host_strings, is_utf8
from .optional import ArrowArray, ArrowType, optional_module


def assembled(
    kind: ArrowType, x: AnyColumn, *buffers: np.ndarray, children: list[ArrowArray] | None = None
) -> ArrowArray:
    """An array with the rows and the mask of `x`."""
    pa, valid = optional_module("pyarrow"), valid_of(x)
    bits = None if valid is None else np.packbits(host_array(valid), bitorder="little")
    parts = [None if part is None else pa.py_buffer(part) for part in (bits, *buffers)]
    return pa.Array.from_buffers(kind, row_count(x), parts, children=children)


def _numbers(pa: Any, values: Tensor, valid: Tensor | None, copy: bool) -> ArrowArray:
    if values.dim() == 0 or values.is_complex():
        raise TypeError(f"Arrow has no column for {values.dim()}-D {values.dtype}")
    if valid is not None and valid.dim() == 0:
        valid = valid.expand(len(values))
    if values.dim() == 1:
        mask = None if valid is None else ~host_array(valid)
        return pa.array(host_array(values, copy), mask=mask)
    cell_mask = None
    if valid is not None and valid.dim() > 1:
        cell_mask, valid = valid.flatten(0, 1), None
    inner = _numbers(pa, values.flatten(0, 1), cell_mask, copy)
    return assembled(
        pa.list_(inner.type, values.shape[1]), with_valid(values, valid), children=[inner]
    )


def _lists(pa: Any, x: RaggedKind, copy: bool) -> ArrowArray:
    content, offsets = exported(visible_content(x), copy), (x.offsets - x.offsets[0]).long()
    kind = pa.large_list(content.type)
    is_map = isinstance(x.content, RecordKind) and x.content.role == MAP_ENTRY
    # Padding can add what a map cannot hold, and its offsets have 32 bits.
    if is_map and content.null_count == content.field(0).null_count == 0 and len(content) < 2**31:
        kind, offsets = pa.map_(*(field.type for field in content.type)), offsets.int()
        fields = [kind.key_field, kind.item_field]
        content = pa.StructArray.from_arrays(content.flatten(), fields=fields)
    return assembled(kind, x, host_array(offsets), children=[content])


def exported(x: AnyColumn, copy: bool, seen: Tensor | None = None) -> ArrowArray:
    """`seen` is the mask of the records around `x`."""
    pa = optional_module("pyarrow")
    match x:
        case StringsKind():
            data, offsets = host_strings(x, seen)
            kind = pa.large_string() if is_utf8(data, offsets) else pa.large_binary()
            return assembled(kind, x, offsets, data)
        case RaggedKind():
            return _lists(pa, x, copy)
        case RecordKind():
            seen = both(seen, x.valid)
            fields = {name: exported(column, copy, seen) for name, column in x.columns.items()}
            kind = pa.struct({name: child.type for name, child in fields.items()})
            return assembled(kind, x, children=list(fields.values()))
        case _ if is_untyped(x):
            return pa.nulls(row_count(x))
    return _numbers(pa, values_of(x, "to_arrow"), valid_of(x), copy)
