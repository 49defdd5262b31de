"""Bringing several columns into one layout of lists, level by level."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.marks import KEPT_ITEM, KEPT_ROW, has_mark, is_false_only_if_empty
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.rows import (
    has_rows,
    hide,
    map_tensors,
    masked_by,
    narrowed,
    row_count,
    take_rows,
    take_sized,
    valid_of,
    with_valid,
)
from .._columns.sizes import is_one, require_same_size, surely_equal
from .._columns.tensors import arange, both
from .._library import ops
from .levels import trimmed

_SAME_ROWS = "operands must have as many rows"


def shares_layout(a: RaggedKind, b: RaggedKind) -> bool:
    """Whether item i of one goes with item i of the other, as is known without looking."""
    return a.offsets is b.offsets and surely_equal(row_count(a.content), row_count(b.content))


def is_kept(x: RaggedKind) -> bool:
    """Whether `keepdims` left these lists with one item, so that they broadcast."""
    return has_mark(x.offsets, KEPT_ITEM)


def leader(operands: Sequence[Any]) -> Any:
    """The lists whose layout the other operands take, or None if there are no lists."""
    lead = None
    for x in operands:
        if isinstance(x, RaggedKind) and (lead is None or _priority(x) > _priority(lead)):
            lead = x
    return lead


def _priority(x: RaggedKind) -> int:
    return -1 if is_kept(x) else x.depth


def prepared(operands: Sequence[Any]) -> Sequence[Any]:
    """The first step in lining up: each operand is `narrowed`, and the one row that `keepdims` left
    of any is repeated to as many as the others have.
    """
    operands = [narrowed(x) for x in operands]
    kept = [isinstance(x, RaggedKind) and has_mark(x.offsets, KEPT_ROW) for x in operands]
    if not any(kept):
        return operands
    for model, is_one_row in zip(operands, kept, strict=True):
        if has_rows(model) and not is_one_row and not is_one(row_count(model)):
            index = torch.zeros(row_count(model), dtype=torch.int64, device=model.device)
            return [
                _repeated(x, index) if repeats else x
                for x, repeats in zip(operands, kept, strict=True)
            ]
    return operands


def _repeated(x: RaggedKind, index: Tensor) -> RaggedKind:
    return take_sized(x, index, False, False, index.shape[0] if is_kept(x) else None)[0]


def spread(lead: RaggedKind, per_list: AnyColumn) -> Any:
    """Each row of `per_list` at every item of its list. Numbers may have one row for all lists."""
    size = row_count(lead.content)
    is_numbers = isinstance(per_list, (Tensor, MaskedKind))
    if is_numbers and is_one(row_count(per_list)):
        return map_tensors(per_list, lambda part: part.expand(size, *part.shape[1:]))
    require_same_size(row_count(per_list), lead.rows, _SAME_ROWS)
    if is_numbers:
        return map_tensors(
            per_list, lambda part: ops.broadcast.default(part, lead.offsets, size, check=False)
        )
    return take_rows(per_list, parents(lead))


def parents(x: RaggedKind) -> Tensor:
    """The list that holds each row of the content, or -1."""
    numbers = arange(x.rows, x.offsets) + 1
    return ops.broadcast.default(numbers, x.offsets, row_count(x.content), check=False) - 1


def list_mask(lead: RaggedKind, other: Any) -> Tensor | None:
    """At which of the lists of `lead` the operand `other` is present."""
    valid = valid_of(other)
    if valid is None or valid is lead.valid:
        return valid
    if valid.dim() > 0 and not (isinstance(other, MaskedKind) and is_one(other.rows)):
        require_same_size(other.rows, lead.rows, _SAME_ROWS)
    return (valid if valid.dim() <= 1 else valid.flatten(1).all(1)).expand(lead.rows)


def content_like(lead: RaggedKind, other: Any) -> Any:
    """What `other` has at each item of `lead`, whose lists must be missing wherever it is.

    That is the matching item of lists, the row of anything else, or a scalar as it is.
    """
    if not isinstance(other, RaggedKind):
        other = other if valid_of(other) is None else with_valid(other, None)
        return spread(lead, other) if has_rows(other) else other
    if other is lead or shares_layout(lead, other):
        return other.content
    require_same_size(other.rows, lead.rows, _SAME_ROWS)
    if is_kept(other):
        return spread(lead, take_rows(other.content, other.starts))
    size = row_count(lead.content)
    index = ops.match_items.default(lead.offsets, other.offsets, size, lead.valid)
    return take_rows(other.content, index, distinct=True)


def content_or_missing(lead: RaggedKind, other: Any) -> Any:
    """`content_like` for any `lead`: items are missing in the lists at which `other` is."""
    valid = list_mask(lead, other)
    if valid is None or valid is lead.valid:
        return content_like(lead, other)
    # Only as a layout, since the lists that this mask hides are not empty.
    content = content_like(with_valid(lead, both(lead.valid, valid)), other)
    if not has_rows(content):
        content = content.expand(row_count(lead.content))
    return hide(content, spread(lead, valid))


def hide_where_missing(lead: RaggedKind, operands: Sequence[Any]) -> RaggedKind:
    missing = None
    for other in operands:
        valid = valid_of(other)
        if valid is None or valid is lead.valid:
            continue
        if is_false_only_if_empty(valid, lead.offsets):
            lead = masked_by(lead, valid)
        else:
            missing = both(missing, list_mask(lead, other))
    return hide(lead, missing)


def line_up(lead: RaggedKind, operands: Sequence[Any]) -> tuple[RaggedKind, list[Any]]:
    """`lead` with the lists hidden that any operand misses, and each operand's `content_like`."""
    layout = hide_where_missing(lead, operands)
    return layout, [layout.content if x is lead else content_like(layout, x) for x in operands]


def trim_operands(operands: Sequence[Any], offsets: Tensor, always: bool = False) -> list[Any]:
    """Empties inner lists that no outer one holds, so that their lengths cannot disagree."""
    lists = [operand for operand in operands if isinstance(operand, RaggedKind)]
    if not always and all(x is lists[0] or shares_layout(lists[0], x) for x in lists):
        return list(operands)
    results: list[Any] = []
    for x in operands:
        if not isinstance(x, RaggedKind):
            results.append(x)
            continue
        # Operands that shared their offsets go on doing so.
        twins = [y for y, z in zip(results, operands, strict=False) if _same_offsets(x, z)]
        offsets_of_x = twins[0].offsets if twins else trimmed(x, offsets).offsets
        results.append(RaggedKind._new(x.content, offsets_of_x, x.valid))
    return results


def _same_offsets(x: RaggedKind, other: object) -> bool:
    return isinstance(other, RaggedKind) and other.offsets is x.offsets


def share_outer_levels(columns: Sequence[Any], axis: int) -> tuple[list[RaggedKind], list[Any]]:
    """Lines up the levels above `axis`. Returns those, outermost first, and each column's lists."""
    outer, lists = [], [narrowed(x) for x in columns]
    for _ in range(axis - 1):
        lead, contents = line_up(leader(lists), lists)
        outer.append(lead)
        lists = trim_operands(contents, lead.offsets, always=True)
    return outer, lists


def within(outer: Sequence[RaggedKind], column: Any) -> Any:
    for level in reversed(outer):
        column = RaggedKind._new(column, level.offsets, level.valid)
    return column
