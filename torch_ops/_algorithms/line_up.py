"""The one walk that brings several operands into the same lists, level by level."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import torch
from torch import Tensor

from .._columns.kind import AnyColumn, Kind
from .._columns.ragged import RaggedKind, hides_no_item
from .._columns.regular import ITEMS, ROWS
from .._columns.rows import (
    family_of,
    has_rows,
    hide,
    map_tensors,
    narrowed,
    row_count,
    take_rows,
    take_sized,
    valid_of,
    values_of,
    with_valid,
)
from .._columns.sizes import is_one, require_same_size, surely_equal
from .._columns.tensors import arange, both
from .._library import ops
from .levels import depth_of, trimmed

Operand = TypeVar("Operand")
"""A column. Anything without rows, such as a number, comes through as it is."""

Meeting: TypeAlias = Callable[[RaggedKind, list[Any]], tuple[RaggedKind, list[Any]]]
"""One step of the walk. From the `leader` and the operands, it gives the lists of the result, and
what each operand has at the rows of their content."""

_SAME_ROWS = "operands must have as many rows"


class LinedUp(Generic[Operand]):
    """The `levels` that the operands now share, outermost first, and the `contents` below them."""

    def __init__(self, levels: list[RaggedKind], contents: list[Operand]) -> None:
        self.levels = levels
        self.contents = contents

    def wrap(self, column: AnyColumn) -> AnyColumn:
        """Puts a column with as many rows as the contents into the shared lists."""
        for level in reversed(self.levels):
            column = level._holding(column)
        return column


def line_up(
    operands: Sequence[Operand],
    depth: int | None = None,
    *,
    meeting: Meeting | None = None,
    trim: bool = False,
) -> LinedUp[Operand]:
    """Walks down `depth` levels, or until no operand is lists. By default they `meet`.

    With `trim`, lists among the contents are empty wherever no shared list holds them.
    """
    levels: list[RaggedKind] = []
    contents = prepared(operands)
    lead = leader(contents)
    while lead is not None and len(levels) != depth:
        level, contents = (meeting or meet)(lead, contents)
        levels.append(level)
        lead = leader(contents)
        # Unused lists of different operands need not be equally long.
        if lead is not None and (trim or (len(levels) != depth and _differ(lead, contents))):
            contents = _trimmed(lead, contents, level.offsets)
            lead = leader(contents)
    return LinedUp(levels, contents)


def meet(lead: RaggedKind, operands: list[Any]) -> tuple[RaggedKind, list[Any]]:
    """A list is missing wherever any operand is."""
    lists = hide_where_missing(lead, operands)
    return lists, [lists.content if x is lead else content_like(lists, x) for x in operands]


def meet_in_first(lead: RaggedKind, operands: list[Any]) -> tuple[RaggedKind, list[Any]]:
    """The same, in the lists of the first operand, which must be the deepest."""
    return meet(operands[0], operands)


def keep_first(lead: RaggedKind, operands: list[Any]) -> tuple[RaggedKind, list[Any]]:
    """The first operand's lists stay as they are. Where another is missing, its items are."""
    first = operands[0]
    return first, [first.content, *(content_or_missing(first, x) for x in operands[1:])]


def has_one_item(x: RaggedKind) -> bool:
    """Whether the size of these lists is fixed at 1, so that they broadcast."""
    return ITEMS in x._fixed_axes


def leader(operands: Sequence[object]) -> RaggedKind | None:
    """The lists whose layout the other operands take, or None if there are no lists."""
    lead = None
    for x in operands:
        if isinstance(x, RaggedKind) and (lead is None or _priority(x) > _priority(lead)):
            lead = x
    return lead


def _priority(x: RaggedKind) -> int:
    return -1 if has_one_item(x) else x.depth


def prepared(operands: Sequence[Operand]) -> list[Operand]:
    """Each operand `narrowed`, and a row that `keepdims` left repeated as the others need it."""
    columns: list[Any] = []
    has_fixed_row = False
    for x in operands:
        if isinstance(x, Kind):
            has_fixed_row = has_fixed_row or ROWS in x._fixed_axes
            x = x._narrowed(1)
        columns.append(x)
    for model in columns if has_fixed_row else ():
        if has_rows(model) and not _has_one_row(model) and not _serves_all_lists(model):
            index = torch.zeros(row_count(model), dtype=torch.int64, device=model.device)
            return [_repeated(x, index) if _has_one_row(x) else x for x in columns]
    return columns


def _has_one_row(x: object) -> bool:
    return isinstance(x, Kind) and ROWS in x._fixed_axes


def _repeated(x: RaggedKind, index: Tensor) -> Any:
    return take_sized(x, index, False, False, index.shape[0] if has_one_item(x) else None)[0]


def _serves_all_lists(x: AnyColumn) -> bool:
    return family_of(x) == "numbers" and is_one(row_count(x))


