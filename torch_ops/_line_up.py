"""Bringing several columns into one layout of lists, level by level."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _containers as c
from . import _rows
from ._library import ops


def has_rows(operand: object) -> bool:
    if isinstance(operand, (Tensor, c.Masked)):
        return _rows.values_of(operand, "").dim() > 0
    return isinstance(operand, (c.Strings, c.Ragged))


def line_up(lead: c.Ragged, others: Sequence[Any]) -> tuple[c.Ragged, list[Any]]:
    """Gives every operand the layout of one level of `lead`.

    Returns `lead`, with the lists hidden that any operand misses, and each operand's content: the
    matching items of a `Ragged`, a per-list value at each item of its list, or a scalar as it is.
    """
    missing = None
    for other in others:
        valid = _rows.valid_of(other)
        if valid is not None and valid is not lead.valid:
            _require_rows(lead, other)
            missing = _rows.both(missing, _per_row(valid, lead.rows))
    lead = _rows.hide(lead, missing)
    return lead, [_content_like(lead, other) for other in others]


def _per_row(valid: Tensor, rows: int) -> Tensor:
    return valid.expand(rows) if valid.dim() <= 1 else valid.flatten(1).all(1)


def _require_rows(lead: c.Ragged, other: Any) -> None:
    if has_rows(other):
        _rows.require_same_size(_rows.rows(other), lead.rows, "operands must have as many rows")


def _shares_layout(a: c.Ragged, b: c.Ragged) -> bool:
    # Export keeps no guard on identity. The flag is read directly because, in torch 2.11, Dynamo
    # answers is_exporting() with True under torch.compile too.
    if a.offsets is not b.offsets or getattr(torch.compiler, "_is_exporting_flag", True):
        return False
    from torch.fx.experimental.symbolic_shapes import guard_or_false

    return guard_or_false(_rows.rows(a.content) == _rows.rows(b.content))


def _content_like(lead: c.Ragged, other: Any) -> Any:
    size = _rows.rows(lead.content)
    if other is lead:
        return lead.content
    _require_rows(lead, other)
    if isinstance(other, c.Ragged):
        if _shares_layout(lead, other):
            return other.content
        index = ops.match_items.default(lead.offsets, other.offsets, size, lead.valid)
        return _rows.gather(other.content, index, distinct=True)
    if isinstance(other, (c.Masked, c.Strings)):
        other = _rows.values_of(other, "an elementwise operation")
    if has_rows(other):
        return ops.broadcast.default(other, lead.offsets, size, check=False)
    return other


def trim_operands(operands: Sequence[Any], offsets: Tensor, always: bool = False) -> list[Any]:
    """Empties inner lists that no outer one holds, so that their lengths cannot disagree."""
    lists = [operand for operand in operands if isinstance(operand, c.Ragged)]
    if not always and all(x is lists[0] or _shares_layout(lists[0], x) for x in lists):
        return list(operands)
    return [_rows.trimmed(x, offsets) if isinstance(x, c.Ragged) else x for x in operands]


def share_outer_levels(columns: Sequence[c.Ragged], axis: int) -> tuple[list[c.Ragged], list[Any]]:
    """Lines up the levels above `axis`. Returns those, outermost first, and each column's lists."""
    outer, lists = [], list(columns)
    for _ in range(axis - 1):
        lead, others = line_up(lists[0], lists[1:])
        outer.append(lead)
        lists = trim_operands([lead.content, *others], lead.offsets, always=True)
    return outer, lists


def within(outer: Sequence[c.Ragged], column: Any) -> Any:
    for level in reversed(outer):
        column = c.Ragged(column, level.offsets, level.valid)
    return column


def common_axis(columns: Sequence[Any], axis: int, lowest: int) -> int:
    if len(columns) == 0:
        raise ValueError("expected at least one column")
    resolved = [_rows.resolve_axis(column, axis, lowest) for column in columns]
    if min(resolved) != max(resolved):
        raise ValueError(f"axis {axis} names different levels of these columns: {resolved}")
    return resolved[0]
