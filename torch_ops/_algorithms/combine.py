"""Tuples of items within lists. Each function returns one column of lists per member."""

from __future__ import annotations

from collections.abc import Sequence

from torch import Tensor

from .._columns.kind import AnyColumn, check_depth
from .._columns.ragged import RaggedKind
from .._columns.rows import narrowed, nesting, row_count, take_rows
from .._columns.sizes import Bounded, bounded, size_from, sized
from .._columns.tensors import arange, both
from .._library import ops
from .levels import as_lists, common_axis, lists_at, replace_at, resolve_axis
from .line_up import line_up

MAX_MEMBERS = 10_000
"""Each member is a column of its own, which costs time even where no list is long enough."""

Members = tuple[AnyColumn, ...]


def _members(sources: Sequence[RaggedKind], tuples: Tensor, items: bool) -> list[AnyColumn]:
    """Each column of `tuples`, or the items of its source that it is an index of."""
    columns = tuples.unbind(1)
    if not items:
        return list(columns)
    return [take_rows(x.content, index) for x, index in zip(sources, columns, strict=True)]


def _with_replacement(
    lists: RaggedKind, n: int, capacity: int | None, as_index: bool
) -> tuple[Tensor, Tensor, Tensor | None]:
    """They are the combinations of lists with n - 1 more items, less each member's number."""
    bounds = lists.offsets + (n - 1) * arange(lists.rows + 1, lists.offsets)
    tuples, offsets, needed = sized(ops.argcombinations, (bounds, n), capacity)
    tuples = (tuples - arange(n, tuples)).clamp_min(-1)
    if as_index:
        starts = ops.broadcast.default(lists.starts, offsets, tuples.shape[0], check=False)
        tuples = tuples + starts.unsqueeze(1)
    return tuples, offsets, needed


def combinations(
    x: RaggedKind,
    n: int,
    axis: int,
    replacement: bool,
    capacity: int | None,
    check: bool,
    items: bool,
) -> Bounded[Members]:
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
        for member in _members([lists for _ in range(n)], tuples, items)
    )
    return bounded(result, needed, capacity, check)


def _nest(lists: Sequence[RaggedKind], valid: Tensor | None, capacity: int | None) -> list[Tensor]:
    """Offsets, outermost first, that group the tuples by each member but the last."""
    per_row = ops.packed_offsets.default(lists[0].offsets, valid, check=False)
    levels = [per_row]
    for depth, x in enumerate(lists[1:]):
        groups = row_count(lists[0].content) if depth == 0 else size_from(per_row[-1])
        levels.append(ops.product_offsets.default(per_row, x.offsets, groups, check=False))
        if depth + 2 < len(lists):
            per_row = ops.flatten_offsets.default(per_row, levels[-1], check=False)
    return levels if capacity is None else [*levels[:-1], levels[-1].clamp_max(capacity)]


def cartesian(
    columns: Sequence[AnyColumn],
    axis: int,
    nested: bool,
    capacity: int | None,
    check: bool,
    items: bool,
) -> Bounded[Members]:
    """With `items` false, their positions."""
    axis = common_axis(columns, axis, 1)
    for x in columns if nested else ():
        check_depth((nesting(x) if items else axis) + len(columns) - 1)
    outer = line_up(columns, axis - 1, trim=True)
    lists, valid = [as_lists(x) for x in outer.contents], None
    for x in lists:
        valid = both(valid, x.valid)
    operator = ops.cartesian_index if items else ops.argcartesian
    tuples, offsets, needed = sized(operator, ([x.offsets for x in lists],), capacity)
    levels = _nest(lists, valid, capacity) if nested else [offsets]

    def wrap(member: AnyColumn) -> AnyColumn:
        for level in reversed(levels[1:]):
            member = RaggedKind._new(member, level)
        return outer.wrap(RaggedKind._new(member, levels[0], valid))

    result = tuple(wrap(member) for member in _members(lists, tuples, items))
    return bounded(result, needed, capacity, check)
