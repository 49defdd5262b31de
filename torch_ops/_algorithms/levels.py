"""Finding and replacing the levels of nested lists. Records count as leaves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.ragged import RaggedKind
from .._columns.regular import ITEMS, with_fixed
from .._columns.rows import row_count, row_mask, with_valid
from .._columns.tensors import span
from .._library import ops


def depth_of(x: object) -> int:
    return x.depth if isinstance(x, RaggedKind) else 0


def lengths(x: RaggedKind) -> Tensor:
    offsets, rows = x.offsets, x.rows
    counts = offsets.narrow(0, 1, rows) - offsets.narrow(0, 0, rows)
    return counts if counts.dtype == torch.int64 else counts.long()


def resolve_axis(x: object, axis: int, lowest: int = 0) -> int:
    """`axis` counted from 0, where `depth` is the last."""
    if isinstance(axis, (tuple, list)):
        raise TypeError(f"axis must be one integer, but is {axis}")
    last = depth_of(x)
    resolved = axis + last + 1 if axis < 0 else axis
    if not lowest <= resolved <= last:
        raise IndexError(f"axis must name a level from {lowest} to {last} here, but is {axis}")
    return resolved


def common_axis(columns: Sequence[AnyColumn], axis: int, lowest: int) -> int:
    if len(columns) == 0:
        raise ValueError("expected at least one column")
    resolved = [resolve_axis(column, axis, lowest) for column in columns]
    if min(resolved) != max(resolved):
        raise ValueError(f"axis {axis} names different levels of these columns: {resolved}")
    return resolved[0]


def as_lists(x: AnyColumn) -> RaggedKind:
    """For a column that is known to be lists, as by `resolve_axis`."""
    return cast("RaggedKind", x)


def trimmed(inner: RaggedKind, outer_offsets: Tensor) -> RaggedKind:
    """`inner`, with the lists that no outer list holds made empty."""
    offsets = ops.trim_lists.default(inner.offsets, outer_offsets, check=False)
    return inner._picked(inner.content, offsets, inner.valid)


def lists_at(x: AnyColumn, axis: int) -> RaggedKind:
    """The level whose lists run along `axis`: `x` itself for axis 1. Unused lists are empty."""
    lists = as_lists(x)
    for _ in range(axis - 1):
        lists = trimmed(as_lists(lists.content), lists.offsets)
    return lists


def innermost(x: RaggedKind) -> RaggedKind:
    return lists_at(x, x.depth)


def column_at(x: AnyColumn, axis: int) -> AnyColumn:
    """The column whose rows are the items along `axis`, unused ones included."""
    for _ in range(axis):
        x = as_lists(x).content
    return x


def replace_at(x: AnyColumn, axis: int, column: AnyColumn) -> AnyColumn:
    """`x` with the level that `lists_at` names replaced by a column of as many rows."""
    if axis == 1:
        return column
    lists = as_lists(x)
    return lists._holding(replace_at(lists.content, axis - 1, column))


def leaf_of(x: AnyColumn) -> AnyColumn:
    while isinstance(x, RaggedKind):
        x = x.content
    return x


def with_leaf(x: AnyColumn, leaf: AnyColumn) -> AnyColumn:
    return x._holding(with_leaf(x.content, leaf)) if isinstance(x, RaggedKind) else leaf


def as_one_list(x: AnyColumn) -> RaggedKind:
    rows = row_count(x)
    if torch.compiler.is_compiling() or rows == 0:
        offsets = torch.arange(2, device=x.device) * rows
    else:
        offsets = torch.arange(0, rows + 1, rows, device=x.device)  # in one launch
    return RaggedKind._new(with_valid(x, row_mask(x)), offsets)


def last_lists(x: AnyColumn) -> RaggedKind:
    """The innermost lists. The rows of a column that has none count as one list."""
    return innermost(x) if isinstance(x, RaggedKind) else as_one_list(x)


def merged_levels(x: RaggedKind) -> RaggedKind:
    """A list per row with the items of every level below it, with no copy and no mask."""
    offsets, content = x.offsets, x.content
    while isinstance(content, RaggedKind):
        offsets = ops.flatten_offsets.default(offsets, content.offsets, check=False)
        content = content.content
    return RaggedKind._new(content, offsets)


def all_in_one_list(x: AnyColumn) -> RaggedKind:
    """The visible items of every level as one list, with no copy."""
    if not isinstance(x, RaggedKind):
        return as_one_list(x)
    return merged_levels(RaggedKind._new(x.content, span(x.offsets)))


def in_lists_of_one(x: AnyColumn) -> RaggedKind:
    return RaggedKind._new(x, torch.arange(row_count(x) + 1, device=x.device))


def kept_level(x: AnyColumn) -> RaggedKind:
    """Each row as a list whose size is fixed at 1, so that it broadcasts."""
    return with_fixed(in_lists_of_one(x), ITEMS)
