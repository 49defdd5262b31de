"""Joining columns, along rows or within lists. Nothing is read back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _containers as c
from . import _line_up, _rows
from ._library import ops


def _kind(x: object) -> str:
    if isinstance(x, (Tensor, c.Masked)):
        return "numbers"
    if isinstance(x, (c.Strings, c.Ragged)):
        return "strings" if isinstance(x, c.Strings) else "lists"
    raise TypeError(f"only tensors and containers can be concatenated, but got {type(x).__name__}")


def _joined_valid(columns: Sequence[Any]) -> Tensor | None:
    masks = [_rows.row_mask(x) for x in columns]
    rank = max([0 if mask is None else mask.dim() for mask in masks])
    if rank == 0:
        return None
    parts = []
    for x, mask in zip(columns, masks, strict=True):
        shape = (_rows.rows(x),) if rank == 1 else x.shape[:rank]
        if mask is None:
            mask = torch.ones(shape, dtype=torch.bool, device=x.device)
        parts.append(_rows.align_left(mask, rank).expand(shape))
    return torch.cat(parts)


def _shifted(bounds: Sequence[Tensor], buffers: Sequence[c.Column]) -> list[Tensor]:
    """Each tensor of bounds as it applies to the buffers joined end to end."""
    shifted, shift = [], 0
    for tensor, buffer in zip(bounds, buffers, strict=True):
        shifted.append(tensor.long() + shift)
        shift = shift + _rows.rows(buffer)
    return shifted


def _join_lists(columns: Sequence[c.Ragged], interleave: bool) -> tuple[Any, Tensor]:
    """The content and offsets of all the lists, column by column or row by row."""
    contents = [x.content for x in columns]
    content = _join_rows(contents)

    def join(bounds: list[Tensor]) -> Tensor:
        parts = _shifted(bounds, contents)
        return torch.stack(parts, 1).flatten() if interleave else torch.cat(parts)

    starts, stops = join([x.starts for x in columns]), join([x.stops for x in columns])
    index, joined, _ = _rows.sized(ops.expand_ranges, (starts, stops), _rows.rows(content))
    return _rows.gather(content, index, distinct=True), joined


def _join_rows(columns: Sequence[Any]) -> Any:
    kinds = [_kind(x) for x in columns]
    for kind in kinds:
        if kind != kinds[0]:
            raise TypeError(f"cannot concatenate {kinds[0]} with {kind}")
    valid = _joined_valid(columns)
    if kinds[0] == "lists":
        return c.Ragged(*_join_lists(columns, interleave=False), valid)
    if kinds[0] == "numbers":
        return _rows.with_valid(torch.cat([_rows.values_of(x, "") for x in columns]), valid)
    buffers = [x.data for x in columns]
    starts = torch.cat(_shifted([x.starts for x in columns], buffers))
    stops = torch.cat(_shifted([x.stops for x in columns], buffers))
    return c.Strings(torch.cat(buffers), starts, valid, stops)


def concatenate(columns: Sequence[c.Column], axis: int = 0) -> Any:
    """Joins columns along rows, or within the lists along `axis`, where a missing list is empty.

    Whole buffers are copied, so `compact` small slices of large columns first.
    """
    axis = _line_up.common_axis(columns, axis, 0)
    if axis == 0:
        return _join_rows(columns)
    outer, lists = _line_up.share_outer_levels(columns, axis)  # type: ignore[arg-type]
    for x in lists:
        _rows.require_same_size(x.rows, lists[0].rows, "columns must have as many rows")
    content, offsets = _join_lists(lists, interleave=True)
    per_row = _rows.gather(offsets, _rows.arange(lists[0].rows + 1, offsets) * len(lists))
    return _line_up.within(outer, c.Ragged(content, per_row))