def _shares_layout(a: RaggedKind, b: RaggedKind) -> bool:
    """Whether item i of one goes with item i of the other, as is known without looking."""
    return a is b or (
        a.offsets is b.offsets and surely_equal(row_count(a.content), row_count(b.content))
    )


def _differ(lead: RaggedKind, operands: Sequence[object]) -> bool:
    return any(isinstance(x, RaggedKind) and not _shares_layout(lead, x) for x in operands)


def _trimmed(lead: RaggedKind, operands: list[Any], outer_offsets: Tensor) -> list[Any]:
    """Operands that share the offsets of `lead` go on doing so."""
    shared = trimmed(lead, outer_offsets).offsets

    def trim(x: RaggedKind) -> RaggedKind:
        is_shared = x.offsets is lead.offsets
        return x._picked(x.content, shared, x.valid) if is_shared else trimmed(x, outer_offsets)

    return [trim(x) if isinstance(x, RaggedKind) else x for x in operands]


def beside(x: AnyColumn, other: Any, name: str) -> tuple[AnyColumn, Any]:
    """`x`, whose lists stay as they are, and what `other` has at each of its items."""
    if depth_of(other) > depth_of(x):
        raise ValueError(
            f"{name} can have {depth_of(x)} list levels here, but has {depth_of(other)}"
        )
    if depth_of(x) == 0 and has_rows(other) and not _serves_all_lists(other):
        require_same_size(row_count(other), row_count(x), f"{name} must have one entry per row")
    lined = line_up([x, other], meeting=keep_first, trim=True)
    return lined.wrap(lined.contents[0]), lined.contents[1]


def spread(lead: RaggedKind, per_list: AnyColumn) -> AnyColumn:
    """Each row of `per_list` at every item of its list. Numbers may have one row for all lists."""
    size, rows = row_count(lead.content), row_count(per_list)
    is_numbers = family_of(per_list) == "numbers"
    if is_numbers and is_one(rows):
        return map_tensors(per_list, lambda part: part.expand(size, *part.shape[1:]))
    require_same_size(rows, lead.rows, _SAME_ROWS)
    if is_numbers:
        return map_tensors(
            per_list, lambda part: ops.broadcast.default(part, lead.offsets, size, check=False)
        )
    return take_rows(per_list, owners(lead))


def broadcast(x: RaggedKind, per_row: AnyColumn) -> RaggedKind:
    """The lists of `x`, in which every item is the entry of `per_row` for its row."""
    values_of(per_row, "broadcast")
    x = narrowed(x)
    content = spread(x, per_row)
    return x._holding(
        broadcast(x.content, content) if isinstance(x.content, RaggedKind) else content
    )


def owners(x: RaggedKind) -> Tensor:
    """The list that holds each row of the content, or -1."""
    numbers = arange(x.rows, x.offsets) + 1
    return ops.broadcast.default(numbers, x.offsets, row_count(x.content), check=False) - 1


def list_mask(lead: RaggedKind, other: Any) -> Tensor | None:
    """At which of the lists of `lead` the operand `other` is present."""
    valid = valid_of(other)
    if valid is None or valid is lead.valid:
        return valid
    valid = valid if valid.dim() <= 1 else valid.flatten(1).all(1)
    if valid.dim() == 0 or (is_one(valid.shape[0]) and family_of(other) == "numbers"):
        return valid.expand(lead.rows)
    require_same_size(valid.shape[0], lead.rows, _SAME_ROWS)
    return valid


def hide_where_missing(lead: RaggedKind, operands: Sequence[object]) -> RaggedKind:
    """`lead`, missing wherever any operand is.

    Often only empty lists go missing, as in `x - x.max(axis=-1)`. Seeing that spares a copy, and
    the result goes on sharing the offsets.
    """
    keep = None
    for other in operands:
        if isinstance(other, Kind) and other.valid is not None and other.valid is not lead.valid:
            keep = both(keep, list_mask(lead, other))
    if keep is None:
        return lead
    return (lead if hides_no_item(lead, keep) else lead._emptied(keep))._masked_by(keep)


def content_like(lead: RaggedKind, other: Any) -> Any:
    """What `other` has at each item of `lead`, whose lists must be missing wherever it is.

    That is the matching item of lists, the row of anything else, or a scalar as it is.
    """
    if not isinstance(other, RaggedKind):
        other = other if valid_of(other) is None else with_valid(other, None)
        return spread(lead, other) if has_rows(other) else other
    if _shares_layout(lead, other):
        return other.content
    require_same_size(other.rows, lead.rows, _SAME_ROWS)
    if has_one_item(other):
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
    content = content_like(lead._masked_by(valid), other)
    if not has_rows(content):
        content = map_tensors(content, lambda part: part.expand(row_count(lead.content)))
    return hide(
        content, ops.broadcast.default(valid, lead.offsets, row_count(content), check=False)
    )
