"""Batching for `DataLoader`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import default_collate

from . import _python_lists, _rows
from ._concatenate import concatenate
from ._containers import Container, Masked, Ragged
from ._tensor_formats import from_numpy


def _is_entry(sample: Any) -> bool:
    if isinstance(sample, Masked):
        return sample.valid.dim() == 0
    return isinstance(sample, Tensor) and sample.dim() == 0


def _as_column(sample: Any) -> Any:
    if isinstance(sample, np.ndarray):
        return from_numpy(sample) if sample.ndim > 0 else torch.tensor(sample)
    return _python_lists.column_from_list(sample, float) if isinstance(sample, list) else sample


def _stack_columns(samples: Sequence[Any]) -> Any:
    """Each sample is a column of one list's items, or a single entry."""
    present = [sample for sample in samples if sample is not None]
    device = present[0].device
    valid = None
    if len(present) < len(samples):
        valid = torch.tensor([sample is not None for sample in samples], device=device)
    if _is_entry(present[0]):
        entries = concatenate(
            [_rows.map_tensors(x, lambda part: part.unsqueeze(0)) for x in present]
        )
        if valid is None:
            return entries
        return _rows.gather(entries, valid.cumsum(0) * valid - 1, missing=True)
    # An empty sample often has a default dtype, which must not promote the others.
    filled = [x for x in present if _rows.rows(x) > 0] or present[:1]
    content = concatenate([x if isinstance(x, Tensor) else x.compact() for x in filled])
    lengths = (0 if sample is None else _rows.rows(sample) for sample in samples)
    return Ragged(content, torch.tensor(list(accumulate(lengths, initial=0)), device=device), valid)


def _fields(record: Any) -> Any:
    return set(record) if isinstance(record, Mapping) else set(range(len(record)))


def collate(samples: Sequence[Any], *, dense: Sequence[str | int] = ()) -> Any:
    """A `collate_fn` that makes each sample one row of a column.

    Strings give `Strings`, numbers give a tensor, and None is missing. Lists, tensors and
    containers give a `Ragged`, even where their lengths agree, so that every batch has the same
    type. Dicts and tuples are collated field by field; those whose key or place is in `dense` go to
    torch's `default_collate`, which stacks them. Python floats become float64, as they do there.
    """
    if isinstance(dense, str):
        raise TypeError(f"dense must be a list of keys, but is the string {dense!r}")
    present = [sample for sample in samples if sample is not None]
    first = present[0] if present else None

    def field(key: str | int) -> Any:
        values = [None if sample is None else sample[key] for sample in samples]
        return default_collate(values) if key in dense else collate(values, dense=named)

    named = [key for key in dense if isinstance(key, str)]
    if isinstance(first, (Mapping, tuple)):
        for sample in present:
            if _fields(sample) != _fields(first):
                raise ValueError(
                    f"samples must have the same fields, but one has {_fields(first)} and another "
                    f"{_fields(sample)}; for items of varying number, use a list"
                )
    if isinstance(first, Mapping):
        return {key: field(key) for key in first}
    if isinstance(first, tuple):
        fields = [field(place) for place in range(len(first))]
        return type(first)(*fields) if hasattr(first, "_fields") else tuple(fields)
    if any(isinstance(sample, (Tensor, Container, np.ndarray)) for sample in present):
        return _stack_columns([_as_column(sample) for sample in samples])
    return _python_lists.column_from_list(samples, float)
