"""Giving a column the one structure that follows from an Arrow schema.

A nullable field has a mask and any other has none, offsets are int64, and strings are no view.
Only what can be seen must fit: `used` and `present` say which rows can, with None for all.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.ragged import RaggedKind, visible_items
from .._columns.record import RecordKind
from .._columns.rows import (
    compacted,
    emptied,
    family_of,
    item_mask,
    row_count,
    row_mask,
    valid_of,
    values_of,
    with_valid,
)
from .._columns.strings import StringsKind, empty_strings
from .._columns.tensors import align_left, all_true, both
from .._columns.untyped import is_untyped, untyped
from .._library import ops
from .schema import Field


def conform(x: AnyColumn, field: Field, used: Tensor | None = None) -> AnyColumn:
    if field.family == "lists" and family_of(x) == "numbers" and not is_untyped(x):
        x = dense_as_lists(x)
    valid, rows = item_mask(x), row_count(x)
    if valid is not None and not field.nullable and both(used, ~valid).any():
        raise field.null_error()
    present = both(used, valid)
    if field.family == "nothing":
        if rows > 0 and not _is_empty(present):
            raise TypeError(f"the schema has the type null, but got values{field.where}")
        return untyped(rows, x.device)
    if is_untyped(x) or (family_of(x) != field.family and _is_empty(present)):
        x = _blank(field, rows, x.device)
    result = _CONFORMERS[field.family](with_valid(x, None), field, present)
    if not field.nullable:
        return result
    return with_valid(result, all_true(rows, x.device) if valid is None else valid)


def _is_empty(present: Tensor | None) -> bool:
    return present is not None and not present.any()


def dense_as_lists(x: AnyColumn) -> AnyColumn:
    """The first dense dimension of numbers, if they have one."""
    values, valid = values_of(x, "a schema"), row_mask(x)
    if values.dim() == 1:
        return x
    offsets = torch.arange(len(values) + 1, device=x.device) * values.shape[1]
    if valid is not None and valid.dim() > 1:
        return RaggedKind._new(with_valid(values.flatten(0, 1), valid.flatten(0, 1)), offsets)
    lists = RaggedKind._new(values.flatten(0, 1), offsets, valid)
    return lists if valid is None else compacted(emptied(lists, valid))


def _blank(field: Field, rows: int, device: torch.device) -> AnyColumn:
    """Rows of the right family, whose own content is untyped in turn."""
    if field.family == "strings":
        return empty_strings(rows, None, device)
    if field.family == "lists":
        offsets = torch.zeros(rows + 1, dtype=torch.int64, device=device)
        return RaggedKind._new(untyped(0, device), offsets)
    if field.family == "records":
        return RecordKind._new({}, all_true(rows, device))
    if field.family == "tensors":
        return torch.zeros(rows, *field.shape, dtype=field.item.dtype, device=device)
    return torch.zeros(rows, dtype=field.dtype, device=device)


def _type_error(x: AnyColumn, field: Field) -> TypeError:
    shape = f" of shape {tuple(x.shape[1:])}" if isinstance(x, Tensor) and x.dim() > 1 else ""
    is_unzipped = isinstance(x, RecordKind) and field.family == "lists"
    advice = "; for lists of structs, see zip_fields and records=True" if is_unzipped else ""
    return TypeError(f"cannot cast {family_of(x)}{shape} to {field.type}{field.where}{advice}")


def _changed_by_cast(values: Tensor, result: Tensor) -> Tensor:
    if values.is_floating_point() and result.is_floating_point():
        return result.isinf() & values.isfinite()
    changed = (result.to(values.dtype) != values) | ((result.double() < 0) != (values.double() < 0))
    floats, integers = (result, values) if result.is_floating_point() else (values, result)
    if floats.is_floating_point() and integers.dtype != torch.bool:
        # A cast that saturates, as on CUDA, can bring a float from past the integers' ends back.
        ends, wide = torch.iinfo(integers.dtype), floats.double()
        changed |= (wide < float(ends.min)) | (wide >= float(ends.max + 1))
    return changed


def _cast(values: Tensor, field: Field, present: Tensor | None) -> Tensor:
    """A float may be rounded to a finite, narrower float. Any other value must stay what it is."""
    if values.is_complex():
        raise TypeError(f"cannot cast {values.dtype} to {field.type}{field.where}")
    if values.dtype == field.dtype:
        return values
    result = values.to(field.dtype)
    changed = _changed_by_cast(values, result)
    changed = changed if present is None else changed & align_left(present, changed.dim())
    if changed.any():
        raise field.value_error(values[tuple(changed.nonzero()[0].tolist())].item())
    return result


def _numbers(x: AnyColumn, field: Field, present: Tensor | None) -> Tensor:
    if not isinstance(x, Tensor) or x.dim() != 1:
        raise _type_error(x, field)
    return _cast(x, field, present)


def _tensors(x: AnyColumn, field: Field, present: Tensor | None) -> Tensor:
    if isinstance(x, RaggedKind) and len(field.shape) > 0:
        x = _stacked(x, field.shape, field, present)
    if not isinstance(x, Tensor) or list(x.shape[1:]) != field.shape:
        raise _type_error(x, field)
    return _cast(x, field.item, present).contiguous()


def _require_size(
    x: RaggedKind | StringsKind, size: int | None, field: Field, present: Tensor | None
) -> None:
    if size is not None:
        lengths = x.stops - x.starts
        wrong = both(present, lengths != size)
        if wrong.any():
            raise field.size_error(size, int(lengths[wrong][0]))


def _stacked(x: AnyColumn, shape: list[int], field: Field, present: Tensor | None) -> Tensor:
    """Lists of the lengths `shape`, as dense dimensions."""
    valid = valid_of(x)
    if valid is not None and both(present, ~valid).any():
        raise ValueError(f"a null cannot stand inside {field.type}{field.where}")
    if is_untyped(x):
        return torch.zeros(row_count(x), *shape, dtype=field.item.dtype, device=x.device)
    if family_of(x) == "numbers":
        return values_of(x, "a schema")
    if not isinstance(x, RaggedKind) or len(shape) == 0:
        raise _type_error(x, field)
    _require_size(x, shape[0], field, present)
    items = _stacked(x.content, shape[1:], field, _used_content(x, present))
    return ops.to_padded.default(items, x.offsets, shape[0], items.new_zeros(()), check=False)


def _strings(x: AnyColumn, field: Field, present: Tensor | None) -> StringsKind:
    if not isinstance(x, StringsKind):
        raise _type_error(x, field)
    _require_size(x, field.size, field, present)
    packed = x if x.ends is None else compacted(x._with_valid(present))
    return StringsKind._new(packed.data, packed.bounds.long())


def _used_content(x: RaggedKind, present: Tensor | None) -> Tensor:
    size = row_count(x.content)
    if present is None:
        return visible_items(x)
    return ops.broadcast.default(present, x.offsets, size, check=False)


def _always_fits(content: Any, field: Field) -> bool:
    """True for the commonest items, which so need no mask of those that are used."""
    if valid_of(content) is not None and not field.nullable:
        return False
    if field.family == family_of(content) == "numbers":
        return is_untyped(content) or content.dtype == field.dtype
    return field.family == family_of(content) == "strings" and field.size is None


def _lists(x: AnyColumn, field: Field, present: Tensor | None) -> RaggedKind:
    if not isinstance(x, RaggedKind):
        raise _type_error(x, field)
    _require_size(x, field.size, field, present)
    used = None if _always_fits(x.content, field.item) else _used_content(x, present)
    return RaggedKind._new(conform(x.content, field.item, used), x.offsets.long())


def absent_fields_error(field: Field, names: list[str]) -> ValueError:
    known = set(names)
    absent = [child.name for child in field.children if child.name not in known]
    return ValueError(
        f"the schema has the fields {absent}, but the data has only {names}{field.where}"
    )


def _records(x: AnyColumn, field: Field, present: Tensor | None) -> RecordKind:
    """Fields come in the schema's order, and those that it does not name are left out."""
    if not isinstance(x, RecordKind):
        raise _type_error(x, field)
    columns = {}
    for child in field.children:
        column = x.columns.get(child.name)
        if column is None:
            # With no record present, the data cannot show its fields.
            if x.rows > 0 and not _is_empty(present):
                raise absent_fields_error(field, x.fields)
            column = untyped(x.rows, x.device)
        columns[child.name] = conform(column, child, present)
    return RecordKind._new(columns, None if columns else all_true(x.rows, x.device), field.role)


_CONFORMERS: dict[str, Callable[[AnyColumn, Field, Tensor | None], AnyColumn]] = {
    "numbers": _numbers,
    "tensors": _tensors,
    "strings": _strings,
    "lists": _lists,
    "records": _records,
}
