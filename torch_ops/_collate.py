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


def _is_scalar(sample: object) -> bool:
    return isinstance(sample, (Tensor, Masked)) and _rows.values_of(sample, "collate").dim() == 0


def _stack_columns(samples: Sequence[Any]) -> Any:
    """Each sample is a column of one list's items, or a 0-d entry."""
    present = [sample for sample in samples if sample is not None]
    device = present[0].device
    valid = None
    if len(present) < len(samples):
        valid = torch.tensor([sample is not None for sample in samples], device=device)
    if _is_scalar(present[0]):
        entries = concatenate(
            [_rows.map_tensors(x, lambda part: part.unsqueeze(0)) for x in present]
        )
        return (
            entries
            if valid is None
            else _rows.gather(entries, valid.cumsum(0) * valid - 1, missing=True)
        )
    content = concatenate([x if isinstance(x, Tensor) else x.compact() for x in present])
    lengths = (0 if sample is None else _rows.rows(sample) for sample in samples)
    return Ragged(content, torch.tensor(list(accumulate(lengths, initial=0)), device=device), valid)


def collate(samples: Sequence[Any], *, dense: Sequence[str | int] = ()) -> Any:
    """A `collate_fn` that makes each sample one row of a column.

    Strings give `Strings`, numbers give a tensor, and None is missing. Lists, tensors and
    containers give a `Ragged`, even where their lengths agree, so that every batch has the same
    type. Dicts and tuples are collated field by field; those whose key or place is in `dense` go to
    torch's `default_collate`, which stacks them.
    """
    first = next((sample for sample in samples if sample is not None), None)

    def field(key: str | int) -> Any:
        values = [None if sample is None else sample[key] for sample in samples]
        return default_collate(values) if key in dense else collate(values, dense=[])

    if isinstance(first, Mapping):
        return {key: field(key) for key in first}
    if isinstance(first, tuple):
        fields = [field(place) for place in range(len(first))]
        return type(first)(*fields) if hasattr(first, "_fields") else tuple(fields)
    if isinstance(first, np.ndarray) and first.dtype.kind in "biufc":
        return _stack_columns(
            [None if sample is None else torch.tensor(sample) for sample in samples]
        )
    if isinstance(first, (Tensor, Container)):
        return _stack_columns(samples)
    return _python_lists.column_from_list(samples)
