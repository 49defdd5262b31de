"""Batching samples in the structure of an Arrow schema.

The schema leads the way down, so that no sample's value is first promoted to the type of another's.
"""

from __future__ import annotations

from collections.abc import ItemsView, Mapping, Sequence
from itertools import accumulate, chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._columns.kind import Kind, check_depth
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.record import RecordKind
from .._columns.rows import compacted, join_rows, map_tensors, row_count, untyped
from .arrow_types import family_of_type, in_column, is_any, item_field, plain_type, subpath
from .from_arrow import convert
from .host import is_blank, moved, optional_module
from .numpy_arrays import from_numpy
from .python_lists import column_from_list
from .schema import as_field, conform


def _mask(samples: Sequence[Any], device: torch.device) -> Tensor:
    return torch.tensor([sample is not None for sample in samples], dtype=torch.bool, device=device)


def _on_one_device(columns: Sequence[Any]) -> list[Any]:
    """Python values come on the CPU, and follow any tensors beside them."""
    devices = [x.device for x in columns if x.device.type != "cpu"]
    return [moved(x, devices[0] if devices else None) for x in columns]


def _records(samples: Sequence[Any], kind: Any, path: str, level: int) -> RecordKind:
    """A field that a sample lacks is missing there."""
    names = [field.name for field in kind]
    dicts = []
    for sample in samples:
        if isinstance(sample, tuple) and len(sample) == len(names):
            sample = dict(zip(getattr(sample, "_fields", names), sample, strict=True))
        if sample is not None and not isinstance(sample, Mapping):
            raise TypeError(
                f"expected a dict of the fields {names}, but got {sample!r}{in_column(path)}"
            )
        dicts.append(sample or {})
    columns = _on_one_device(
        [
            _column(
                [x.get(field.name) for x in dicts], field.type, subpath(path, field.name), level
            )
            for field in kind
        ]
    )
    device = columns[0].device if columns else torch.device("cpu")
    return RecordKind._new(dict(zip(names, columns, strict=True)), _mask(samples, device))


def _lists(samples: Sequence[Any], kind: Any, path: str, level: int) -> RaggedKind:
    lists = []
    for sample in samples:
        sample = sample.items() if isinstance(sample, Mapping) and is_any(kind, "map") else sample
        if sample is not None and not isinstance(sample, (list, tuple, ItemsView)):
            raise TypeError(f"cannot cast {type(sample).__name__} to {kind}{in_column(path)}")
        lists.append(sample or ())
    content = _column(list(chain.from_iterable(lists)), item_field(kind).type, path, level)
    offsets = torch.tensor(list(accumulate(map(len, lists), initial=0)), device=content.device)
    return RaggedKind._new(content, offsets, _mask(samples, content.device))


def _scalars(samples: Sequence[Any], kind: Any, path: str) -> Any:
    """Arrow knows Python's types, dates among them. It finds the type first, to lose nothing."""
    pa = optional_module("pyarrow")
    try:
        try:
            array = pa.array(samples)
        except OverflowError:  # it finds no unsigned type by itself
            array = pa.array(samples, kind)
    except (pa.ArrowException, OverflowError) as error:
        raise ValueError(f"cannot cast these values to {kind}{in_column(path)}: {error}") from None
    return convert(array, kind, path, 0)


def _one_row(sample: Any, family: str) -> Any:
    """A tensor, array or container, as a column that holds just it."""
    if isinstance(sample, np.ndarray):
        sample = from_numpy(sample) if sample.ndim > 0 else torch.tensor(sample)
    is_dense = isinstance(sample, Tensor) or (
        isinstance(sample, MaskedKind) and sample.valid.dim() == 0
    )
    if is_dense and (family != "lists" or len(sample.shape) == 0):
        return map_tensors(sample, lambda part: part.unsqueeze(0))
    if isinstance(sample, Tensor) and len(sample) == 0:  # its dtype may be a default
        sample = untyped(None, sample.device)
    content = sample if isinstance(sample, Tensor) else compacted(sample)
    return RaggedKind._new(content, torch.tensor([0, row_count(content)], device=content.device))


def _column(samples: Sequence[Any], kind: Any, path: str, level: int) -> Any:
    """A column of the family of `kind`, which `conform` has yet to finish."""
    check_depth(level)
    kind = plain_type(kind)
    family = family_of_type(kind, path)
    keeps_nan = is_any(kind, "floating")
    samples = [
        None if is_blank(x) and not (keeps_nan and isinstance(x, (float, np.floating))) else x
        for x in samples
    ]
    is_column = [isinstance(x, (Tensor, Kind, np.ndarray)) for x in samples]
    if any(is_column):
        field = optional_module("pyarrow").field("", kind)
        rows = [
            _one_row(x, family) if own else _column([x], kind, path, level)
            for x, own in zip(samples, is_column, strict=True)
        ]
        return join_rows(_on_one_device([conform(x, field, path) for x in rows]), packed=True)
    if family in ("lists", "records"):
        return (_lists if family == "lists" else _records)(samples, kind, path, level + 1)
    return (
        column_from_list(samples, float) if family == "tensors" else _scalars(samples, kind, path)
    )


def collate_by_schema(samples: Sequence[Any], schema: Any) -> Any:
    pa = optional_module("pyarrow")
    field = as_field(schema)
    batch = conform(_column(samples, field.type, "", 0), field)
    return batch if isinstance(schema, (pa.DataType, pa.Field)) else dict(batch.columns)
