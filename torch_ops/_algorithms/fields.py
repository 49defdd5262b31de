"""The fields of records, under any list levels."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import torch

from .._columns.kind import AnyColumn, check_depth
from .._columns.ragged import RaggedKind
from .._columns.record import RecordKind, field_of
from .._columns.rows import (
    emptied,
    family_of,
    has_rows,
    is_column,
    map_tensors,
    nesting,
    require_column,
    row_count,
    take_rows,
)
from .._columns.sizes import is_one, require_same_size
from .._columns.strings import one_string
from .._columns.tensors import TIME_TYPES, python_numbers
from .._columns.untyped import is_untyped
from .factories import record_from_fields
from .levels import depth_of, leaf_of, with_leaf
from .line_up import content_like, hide_where_missing, keep_first, line_up

_Result = TypeVar("_Result")


def _records_of(x: AnyColumn, wanted: object) -> RecordKind:
    leaf = leaf_of(x)
    if not isinstance(leaf, RecordKind):
        raise TypeError(
            f"only records have fields, but {wanted!r} was asked of {family_of(leaf)}; see "
            "zip_fields, and records=True in from_arrow"
        )
    return leaf


def field_names(x: AnyColumn) -> list[str]:
    leaf = leaf_of(x)
    return leaf.fields if isinstance(leaf, RecordKind) else []


def select_field(x: AnyColumn, name: str) -> AnyColumn:
    if is_untyped(leaf_of(x)):  # it may stand for any records, none of which is present
        return x
    return with_leaf(x, field_of(_records_of(x, name), name))


def select_fields(x: AnyColumn, names: Sequence[str]) -> AnyColumn:
    if is_untyped(leaf_of(x)):
        return x
    record = _records_of(x, names)
    raw = record._with_valid(None)
    return with_leaf(
        x, RecordKind._new({name: field_of(raw, name) for name in names}, record.valid)
    )


def _naming(names: Sequence[str], call: Callable[..., _Result], *arguments: object) -> _Result:
    """The operator that compares the lengths of lists knows no names of fields."""
    try:
        return call(*arguments)
    except (RuntimeError, ValueError) as error:
        if type(error) not in (RuntimeError, ValueError):
            raise
        listed = " and ".join(map(repr, names)) if len(names) == 2 else list(names)
        raise ValueError(f"the fields {listed} must line up: {error}") from None


def _zipped(fields: Mapping[str, AnyColumn], depth: int) -> AnyColumn:
    names = list(fields)

    def meet(lead: RaggedKind, columns: list[AnyColumn]) -> tuple[RaggedKind, list[AnyColumn]]:
        lists = _naming(names, hide_where_missing, lead, columns)
        first = next(name for name, x in zip(names, columns, strict=True) if x is lead)
        return lists, [
            lists.content if x is lead else _naming((first, name), content_like, lists, x)
            for name, x in zip(names, columns, strict=True)
        ]

    lined = line_up(list(fields.values()), depth, meeting=meet)
    return lined.wrap(record_from_fields(dict(zip(names, lined.contents, strict=True))))


def zip_columns(fields: Mapping[str, Any], depth: int | None) -> AnyColumn:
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
    result = _zipped(fields, deepest if depth is None else depth)
    check_depth(nesting(result))
    return result


def _with_column(x: RecordKind, name: str, column: AnyColumn) -> RecordKind:
    if family_of(column) == "numbers" and is_one(row_count(column)):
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


def _as_field(column: Any, x: AnyColumn) -> AnyColumn:
    """A constant as a column that has it for every row of `x`."""
    if isinstance(column, (np.generic, *TIME_TYPES)):
        column = python_numbers("a constant field", column)
    if isinstance(column, (str, bytes)):
        every_row = torch.zeros(row_count(x), dtype=torch.int64, device=x.device)
        return take_rows(one_string(column, x.device), every_row)
    if isinstance(column, (bool, int, float, complex)):
        return torch.full((1,), column, device=x.device)
    if is_column(column) and not has_rows(column):
        return map_tensors(column, lambda part: part.unsqueeze(0))
    return column


def with_field(x: AnyColumn, name: str, column: AnyColumn | complex | str) -> AnyColumn:
    if is_untyped(leaf_of(x)):
        return x
    names = _records_of(x, name).fields
    if not isinstance(name, str):
        raise TypeError(f"field names must be strings, but one is {name!r}")
    column = _as_field(column, x)
    require_column(f"field {name!r}", column)

    def meet(lead: RaggedKind, columns: list[AnyColumn]) -> tuple[RaggedKind, list[AnyColumn]]:
        return _naming([name, *names], keep_first, lead, columns)

    lined = line_up([x, column], depth_of(x), meeting=meet)
    records, column = lined.contents
    result = lined.wrap(_with_column(_records_of(records, name), name, column))
    check_depth(nesting(result))
    return result
