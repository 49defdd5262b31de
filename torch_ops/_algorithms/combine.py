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


def _members(sources: Sequence[RaggedKind], tuples: Tensor, items: bool) -> list[Any]:
    """Each column of `tuples`, or the items of its source that it is an index of."""
    columns = tuples.unbind(1)
    if not items:
        return list(columns)
    return [take_rows(x.content, index) for x, index in zip(sources, columns, strict=True)]


def _with_replacement(lists: RaggedKind, n: int, capacity: int | None, as_index: bool) -> Any:
    """They are the combinations of lists with n - 1 more items, less each member's number."""
    bounds = lists.offsets + (n - 1) * arange(lists.rows + 1, lists.offsets)
    tuples, offsets, needed = sized(ops.argcombinations, (bounds, n), capacity)
    tuples = (tuples - arange(n, tuples)).clamp_min(-1)
    if as_index:
        starts = ops.broadcast.default(lists.starts, offsets, tuples.shape[0], check=False)
        tuples = tuples + starts.unsqueeze(1)
    return tuples, offsets, needed


def combinations(
    x: Any, n: int, axis: int, replacement: bool, capacity: int | None, check: bool, items: bool
) -> Any:
    """With `items` false, their positions."""
    x = narrowed(x)
    if n > MAX_MEMBERS:
        raise ValueError(f"a combination can have at most {MAX_MEMBERS} members, but n is {n}")
    axis = resolve_axis(x, axis, 1)
    lists = lists_at(x, axis)
    if replacement and n > 1:
        tuples, offsets, needed = _with_replacement(lists, n, capacity, items)
    else:
        operator = ops.combination_index if items else ops.argcombinations
        tuples, offsets, needed = sized(operator, (lists.offsets, n), capacity)
    result = tuple(
        replace_at(x, axis, RaggedKind._new(member, offsets, lists.valid))
        for member in _members([lists] * n, tuples, items)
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
    operator = ops.cartesian_index if items else ops.argcartesian
    tuples, offsets, needed = sized(operator, ([x.offsets for x in lists],), capacity)
    levels = _nest(lists, valid, tuples.shape[0]) if nested else [offsets]

    def wrap(member: Any) -> Any:
        for level in reversed(levels[1:]):
            member = RaggedKind._new(member, level)
        return within(outer, RaggedKind._new(member, levels[0], valid))

    result = tuple(wrap(member) for member in _members(lists, tuples, items))
    return bounded(result, needed, capacity, check)
