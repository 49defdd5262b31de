"""To and from Awkward Array."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from .._algorithms.factories import ragged_from_offsets, record_from_fields, strings_from_offsets
from .._columns.kind import check_depth
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind, visible_content
from .._columns.record import TUPLE, RecordKind
from .._columns.rows import compacted, is_untyped, take_rows, untyped, valid_of, validate, values_of
from .._columns.strings import StringsKind
from .._columns.tensors import all_true
from .host import host_array, is_utf8, optional_module, shared_tensor


def _convert(ak: Any, layout: Any, level: int) -> Any:
    check_depth(level)
    contents = ak.contents
    if layout.is_option:
        indexed = layout.to_IndexedOptionArray64()
        index = shared_tensor(np.asarray(indexed.index))
        return take_rows(_convert(ak, indexed.content, level), index, missing=True)
    if layout.is_indexed:
        return _convert(ak, layout.project(), level)
    if layout.is_record:
        fields = {name: _convert(ak, layout[name], level + 1) for name in layout.fields}
        valid = None if fields else all_true(layout.length, torch.device("cpu"))
        return record_from_fields(fields, valid, TUPLE if layout.is_tuple else None)
    if layout.is_list:
        lists = layout.to_ListOffsetArray64(True)
        offsets = shared_tensor(np.asarray(lists.offsets))
        if layout.parameter("__array__") in ("string", "bytestring"):
            return strings_from_offsets(shared_tensor(np.asarray(lists.content.data)), offsets)
        return ragged_from_offsets(_convert(ak, lists.content, level + 1), offsets)
    if isinstance(layout, contents.EmptyArray):
        return untyped(None, dtype=torch.float64)
    if isinstance(layout, contents.NumpyArray) and layout.dtype.kind in "biufc":
        return shared_tensor(np.asarray(layout.data))
    if isinstance(layout, contents.NumpyArray) and layout.dtype.kind in "mM":
        return shared_tensor(np.asarray(layout.data).astype(np.int64))
    raise TypeError(f"the Awkward type {layout.form.type} is not supported")


def from_awkward(array: Any) -> Any:
    ak = optional_module("awkward")
    layout = ak.to_layout(ak.to_backend(array, "cpu"), allow_record=False)
    fault = ak.validity_error(layout)  # Awkward's kernels trust their input
    if fault:
        raise ValueError(f"the Awkward array is corrupt: {fault}")
    return _convert(ak, layout, 0)


def _strings(ak: Any, x: StringsKind) -> Any:
    packed = compacted(x)
    data, offsets = host_array(packed.data), host_array(packed.offsets)
    item, whole = ("char", "string") if is_utf8(data, offsets) else ("byte", "bytestring")
    characters = ak.contents.NumpyArray(data, parameters={"__array__": item})
    return ak.contents.ListOffsetArray(
        ak.index.Index(offsets), characters, parameters={"__array__": whole}
    )


def _export(ak: Any, x: Any) -> Any:
    contents, valid = ak.contents, valid_of(x)
    match x:
        case MaskedKind() if x.valid.dim() > 1:
            cells = _export(ak, MaskedKind._new(x.values.flatten(0, 1), x.valid.flatten(0, 1)))
            return contents.RegularArray(cells, x.values.shape[1], x.rows)
        case StringsKind():
            layout = _strings(ak, x)
        case RaggedKind():
            offsets = ak.index.Index(host_array(x.offsets - x.offsets[0]))
            layout = contents.ListOffsetArray(offsets, _export(ak, visible_content(x)))
        case RecordKind():
            fields = [_export(ak, column) for column in x.columns.values()]
            layout = contents.RecordArray(fields, None if x.role == TUPLE else x.fields, x.rows)
        case _ if is_untyped(x) and (valid is not None or len(x) == 0):
            nowhere = ak.index.Index64(np.full(len(x), -1))
            empty = contents.EmptyArray()
            return empty if valid is None else contents.IndexedOptionArray(nowhere, empty)
        case _:
            layout = contents.NumpyArray(host_array(values_of(x, "to_awkward")))
    if valid is None:
        return layout
    # Not a ByteMaskedArray, whose rows Awkward 2.15 moves about in pad_none.
    rows = np.where(host_array(valid), np.arange(layout.length), -1)
    return contents.IndexedOptionArray(ak.index.Index64(rows), layout)


def to_awkward(x: Any) -> Any:
    ak = optional_module("awkward")
    x = record_from_fields(x) if isinstance(x, Mapping) else x
    validate(x)
    return ak.Array(_export(ak, x))
