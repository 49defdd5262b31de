"""Batching for `DataLoader`."""

from __future__ import annotations

from collections import UserList
from collections.abc import Mapping, Sequence, Set
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import default_collate
from torch.utils.data._utils import collate as torch_collate

from .._algorithms.fields import field_of
from .._algorithms.levels import leaf_of
from .._columns.kind import Kind, check_depth
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.record import RecordKind
from .._columns.rows import (
    compacted,
    family_of,
    join_rows,
    map_tensors,
    nesting,
    row_count,
    take_rows,
    valid_of,
    values_of,
)
from .._columns.tensors import both
from .._columns.untyped import untyped
from .collate_by_schema import collate_by_schema, conform_batch
from .numpy_arrays import from_numpy
from .python_lists import column_from_list, rounding_error
from .untraced import untraced


class ChosenRows(UserList[Any]):
    """Some rows of records, which are taken one by one only when they are used as a list."""

    records: Any
    numbers: Sequence[int]

    @classmethod
    def of(cls, records: Any, numbers: Sequence[int]) -> ChosenRows:
        rows = cls.__new__(cls)
        rows.records, rows.numbers = records, numbers
        return rows

    @cached_property
    def data(self) -> list[Any]:  # type: ignore[override]
        return [self.records[number] for number in self.numbers]

    def gathered(self) -> Any:
        """None once they have been a list, which may have been changed."""
        if "data" in vars(self) or len(self.numbers) == 0:
            return None
        return compacted(self.records[torch.as_tensor(self.numbers, device=self.records.device)])


def _like_rows(column: Any, key: str | None, dense: Set[Any]) -> Any:
    """What `_like_samples` makes of its rows, but that its masks and dtypes are kept."""
    if isinstance(column, RecordKind):
        return {name: _like_rows(field_of(column, name), name, dense) for name in column.fields}
    if key in dense:
        return column if isinstance(column, Tensor) else default_collate([*column])
    is_dense = isinstance(column, (Tensor, MaskedKind)) and len(column.shape) > 1
    return _column(list(column)) if is_dense else column


def _is_entry(sample: Any) -> bool:
    if isinstance(sample, MaskedKind):
        return sample.valid.dim() == 0
    return isinstance(sample, Tensor) and sample.dim() == 0


def _as_column(sample: Any) -> Any:
    if isinstance(sample, np.ndarray):
        return from_numpy(sample) if sample.ndim > 0 else torch.tensor(sample)
    return column_from_list(sample, float) if isinstance(sample, list) else sample


def _present_mask(samples: Sequence[Any], device: torch.device) -> Tensor | None:
    present = [sample is not None for sample in samples]
    return None if all(present) else torch.tensor(present, device=device)


def _untyped_if_default(empty: Any) -> Any:
    is_default = isinstance(empty, Tensor) and empty.dtype in (torch.float32, torch.float64)
    return untyped(None, empty.device, empty.dtype) if is_default and empty.dim() == 1 else empty


def _require_exact(sample: Any, joined: Any) -> None:
    """Joining promotes integers to the floats of other samples, as `torch.cat` does."""
    own, leaf = leaf_of(sample), leaf_of(joined)
    if isinstance(own, RecordKind) and isinstance(leaf, RecordKind):
        for name, column in own.columns.items():
            _require_exact(column, leaf.columns[name])
    elif family_of(own) == family_of(leaf) == "numbers":
        values, dtype = values_of(own, "collate"), values_of(leaf, "collate").dtype
        if dtype.is_floating_point and not values.is_floating_point():
            is_lost = both(valid_of(own), values.to(dtype).to(values.dtype) != values)
            if is_lost.any():
                raise rounding_error(values[is_lost][0].item(), dtype)


def _joined(columns: Sequence[Any]) -> Any:
    joined = join_rows(columns, packed=True)
    for column in columns:
        _require_exact(column, joined)
    return joined


def _stack_columns(samples: Sequence[Any]) -> Any:
    """Each sample is a column of one list's items, or a single entry."""
    present = [sample for sample in samples if sample is not None]
    for sample in present:
        if not isinstance(sample, (Tensor, Kind)):
            raise TypeError(f"cannot collate {type(sample).__name__} with tensors and containers")
    device = present[0].device
    valid = _present_mask(samples, device)
    if _is_entry(present[0]):
        entries = _joined([map_tensors(x, lambda part: part.unsqueeze(0)) for x in present])
        if valid is None:
            return entries
        return take_rows(entries, valid.cumsum(0) * valid - 1, missing=True)
    check_depth(1 + max(map(nesting, present)))
    # An empty sample often has a default dtype, which must not promote the others.
    filled = [x for x in present if row_count(x) > 0] or [_untyped_if_default(present[0])]
    content = _joined([x if isinstance(x, Tensor) else compacted(x) for x in filled])
    lengths = (0 if sample is None else row_count(sample) for sample in samples)
    offsets = torch.tensor(list(accumulate(lengths, initial=0)), device=device)
    return RaggedKind._new(content, offsets, valid)


def _column(samples: Sequence[Any]) -> Any:
    if any(isinstance(sample, (Tensor, Kind, np.ndarray)) for sample in samples):
        return _stack_columns([_as_column(sample) for sample in samples])
    return column_from_list(samples, float)


def _stacked_arrays(arrays: Sequence[Any], **options: Any) -> Any:
    """torch would drop their masks, and has no type for times."""
    if any(np.ma.isMaskedArray(array) for array in arrays):
        return from_numpy(np.ma.stack(arrays))
    if arrays[0].dtype.kind in "mM":
        return from_numpy(np.stack(arrays))
    return torch_collate.collate_numpy_array_fn(arrays, **options)


def _stacked(samples: Sequence[Any]) -> Any:
    """`default_collate`, by the way to extend it that torch documents."""
    by_type = torch_collate.default_collate_fn_map | {np.ndarray: _stacked_arrays}
    return torch_collate.collate(samples, collate_fn_map=by_type)


def _fields(record: Any) -> Any:
    return set(record) if isinstance(record, Mapping) else set(range(len(record)))


def _like_samples(samples: Sequence[Any], dense: set[Any], level: int) -> Any:
    check_depth(level)
    present = [sample for sample in samples if sample is not None]
    first = present[0] if present else None
    if not isinstance(first, (Mapping, tuple)):
        return _column(samples)
    for sample in present:
        if _fields(sample) != _fields(first):
            raise ValueError(
                f"samples must have the same fields, but one has {_fields(first)} and another "
                f"{_fields(sample)}; for items of varying number, use a list"
            )
    named = dense if level > 0 else {key for key in dense if isinstance(key, str)}

    def field(key: str | int) -> Any:
        values = [None if sample is None else sample[key] for sample in samples]
        return _stacked(values) if key in dense else _like_samples(values, named, level + 1)

    if isinstance(first, Mapping):
        return {key: field(key) for key in first}
    fields = [field(place) for place in range(len(first))]
    return type(first)(*fields) if hasattr(first, "_fields") else tuple(fields)


@untraced
def collate(samples: Sequence[Any], dense: Sequence[str | int], schema: Any) -> Any:
    if isinstance(dense, str):
        raise TypeError(f"dense must be a list of keys, but is the string {dense!r}")
    rows = samples.gathered() if isinstance(samples, ChosenRows) else None
    if schema is None and rows is not None:
        return _like_rows(rows, None, set(dense))
    if schema is None:
        return _like_samples(samples, set(dense), 0)
    if len(dense) > 0:
        raise ValueError("with a schema, give a dense field the type fixed_shape_tensor instead")
    return collate_by_schema(samples, schema) if rows is None else conform_batch(rows, schema)
