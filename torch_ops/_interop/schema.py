"""Giving every batch one structure, which follows from an Arrow schema alone.

A nullable field has a mask and any other has none, offsets are int64, and strings are no view.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .._columns.kind import check_depth
from .._columns.ragged import RaggedKind
from .._columns.record import MAP_ENTRY, RecordKind
from .._columns.rows import (
    compacted,
    family_of,
    is_untyped,
    item_mask,
    row_count,
    untyped,
    valid_of,
    with_valid,
)
from .._columns.strings import StringsKind, empty_strings
from .._columns.tensors import align_left, all_true, both, used_items
from .._library import ops
from .arrow_types import (
    family_of_type,
    in_column,
    is_any,
    item_field,
    plain_type,
    subpath,
    tensor_shape,
    torch_dtype,
)
from .host import optional_module


def as_field(schema: Any) -> Any:
    """The field for a whole batch. A table's rows cannot be null, and a bare type's can."""
    pa = optional_module("pyarrow")
    if isinstance(schema, pa.Field):
        return schema
    if isinstance(schema, pa.DataType):
        return pa.field("", schema)
    if not hasattr(schema, "__arrow_c_schema__"):
        raise TypeError(
            f"schema must be an Arrow schema, field or type, but is {type(schema).__name__}"
        )
    return pa.field("", pa.struct(list(pa.schema(schema))), nullable=False)


def conform(x: Any, field: Any, path: str = "", used: Tensor | None = None, level: int = 0) -> Any:
    """`x` in the structure of `field`. Only the rows where `used` is true must fit it."""
    check_depth(level)
    kind = plain_type(field.type)
    family = family_of_type(kind, path)
    valid, rows = item_mask(x), row_count(x)
    if valid is not None and not field.nullable and both(used, ~valid).any():
        raise ValueError(f"the schema allows no null here, but there is one{in_column(path)}")
    present = both(used, valid)
    if family == "nothing":
        if not is_untyped(x):
            raise TypeError(f"the schema has the type null, but got values{in_column(path)}")
        return with_valid(x, all_true(rows, x.device).logical_not_())
    if is_untyped(x):
        x = _blank(kind, family, rows, x.device)
    result = _CONFORMERS[family](with_valid(x, None), kind, path, present, level)
    if not field.nullable:
        return result
    return with_valid(result, all_true(rows, x.device) if valid is None else valid)


def _blank(kind: Any, family: str, rows: int, device: torch.device) -> Any:
    """Rows of the right family, whose own content is untyped in turn."""
    if family == "strings":
        return empty_strings(rows, None, device)
    if family == "lists":
        offsets = torch.zeros(rows + 1, dtype=torch.int64, device=device)
        return RaggedKind._new(untyped(0, device), offsets)
    if family == "records":
        return RecordKind._new({}, all_true(rows, device))
    if family == "tensors":
        dtype = torch_dtype(kind.value_type)
        return torch.zeros(rows, *tensor_shape(kind), dtype=dtype, device=device)
    return torch.zeros(rows, dtype=torch_dtype(kind), device=device)


def _require(is_right: bool, x: Any, kind: Any, path: str) -> None:
    if not is_right:
        shape = f" of shape {tuple(x.shape[1:])}" if isinstance(x, Tensor) and x.dim() > 1 else ""
        raise TypeError(f"cannot cast {family_of(x)}{shape} to {kind}{in_column(path)}")


def _cast(values: Tensor, kind: Any, path: str, present: Tensor | None) -> Tensor:
    """Floats may be rounded to narrower floats. Any other value must stay what it is."""
    dtype = torch_dtype(kind)
    _require(not values.is_complex(), values, kind, path)
    if values.dtype == dtype:
        return values
    result = values.to(dtype)
    if values.is_floating_point() and dtype.is_floating_point:
        return result
    changed = (result.to(values.dtype) != values) | ((result.double() < 0) != (values.double() < 0))
    floats, integers = (result, values) if dtype.is_floating_point else (values, result)
    if floats.is_floating_point() and integers.dtype != torch.bool:
        # A cast that saturates, as on CUDA, can bring a float from past the integers' ends back.
        ends, wide = torch.iinfo(integers.dtype), floats.double()
        changed |= (wide < float(ends.min)) | (wide >= float(ends.max + 1))
    changed = changed if present is None else changed & align_left(present, changed.dim())
    if changed.any():
        first = values[tuple(changed.nonzero()[0].tolist())].item()
        raise ValueError(f"the value {first} does not fit in {kind}{in_column(path)}")
    return result


def _numbers(x: Any, kind: Any, path: str, present: Tensor | None, level: int) -> Any:
    _require(isinstance(x, Tensor) and x.dim() == 1, x, kind, path)
    return _cast(x, kind, path, present)


def _tensors(x: Any, kind: Any, path: str, present: Tensor | None, level: int) -> Any:
    shape = tensor_shape(kind)
    if isinstance(x, RaggedKind) and len(shape) > 0:
        x = _stacked(x, shape, kind, path, present)
    _require(isinstance(x, Tensor) and list(x.shape[1:]) == shape, x, kind, path)
    return _cast(x, kind.value_type, path, present).contiguous()


def _require_length(x: RaggedKind, length: int, kind: Any, path: str, present: Any) -> None:
    if both(present, x.stops - x.starts != length).any():
        raise ValueError(f"each list must have {length} items to fit {kind}{in_column(path)}")


def _stacked(x: Any, shape: list[int], kind: Any, path: str, present: Tensor | None) -> Tensor:
    """Lists of the lengths `shape`, as dense dimensions."""
    if is_untyped(x):
        dtype = torch_dtype(kind.value_type)
        x = with_valid(torch.zeros(row_count(x), *shape, dtype=dtype, device=x.device), valid_of(x))
    if valid_of(x) is not None and both(present, ~x.valid).any():
        raise ValueError(f"a null cannot stand inside {kind}{in_column(path)}")
    if not isinstance(x, RaggedKind):
        _require(family_of(x) == "numbers", x, kind, path)
        return with_valid(x, None)
    _require(len(shape) > 0, x, kind, path)
    _require_length(x, shape[0], kind, path, present)
    items = _stacked(x.content, shape[1:], kind, path, _used_content(x, present))
    return ops.to_padded.default(items, x.offsets, shape[0], items.new_zeros(()), check=False)


def _strings(x: Any, kind: Any, path: str, present: Tensor | None, level: int) -> Any:
    _require(isinstance(x, StringsKind), x, kind, path)
    x = x if x.ends is None else compacted(with_valid(x, present))
    return StringsKind._new(x.data, x.bounds.long())


def _used_content(x: RaggedKind, present: Tensor | None) -> Tensor:
    size = row_count(x.content)
    if present is None:
        return used_items(x.offsets, size)
    return ops.broadcast.default(present, x.offsets, size, check=False)


def _lists(x: Any, kind: Any, path: str, present: Tensor | None, level: int) -> Any:
    if isinstance(x, Tensor) and x.dim() > 1:
        offsets = torch.arange(len(x) + 1, device=x.device) * x.shape[1]
        x = RaggedKind._new(x.flatten(0, 1), offsets)
    _require(isinstance(x, RaggedKind), x, kind, path)
    if is_any(kind, "fixed_size_list"):
        _require_length(x, kind.list_size, kind, path, present)
    items = item_field(kind)
    used = _used_content(x, present) if _needs_used(x.content, items) else None
    content = conform(x.content, items, path, used, level + 1)
    if is_any(kind, "map"):
        content = RecordKind._new(content.columns, content.valid, MAP_ENTRY)
    return RaggedKind._new(content, x.offsets.long())


def _needs_used(content: Any, field: Any) -> bool:
    """False for the commonest items, which fit whatever their values."""
    kind = plain_type(field.type)
    if valid_of(content) is not None and not field.nullable:
        return True
    if family_of(content) == "numbers" and is_any(kind, "boolean", "integer", "floating"):
        return content.dtype != torch_dtype(kind)
    return not isinstance(content, StringsKind)


def _records(x: Any, kind: Any, path: str, present: Tensor | None, level: int) -> Any:
    """Fields come in the schema's order, and those that it does not name are left out."""
    _require(isinstance(x, RecordKind), x, kind, path)
    columns = {}
    for field in kind:
        column = x.columns.get(field.name)
        if column is None:
            # With no record present, the data cannot show its fields.
            if x.rows > 0 and (present is None or present.any()):
                raise ValueError(
                    f"the schema has the field {field.name!r}, but the data has only {x.fields}"
                    f"{in_column(path)}"
                )
            column = untyped(x.rows, x.device)
        columns[field.name] = conform(column, field, subpath(path, field.name), present, level + 1)
    return RecordKind._new(columns, None if columns else all_true(x.rows, x.device))


_CONFORMERS = {
    "numbers": _numbers,
    "tensors": _tensors,
    "strings": _strings,
    "lists": _lists,
    "records": _records,
}
