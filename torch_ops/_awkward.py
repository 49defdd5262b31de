"""To and from Awkward Array, which is imported only when it is needed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import _arrow, _factories, _rows
from . import _containers as c


def _convert(ak: Any, layout: Any, depth: int) -> Any:
    contents = ak.contents
    if layout.is_option:
        indexed = layout.to_IndexedOptionArray64()
        index = _arrow.shared_tensor(np.asarray(indexed.index))
        content = _convert(ak, indexed.content, depth)
        return _arrow.map_fields(content, lambda column: _rows.gather(column, index, missing=True))
    if layout.is_indexed:
        return _convert(ak, layout.project(), depth)
    if layout.is_record:
        return {name: _convert(ak, layout[name], depth) for name in layout.fields}
    if layout.is_list:
        lists = layout.to_ListOffsetArray64(True)
        offsets = _arrow.shared_tensor(np.asarray(lists.offsets))
        if layout.parameter("__array__") in ("string", "bytestring"):
            data = _arrow.shared_tensor(np.asarray(lists.content.data))
            return _factories.strings_from_offsets(data, offsets)
        _factories.check_depth(depth + 1)
        content = _convert(ak, lists.content, depth + 1)
        return _arrow.map_fields(
            content, lambda column: _factories.ragged_from_offsets(column, offsets)
        )
    if isinstance(layout, contents.EmptyArray):
        return torch.empty(0, dtype=torch.float64, device="cpu")
    if isinstance(layout, contents.NumpyArray) and layout.dtype.kind in "biufc":
        return _arrow.shared_tensor(np.asarray(layout.data))
    raise TypeError(f"the Awkward type {layout.form.type} is not supported")


def from_awkward(array: Any, *, device: torch.device | str | None = None) -> Any:
    """A column from an Awkward array; a dict of them for records."""
    ak = _arrow.optional_module("awkward")
    converted = _convert(ak, ak.to_layout(ak.to_backend(array, "cpu"), allow_record=False), 0)
    if device is None:
        return converted
    return _arrow.map_fields(converted, lambda column: column.to(device))


def _export(ak: Any, x: Any) -> Any:
    contents, index = ak.contents, ak.index
    if isinstance(x, Mapping):
        return contents.RecordArray([_export(ak, field) for field in x.values()], list(x))
    if isinstance(x, c.Masked) and x.valid.dim() > 1:
        cells = _export(ak, c.Masked(x.values.flatten(0, 1), x.valid.flatten(0, 1)))
        return contents.RegularArray(cells, x.values.shape[1], x.rows)
    if isinstance(x, c.Strings):
        packed = _rows.compact(x)
        data, offsets = _arrow.host_array(packed.data), _arrow.host_array(packed.offsets)
        item, whole = (
            ("char", "string") if _arrow.is_utf8(data, offsets) else ("byte", "bytestring")
        )
        characters = contents.NumpyArray(data, parameters={"__array__": item})
        layout = contents.ListOffsetArray(
            index.Index(offsets), characters, parameters={"__array__": whole}
        )
    elif isinstance(x, c.Ragged):
        offsets = _arrow.host_array(x.offsets - x.offsets[0])
        layout = contents.ListOffsetArray(
            index.Index(offsets), _export(ak, _rows.visible_content(x))
        )
    else:
        layout = contents.NumpyArray(_arrow.host_array(_rows.values_of(x, "to_awkward")))
    valid: Tensor | None = _rows.valid_of(x)
    if valid is None:
        return layout
    # Not a ByteMaskedArray, whose rows Awkward 2.15 moves about in pad_none.
    rows = np.where(_arrow.host_array(valid), np.arange(len(valid)), -1)
    return contents.IndexedOptionArray(index.Index64(rows), layout)


def to_awkward(x: Any) -> Any:
    """An Awkward array on the CPU; one of records for a dict of columns."""
    ak = _arrow.optional_module("awkward")
    return ak.Array(_export(ak, x))
