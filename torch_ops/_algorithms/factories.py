"""Columns from tensors. These check once, so that operators can skip their checks later."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .._columns.checks import check_mask, require_tensor
from .._columns.kind import AnyColumn, Kind
from .._columns.marks import unmarked
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.record import RecordKind
from .._columns.rows import emptied
from .._columns.strings import StringsKind
from .._library import ops


def _checked(column: Kind) -> Any:
    column._check_parts()
    return column


def _signed(bounds: Tensor) -> Tensor:
    return bounds.long() if isinstance(bounds, Tensor) and bounds.dtype == torch.uint32 else bounds


def masked_from_values(values: Tensor, valid: Tensor) -> Any:
    _checked(MaskedKind._new(values, valid))
    check_mask("valid", valid, tuple(values.shape[: max(valid.dim(), 1)]), values.device)
    # Under a new mask, what stood for nothing may be real.
    return MaskedKind._new(unmarked(values), valid)


def strings_from_offsets(data: Tensor, offsets: Tensor, valid: Tensor | None = None) -> Any:
    return _checked(StringsKind._new(data, _signed(offsets), valid))


def strings_from_ranges(data: Tensor, starts: Tensor, stops: Tensor, valid: Tensor | None) -> Any:
    require_tensor("stops", stops)
    return _checked(StringsKind._new(data, _signed(starts), valid, _signed(stops)))


def _without_hidden_items(x: Any, valid: Tensor) -> Any:
    """`emptied`, but with no copy where it can be seen without a synchronization to be needless."""
    if isinstance(x, RecordKind):
        columns = {name: _without_hidden_items(part, valid) for name, part in x.columns.items()}
        return RecordKind._new(columns, x.valid, x.role)
    can_look = not torch.compiler.is_compiling() and valid.device.type == "cpu"
    if isinstance(x, RaggedKind) and can_look and (valid | (x.starts == x.stops)).all():
        return x
    return emptied(x, valid)


def _checked_with_mask(column: Kind) -> Any:
    valid = _checked(column).valid
    return column if valid is None else _without_hidden_items(column, valid)


def ragged_from_offsets(content: AnyColumn, offsets: Tensor, valid: Tensor | None = None) -> Any:
    return _checked_with_mask(RaggedKind._new(content, unmarked(_signed(offsets)), valid))


def ragged_from_counts(content: AnyColumn, counts: Tensor, valid: Tensor | None) -> Any:
    require_tensor("counts", counts)
    return ragged_from_offsets(content, ops.counts_to_offsets.default(counts), valid)


def record_from_fields(
    fields: Mapping[str, Any], valid: Tensor | None = None, role: str | None = None
) -> Any:
    """A dict among the fields becomes a record too."""
    if not isinstance(fields, Mapping):
        raise TypeError(f"fields must be a dict of columns, but is {type(fields).__name__}")
    columns = {
        name: record_from_fields(column) if isinstance(column, dict) else column
        for name, column in fields.items()
    }
    return _checked_with_mask(RecordKind._new(columns, valid, role))
