"""To and from Awkward Array."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._algorithms.factories import ragged_from_offsets, record_from_fields, strings_from_offsets
from .._columns.kind import check_depth
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind, visible_content
from .._columns.record import TUPLE, RecordKind
from .._columns.rows import take_rows, valid_of, validate, values_of
from .._columns.strings import StringsKind
from .._columns.tensors import all_true, both
from .._columns.untyped import is_untyped, untyped
from .buffers import host_array, host_strings, is_utf8, shared_tensor
from .optional import optional_module
from .times import from_numpy_times
from .untraced import untraced


def _convert(ak: Any, layout: Any, level: int) -> Any:
    check_depth(level)
    contents = ak.contents
    if layout.is_option:
        # Only the present rows are converted, so that the others cost nothing and cannot fail.
        present = shared_tensor(np.asarray(layout.mask_as_bool(valid_when=True)))
        content = _convert(ak, layout.project(), level)
        return take_rows(content, present.cumsum(0) * present - 1, missing=True)
    if layout.is_indexed:
        return _convert(ak, layout.project(), level)
    if layout.is_record:
        fields = {
            name: _convert(ak, content[: layout.length], level + 1)
            for name, content in zip(layout.fields, layout.contents, strict=True)
        }
        valid = None if fields else all_true(layout.length, torch.device("cpu"))
        return record_from_fields(fields, valid, TUPLE if layout.is_tuple else None)
    if layout.is_list:
        lists = layout.to_ListOffsetArray64(True)
        offsets = shared_tensor(np.asarray(lists.offsets))
        content = lists.content[: int(offsets[-1])]
        if layout.parameter("__array__") in ("string", "bytestring"):
            return strings_from_offsets(shared_tensor(np.asarray(content.data)), offsets)
        return ragged_from_offsets(_convert(ak, content, level + 1), offsets)
    if isinstance(layout, contents.EmptyArray):
        return untyped(None, dtype=torch.float64)
    if isinstance(layout, contents.NumpyArray) and layout.dtype.kind in "biufc":
        return shared_tensor(np.asarray(layout.data))
    if isinstance(layout, contents.NumpyArray) and layout.dtype.kind in "mM":
        return from_numpy_times(np.asarray(layout.data))
    raise TypeError(f"the Awkward type {layout.form.type} is not supported")


@untraced
def from_awkward(array: object) -> Any:
    """It may share the array's memory."""
    ak = optional_module("awkward")
    layout = ak.to_layout(ak.to_backend(array, "cpu"), allow_record=False)
    fault = ak.validity_error(layout)  # Awkward's kernels trust their input
    if fault:
        raise ValueError(f"the Awkward array is corrupt: {fault}")
    return _convert(ak, layout, 0)


def _strings(ak: Any, x: StringsKind, seen: Tensor | None) -> Any:
    data, offsets = host_strings(x, seen)
    item, whole = ("char", "string") if is_utf8(data, offsets) else ("byte", "bytestring")
    characters = ak.contents.NumpyArray(data, parameters={"__array__": item})
    return ak.contents.ListOffsetArray(
        ak.index.Index(offsets), characters, parameters={"__array__": whole}
    )


def _export(ak: Any, x: Any, copy: bool, seen: Tensor | None = None) -> Any:
    """`seen` is the mask of the records around `x`."""
    contents, valid = ak.contents, valid_of(x)
    match x:
        case MaskedKind() if x.valid.dim() > 1:
            cells = MaskedKind._new(x.values.flatten(0, 1), x.valid.flatten(0, 1))
            return contents.RegularArray(_export(ak, cells, copy), x.values.shape[1], x.rows)
        case StringsKind():
            layout = _strings(ak, x, seen)
        case RaggedKind():
            offsets = ak.index.Index(host_array(x.offsets - x.offsets[0]))
            layout = contents.ListOffsetArray(offsets, _export(ak, visible_content(x), copy))
        case RecordKind():
            seen = both(seen, valid)
            fields = [_export(ak, column, copy, seen) for column in x.columns.values()]
            layout = contents.RecordArray(fields, None if x.role == TUPLE else x.fields, x.rows)
        case _ if is_untyped(x) and (valid is not None or len(x) == 0):
            nowhere = ak.index.Index64(np.full(len(x), -1))
            empty = contents.EmptyArray()
            return empty if valid is None else contents.IndexedOptionArray(nowhere, empty)
        case _:
            layout = contents.NumpyArray(host_array(values_of(x, "to_awkward"), copy))
    if valid is None:
        return layout
    # Not a ByteMaskedArray, whose rows Awkward 2.15 moves about in pad_none.
    rows = np.where(host_array(valid), np.arange(layout.length), -1)
    return contents.IndexedOptionArray(ak.index.Index64(rows), layout)


@untraced
def to_awkward(x: Any, copy: bool) -> Any:
    ak = optional_module("awkward")
    x = record_from_fields(x) if isinstance(x, Mapping) else x
    validate(x)
    return ak.Array(_export(ak, x, copy))
