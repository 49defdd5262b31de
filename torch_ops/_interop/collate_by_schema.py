"""Batching samples in the structure of an Arrow schema.

The schema leads the way down, so that no sample's value is first promoted to the type of another's.
`used` says which values stand in records that are present, with None for all.
"""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence, Set
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from .._columns.kind import AnyColumn, Kind
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.record import MAP_ENTRY, RecordKind
from .._columns.rows import compacted, join_rows, map_tensors, row_count, with_valid
from .._columns.untyped import untyped
from .buffers import shared_tensor
from .conform import conform
from .host import on_one_device
from .numpy_arrays import from_numpy
from .optional import is_blank, is_from
from .python_lists import offsets_of
from .python_scalars import numbers_as, strings_as
from .schema import Field, is_table_schema, read_schema

Flags: TypeAlias = list[bool] | None

_NEVER_BLANK = {type(None), bool, int, str, bytes, list, tuple, dict}
_COLUMNS = (Tensor, Kind, np.ndarray)
_FEW_CELLS = 256  # up to which an array is quicker to read as a list than as a column


def _records(samples: Sequence[Any], types: set[type], field: Field, used: Flags) -> AnyColumn:
    """A field that a sample lacks is missing there."""
    dicts = samples
    if used is not None or not types <= {dict}:
        names, dicts = [child.name for child in field.children], []
        for sample in samples:
            if isinstance(sample, tuple) and len(sample) == len(names):
                sample = dict(zip(getattr(sample, "_fields", names), sample, strict=True))
            if sample is not None and not isinstance(sample, Mapping):
                raise TypeError(
                    f"expected a dict of the fields {names}, but got {sample!r}{field.where}"
                )
            dicts.append(sample or {})
    if not field.children:
        return RecordKind._new({}, shared_tensor(np.ones(len(samples), bool)))
    columns = [
        column_of_values([x.get(child.name) for x in dicts], child, used)
        for child in field.children
    ]
    pairs = zip(field.children, on_one_device(columns), strict=True)
    return RecordKind._new({child.name: column for child, column in pairs}, None, field.role)


def _as_list(sample: Any, field: Field) -> Any:
    if isinstance(sample, Mapping) and field.item.role == MAP_ENTRY:
        return sample.items()
    if sample is not None and not isinstance(sample, (list, tuple, Set)):
        raise TypeError(f"cannot cast {type(sample).__name__} to {field.type}{field.where}")
    return sample or ()


def _plain_lists(
    samples: Sequence[Any], types: set[type], field: Field, size: int | None, present: Flags
) -> Sequence[Any]:
    lists = samples
    if present is not None or not types <= {list, tuple}:
        lists = [_as_list(sample, field) for sample in samples]
    if size is not None:
        for sample, items in zip(samples, lists, strict=True):
            if sample is not None and len(items) != size:
                raise field.size_error(size, len(items))
    return lists


def _flattened(lists: Sequence[Any]) -> list[Any]:
    return reduce(operator.iadd, lists, [])


def _lists(samples: Sequence[Any], types: set[type], field: Field, present: Flags) -> AnyColumn:
    lists = _plain_lists(samples, types, field, field.size, present)
    content = column_of_values(_flattened(lists), field.item)
    return RaggedKind._new(*on_one_device([content, offsets_of(lists)]))


def _tensors(samples: Sequence[Any], types: set[type], field: Field, present: Flags) -> AnyColumn:
    cells = [sample for sample in samples if sample is not None]
    for size in field.shape:
        rows = [list(row) if isinstance(row, (Tensor, np.ndarray)) else row for row in cells]
        cells = _flattened(_plain_lists(rows, set(map(type, rows)), field, size, None))
        if any(cell is None for cell in cells):
            raise ValueError(f"a null cannot stand inside {field.type}{field.where}")
    values: Any = column_of_values(cells, field.item)
    if present is None:
        return values.view(len(samples), *field.shape)
    rows_of_values = iter(values.view(sum(present), *field.shape))
    blank = values.new_zeros(field.shape)
    return torch.stack([next(rows_of_values) if flag else blank for flag in present])


