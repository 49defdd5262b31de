"""Columns from tensors. These check once, so that operators can skip their checks later."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from .._columns.checks import check_mask, require_tensor
from .._columns.kind import AnyColumn, Kind
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.record import RecordKind
from .._columns.strings import StringsKind
from .._columns.untyped import EmptyKind
from .._library import ops

_Kind = TypeVar("_Kind", bound=Kind)


def _checked(column: _Kind) -> _Kind:
    column._check_parts()
    return column


def _signed(bounds: Tensor) -> Tensor:
    return bounds.long() if isinstance(bounds, Tensor) and bounds.dtype == torch.uint32 else bounds


def masked_from_values(values: Tensor, valid: Tensor) -> MaskedKind:
    values, valid = [
        part.values if isinstance(part, EmptyKind) else part for part in (values, valid)
    ]
    column = _checked(MaskedKind._new(values, valid))
    check_mask("valid", valid, tuple(values.shape[: max(valid.dim(), 1)]), values.device)
    return column


def strings_from_offsets(data: Tensor, offsets: Tensor, valid: Tensor | None = None) -> StringsKind:
    return _checked(StringsKind._new(data, _signed(offsets), valid))


def strings_from_ranges(
    data: Tensor, starts: Tensor, stops: Tensor, valid: Tensor | None
) -> StringsKind:
    require_tensor("stops", stops)
    return _checked(StringsKind._new(data, _signed(starts), valid, _signed(stops)))


def _checked_with_mask(column: _Kind) -> _Kind:
    valid = _checked(column).valid
    return column if valid is None else column._emptied(valid)


def ragged_from_offsets(
    content: AnyColumn, offsets: Tensor, valid: Tensor | None = None
) -> RaggedKind:
    return _checked_with_mask(RaggedKind._new(content, _signed(offsets), valid))


def ragged_from_counts(content: AnyColumn, counts: Tensor, valid: Tensor | None) -> RaggedKind:
    require_tensor("counts", counts)
    return ragged_from_offsets(content, ops.counts_to_offsets.default(counts), valid)


def ragged_from_tensors(tensors: Sequence[Tensor | None]) -> RaggedKind:
    present = [tensor for tensor in tensors if tensor is not None]
    if len(present) == 0:
        raise ValueError("from_tensors needs at least one tensor, to know the items' type")
    for tensor in present:
        require_tensor("each of from_tensors' entries", tensor)
        if tensor.dim() == 0 or tensor.shape[1:] != present[0].shape[1:]:
            raise ValueError(
                "from_tensors needs tensors that differ only in their first size, but got the "
                f"shapes {tuple(present[0].shape)} and {tuple(tensor.shape)}"
            )
    device = present[0].device
    counts = [0 if tensor is None else tensor.shape[0] for tensor in tensors]
    offsets = torch.tensor([0, *counts], device=device).cumsum(0)
    if len(present) == len(tensors):
        return RaggedKind._new(torch.cat(present), offsets)
    valid = torch.tensor([tensor is not None for tensor in tensors], device=device)
    return RaggedKind._new(torch.cat(present), offsets, valid)


def record_from_fields(
    fields: Mapping[str, Any], valid: Tensor | None = None, role: str | None = None
) -> RecordKind:
    """A dict among the fields becomes a record too."""
    if not isinstance(fields, Mapping):
        raise TypeError(f"fields must be a dict of columns, but is {type(fields).__name__}")
    columns = {
        name: record_from_fields(column) if isinstance(column, dict) else column
        for name, column in fields.items()
    }
    return _checked_with_mask(RecordKind._new(columns, valid, role))
