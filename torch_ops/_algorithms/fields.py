"""The fields of records, under any list levels."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._columns.kind import check_depth
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.record import RecordKind, field_of
from .._columns.rows import (
    emptied,
    family_of,
    has_rows,
    is_untyped,
    map_tensors,
    narrowed,
    nesting,
    require_column,
    row_count,
    take_rows,
    with_valid,
)
from .._columns.sizes import is_one, require_same_size
from .._columns.strings import one_string
from .factories import record_from_fields
from .levels import depth_of, leaf_of, with_leaf
from .line_up import (
    content_like,
    content_or_missing,
    hide_where_missing,
    leader,
    prepared,
    trim_operands,
)


def _records_of(x: Any, wanted: object) -> RecordKind:
    leaf = leaf_of(x)
    if not isinstance(leaf, RecordKind):
        raise TypeError(
            f"only records have fields, but {wanted!r} was asked of {family_of(leaf)}; see "
            "zip_fields, and records=True in from_arrow"
        )
    return leaf


def field_names(x: Any) -> list[str]:
    leaf = leaf_of(x)
    return leaf.fields if isinstance(leaf, RecordKind) else []


def select_field(x: Any, name: str) -> Any:
    if is_untyped(leaf_of(x)):  # it may stand for any records, none of which is present
        return x
    return with_leaf(x, field_of(_records_of(x, name), name))


def select_fields(x: Any, names: Sequence[str]) -> Any:
    if is_untyped(leaf_of(x)):
        return x
    record = _records_of(x, names)
    raw = with_valid(record, None)
    return with_leaf(
        x, RecordKind._new({name: field_of(raw, name) for name in names}, record.valid)
    )


def _naming(subject: str, call: Callable[..., Any], *arguments: Any) -> Any:
    """The operator that compares the lengths of lists knows no names of fields."""
    try:
        return call(*arguments)
    except (RuntimeError, ValueError) as error:
        if type(error) not in (RuntimeError, ValueError):
            raise
        raise ValueError(f"{subject} must line up: {error}") from None


def _zip(names: list[str], columns: Sequence[Any], depth: int) -> Any:
    lead = leader(columns)
    if depth == 0 or lead is None:
        return record_from_fields(dict(zip(names, columns, strict=True)))
    subject = f"the fields {names}"
    layout = _naming(subject, hide_where_missing, lead, columns)
    first = next(name for name, x in zip(names, columns, strict=True) if x is lead)
    contents = [
        layout.content
        if x is lead
        else _naming(f"the fields {first!r} and {name!r}", content_like, layout, x)
        for name, x in zip(names, columns, strict=True)
    ]
    if depth > 1:
        contents = trim_operands(contents, layout.offsets)
    return RaggedKind._new(_zip(names, contents, depth - 1), layout.offsets, layout.valid)


def zip_columns(fields: Mapping[str, Any], depth: int | None) -> Any:
    if not isinstance(fields, Mapping) or len(fields) == 0:
        raise TypeError(f"fields must be a dict of at least one column, but is {fields!r}")
    fields = {
        name: zip_columns(x, depth) if isinstance(x, dict) else x for name, x in fields.items()
    }
    for name, column in fields.items():
        require_column(f"field {name!r}", column)
    deepest = max([depth_of(column) for column in fields.values()])
    if depth is not None and not 0 <= depth <= deepest:
        raise ValueError(
            f"depth must be from 0 to {deepest} for the fields {list(fields)}, but is {depth}"
        )
    columns = prepared(list(fields.values()))
    result = _zip(list(fields), columns, deepest if depth is None else depth)
    check_depth(nesting(result))
    return result


def _with_column(x: Any, name: str, column: Any) -> Any:
    if isinstance(x, RaggedKind):
        subject = f"the field {name!r} and the fields {field_names(x)}"
        contents = [x.content, _naming(subject, content_or_missing, x, column)]
        if isinstance(x.content, RaggedKind):
            contents = trim_operands(contents, x.offsets)
        return RaggedKind._new(_with_column(contents[0], name, contents[1]), x.offsets, x.valid)
    if isinstance(column, (Tensor, MaskedKind)) and is_one(row_count(column)):
        column = map_tensors(column, lambda part: part.expand(x.rows, *part.shape[1:]))
    subject = f"the field {name!r} and the fields {x.fields}"
    require_same_size(row_count(column), x.rows, f"{subject} must have as many rows")
    if column.device != x.device:
        raise ValueError(
            f"{subject} must be on one device, but are on {column.device} and {x.device}"
        )
    column = column if x.valid is None else emptied(column, x.valid)
    return RecordKind._new(
        {**x.columns, name: column}, x.valid, x.role if name in x.columns else None
    )


def with_field(x: Any, name: str, column: Any) -> Any:
    if is_untyped(leaf_of(x)):
        return x
    _records_of(x, name)
    if not isinstance(name, str):
        raise TypeError(f"field names must be strings, but one is {name!r}")
    column = column.item() if isinstance(column, np.generic) else column
    if isinstance(column, (str, bytes)):
        every_row = torch.zeros(x.rows, dtype=torch.int64, device=x.device)
        column = take_rows(one_string(column, x.device), every_row)
    elif isinstance(column, (bool, int, float, complex)):
        column = torch.full((1,), column, device=x.device)
    elif isinstance(column, (Tensor, MaskedKind)) and not has_rows(column):
        column = map_tensors(column, lambda part: part.unsqueeze(0))
    require_column(f"field {name!r}", column)
    result = _with_column(narrowed(x), name, prepared((x, column))[1])
    check_depth(nesting(result))
    return result