def _nothing(samples: Sequence[Any], types: set[type], field: Field, present: Flags) -> AnyColumn:
    if types:
        raise TypeError(f"the schema has the type null, but got values{field.where}")
    return untyped(len(samples))


_BUILDERS = {"records": _records, "lists": _lists, "tensors": _tensors, "nothing": _nothing}


def _one_row(sample: Any, field: Field) -> AnyColumn:
    """A tensor, array or container, as a column that holds just it."""
    sample = from_numpy(sample) if isinstance(sample, np.ndarray) else sample
    is_dense = isinstance(sample, Tensor) or (
        isinstance(sample, MaskedKind) and sample.valid.dim() == 0
    )
    if is_dense and (field.family != "lists" or len(sample.shape) == 0):
        return map_tensors(sample, lambda part: part.unsqueeze(0))
    if isinstance(sample, Tensor) and len(sample) == 0:  # its dtype may be a default
        sample = untyped(None, sample.device)
    content = sample if isinstance(sample, Tensor) else compacted(sample)
    return RaggedKind._new(content, torch.tensor([0, row_count(content)], device=content.device))


def _unwrapped(sample: Any, field: Field) -> Any:
    """None for any blank. An array stays one only if it has many numbers and no blank NaN."""
    if isinstance(sample, np.ndarray):
        kinds = (
            "" if field.leaf.family != "numbers" else "biuf" if field.leaf.holds_floats else "biu"
        )
        if sample.dtype.kind in "mM":  # whose `tolist` drops the unit
            sample = list(sample) if sample.ndim > 0 else sample[()]
        elif sample.size <= _FEW_CELLS or sample.dtype.kind not in kinds:
            sample = sample.tolist()
    if field.holds_floats and isinstance(sample, (float, np.floating)):
        return sample
    return None if is_blank(sample) else sample


def column_of_values(samples: Sequence[Any], field: Field, used: Flags = None) -> AnyColumn:
    """In the structure that `conform` gives."""
    types = set(map(type, samples))
    if not (types - {float} if field.holds_floats else types) <= _NEVER_BLANK:
        if any(is_from("pyarrow", x, "Scalar") for x in {type(x): x for x in samples}.values()):
            samples = [x.as_py() if is_from("pyarrow", x, "Scalar") else x for x in samples]
        samples = [_unwrapped(sample, field) for sample in samples]
        types = set(map(type, samples))
        if any(issubclass(kind, _COLUMNS) for kind in types):
            rows = [
                conform(_one_row(x, field), field)
                if isinstance(x, _COLUMNS)
                else column_of_values([x], field, None if used is None else [used[row]])
                for row, x in enumerate(samples)
            ]
            return join_rows(on_one_device(rows), packed=True)
    present = None
    if type(None) in types:
        types.remove(type(None))
        present = [sample is not None for sample in samples]
        if not field.nullable and present != used:
            raise field.null_error()
    column: AnyColumn
    if field.family == "numbers":
        column = numbers_as(samples, types, field)
    elif field.family == "strings":
        column = strings_as(samples, types, field)
    else:
        column = _BUILDERS[field.family](samples, types, field, present)
    if not field.nullable:
        return column if present is None else with_valid(column, None)
    valid = shared_tensor(np.array(present or [True] * len(samples), bool))
    return with_valid(*on_one_device([column, valid]))


def _as_batch(column: Any, schema: object) -> AnyColumn | dict[str, AnyColumn]:
    return dict(column.columns) if is_table_schema(schema) else column


def collate_by_schema(samples: Sequence[Any], schema: object) -> AnyColumn | dict[str, AnyColumn]:
    return _as_batch(column_of_values(list(samples), read_schema(schema)), schema)


def conform_batch(rows: AnyColumn, schema: object) -> AnyColumn | dict[str, AnyColumn]:
    """The same of rows that are a column already."""
    return _as_batch(conform(rows, read_schema(schema)), schema)
