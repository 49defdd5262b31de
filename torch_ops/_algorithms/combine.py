"""Tuples of items within lists. Each function returns one column of lists per member."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from .._columns.kind import check_depth
from .._columns.ragged import RaggedKind
from .._columns.rows import narrowed, nesting, row_count, take_rows
from .._columns.sizes import bounded, size_from, sized
from .._columns.tensors import arange, both
from .._library import ops
from .levels import common_axis, lengths, lists_at, replace_at, resolve_axis
from .line_up import share_outer_levels, within

MAX_MEMBERS = 10_000
"""Each member is a column of its own, which costs time even where no list is long enough."""


def _members(
    sources: Sequence[RaggedKind], positions: Tensor, offsets: Tensor, items: bool
) -> list[Any]:
    """Each column of `positions`, or the items that it names in its source."""
    columns = list(positions.unbind(1))
    if not items:
        return columns
    members, starts = [], None
    for member, source in enumerate(sources):
        if starts is None or source is not sources[member - 1]:
            size = positions.shape[0]
            starts = ops.broadcast.default(source.starts, offsets, size, check=False)
        members.append(take_rows(source.content, starts + columns[member]))
    return members


def combinations(
    x: Any, n: int, axis: int, replacement: bool, capacity: int | None, check: bool, items: bool
) -> Any:
    """With `items` false, their positions."""
    x = narrowed(x)
    if n > MAX_MEMBERS:
        raise ValueError(f"a combination can have at most {MAX_MEMBERS} members, but n is {n}")
    axis = resolve_axis(x, axis, 1)
    lists = lists_at(x, axis)
    # Those with replacement are those of lists with n - 1 more items, less each member's number.
    bounds = lists.offsets
    if replacement and n > 1:
        bounds = bounds + (n - 1) * arange(lists.rows + 1, bounds)
    positions, offsets, needed = sized(ops.argcombinations, (bounds, n), capacity)
    positions = (positions - arange(n, positions)).clamp_min(-1) if replacement else positions
    result = tuple(
        replace_at(x, axis, RaggedKind._new(member, offsets, lists.valid))
        for member in _members([lists] * n, positions, offsets, items)
    )
    return bounded(result, needed, capacity, check)


def _nest(lists: Sequence[RaggedKind], valid: Tensor | None, size: int) -> list[Tensor]:
    """Offsets, outermost first, that group the tuples by each member but the last."""
    counts = [lengths(x) for x in lists]
    if valid is not None:
        counts[0] = counts[0] * valid
    levels = [ops.counts_to_offsets.default(counts[0], check=False)]
    per_row = levels[0]
    for depth, count in enumerate(counts[1:]):
        groups = row_count(lists[0].content) if depth == 0 else size_from(per_row[-1])
        spread = ops.broadcast.default(count, per_row, groups, check=False)
        levels.append(ops.counts_to_offsets.default(spread, check=False))
        if depth + 2 < len(counts):
            per_row = ops.flatten_offsets.default(per_row, levels[-1], check=False)
    return [*levels[:-1], levels[-1].clamp_max(size)]


def cartesian(
    columns: Sequence[Any], axis: int, nested: bool, capacity: int | None, check: bool, items: bool
) -> Any:
    """With `items` false, their positions."""
    axis = common_axis(columns, axis, 1)
    for x in columns if nested else ():
        check_depth((nesting(x) if items else axis) + len(columns) - 1)
    outer, lists = share_outer_levels(columns, axis)
    valid = None
    for x in lists:
        valid = both(valid, x.valid)
    positions, offsets, needed = sized(ops.argcartesian, ([x.offsets for x in lists],), capacity)
    levels = _nest(lists, valid, positions.shape[0]) if nested else [offsets]

    def wrap(member: Any) -> Any:
        for level in reversed(levels[1:]):
            member = RaggedKind._new(member, level)
        return within(outer, RaggedKind._new(member, levels[0], valid))

    result = tuple(wrap(member) for member in _members(lists, positions, offsets, items))
    return bounded(result, needed, capacity, check)
