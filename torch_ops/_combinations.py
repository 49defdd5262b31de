"""Tuples of items within lists. Each function returns one `Ragged` per member of the tuples."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from . import _containers as c
from . import _line_up, _rows, _structure
from ._library import ops


def _members(
    sources: Sequence[c.Ragged], positions: Tensor, offsets: Tensor, items: bool
) -> list[Any]:
    """Each column of `positions`, or the items that it names in its source."""
    columns = [positions[:, member] for member in range(len(sources))]
    if not items:
        return columns
    members, starts = [], None
    for member, source in enumerate(sources):
        if starts is None or source is not sources[member - 1]:
            size = positions.shape[0]
            starts = ops.broadcast.default(source.starts, offsets, size, check=False)
        members.append(_rows.gather(source.content, starts + columns[member]))
    return members


def _combine(x: c.Ragged, n: int, axis: int, capacity: int | None, check: bool, items: bool) -> Any:
    axis = _rows.resolve_axis(x, axis, 1)
    lists = _rows.lists_at(x, axis)
    positions, offsets, needed = _rows.sized(ops.argcombinations, (lists.offsets, n), capacity)
    result = tuple(
        _rows.replace_at(x, axis, c.Ragged(member, offsets, lists.valid))
        for member in _members([lists] * n, positions, offsets, items)
    )
    return _rows.bounded(result, needed, capacity, check)


def argcombinations(
    x: c.Ragged, n: int, axis: int = 1, *, capacity: int | None = None, check: bool = True
) -> Any:
    """The positions of each list's combinations of `n` different items, in lexical order."""
    return _combine(x, n, axis, capacity, check, items=False)


def combinations(
    x: c.Ragged, n: int, axis: int = 1, *, capacity: int | None = None, check: bool = True
) -> Any:
    """The items at `argcombinations`."""
    return _combine(x, n, axis, capacity, check, items=True)


def _nest(lists: Sequence[c.Ragged], valid: Tensor | None, size: int) -> list[Tensor]:
    """Offsets, outermost first, that group the tuples by each member but the last."""
    counts = [_structure.lengths(x) for x in lists]
    if valid is not None:
        counts[0] = counts[0] * valid
    levels = [ops.counts_to_offsets.default(counts[0], check=False)]
    per_row = levels[0]
    for depth, count in enumerate(counts[1:]):
        groups = _rows.rows(lists[0].content) if depth == 0 else _rows.size_from(per_row[-1])
        spread = ops.broadcast.default(count, per_row, groups, check=False)
        levels.append(ops.counts_to_offsets.default(spread, check=False))
        if depth + 2 < len(counts):
            per_row = ops.flatten_offsets.default(per_row, levels[-1], check=False)
    return [*levels[:-1], levels[-1].clamp_max(size)]


def _product(
    columns: Sequence[c.Ragged],
    axis: int,
    nested: bool,
    capacity: int | None,
    check: bool,
    items: bool,
) -> Any:
    outer, lists = _line_up.share_outer_levels(columns, _line_up.common_axis(columns, axis, 1))
    valid = None
    for x in lists:
        valid = _rows.both(valid, x.valid)
    all_offsets = [x.offsets for x in lists]
    positions, offsets, needed = _rows.sized(ops.argcartesian, (all_offsets,), capacity)
    levels = _nest(lists, valid, positions.shape[0]) if nested else [offsets]

    def wrap(member: Any) -> Any:
        for level in reversed(levels[1:]):
            member = c.Ragged(member, level)
        return _line_up.within(outer, c.Ragged(member, levels[0], valid))

    result = tuple(wrap(member) for member in _members(lists, positions, offsets, items))
    return _rows.bounded(result, needed, capacity, check)


def argcartesian(
    columns: Sequence[c.Ragged],
    axis: int = 1,
    *,
    nested: bool = False,
    capacity: int | None = None,
    check: bool = True,
) -> Any:
    """The positions of every tuple with one item from each column's list, in lexical order.

    `nested` adds a list level per column after the first, so tuples are grouped by their members.
    """
    return _product(columns, axis, nested, capacity, check, items=False)


def cartesian(
    columns: Sequence[c.Ragged],
    axis: int = 1,
    *,
    nested: bool = False,
    capacity: int | None = None,
    check: bool = True,
) -> Any:
    """The items at `argcartesian`."""
    return _product(columns, axis, nested, capacity, check, items=True)
