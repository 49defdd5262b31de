"""Finding and replacing the levels of nested lists. Records count as leaves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.marks import carry_marks
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.record import RecordKind
from .._columns.rows import row_count, row_mask, with_valid
from .._columns.tensors import span
from .._library import ops


def depth_of(x: object) -> int:
    return x.depth if isinstance(x, RaggedKind) else 0


def dimensions(x: Any) -> int:
    """The rows, the list levels and the dense dimensions. Records have what all fields have."""
    if isinstance(x, RaggedKind):
        return 1 + dimensions(x.content)
    if isinstance(x, RecordKind):
        return min([dimensions(column) for column in x.columns.values()] or [1])
    return len(x.shape) if isinstance(x, (Tensor, MaskedKind)) else 1


def resolve_dim(x: Any, dim: int) -> int:
    """torch's `dim` counted from 0. Unlike an axis, it counts the dense dimensions too."""
    if isinstance(dim, (tuple, list)):
        raise TypeError(f"dim must be one integer, but is {dim}")
    count = max(dimensions(x), 1)
    if not -count <= dim < count:
        raise IndexError(f"dim must be from {-count} to {count - 1} here, but is {dim}")
    return dim + count if dim < 0 else dim


def axis_or_dim(x: Any, name: str, axis: Any, dim: int | None, default: int | None) -> Any:
    """The axis that either spelling names, for an operation that leaves dense dimensions alone."""
    if dim is None:
        return axis
    if axis != default:
        raise TypeError(f"{name} takes axis or dim, but got axis={axis} and dim={dim}")
    level = resolve_dim(x, dim)
    if level > depth_of(x):
        raise ValueError(
            f"{name} works along rows and lists, but dim={dim} is a dense dimension of the items: "
            f"use map for that, or dim={depth_of(x)} for the last of the others"
        )
    return level


def lengths(x: RaggedKind) -> Tensor:
    offsets, rows = x.offsets, x.rows
    counts = offsets.narrow(0, 1, rows) - offsets.narrow(0, 0, rows)
    return counts if counts.dtype == torch.int64 else counts.long()


def resolve_axis(x: object, axis: int, lowest: int = 0) -> int:
    """`axis` counted from 0, where `depth` is the last."""
    if isinstance(axis, (tuple, list)):
        raise TypeError(f"axis must be one integer, but is {axis}")
    last = x.depth if isinstance(x, RaggedKind) else 0
    resolved = axis + last + 1 if axis < 0 else axis
    if not lowest <= resolved <= last:
        raise IndexError(f"axis must name a level from {lowest} to {last} here, but is {axis}")
    return resolved


def common_axis(columns: Sequence[Any], axis: int, lowest: int) -> int:
    if len(columns) == 0:
        raise ValueError("expected at least one column")
    resolved = [resolve_axis(column, axis, lowest) for column in columns]
    if min(resolved) != max(resolved):
        raise ValueError(f"axis {axis} names different levels of these columns: {resolved}")
    return resolved[0]


def trimmed(inner: RaggedKind, outer_offsets: Tensor) -> RaggedKind:
    """`inner`, with the lists that no outer list holds made empty."""
    ends = ops.flatten_offsets.default(span(outer_offsets), inner.offsets, check=False)
    offsets = inner.offsets.long().clamp(ends[0], ends[1])
    return RaggedKind._new(inner.content, carry_marks(inner.offsets, offsets), inner.valid)


def lists_at(x: Any, axis: int) -> RaggedKind:
    """The level whose lists run along `axis`: `x` itself for axis 1. Unused lists are empty."""
    for _ in range(axis - 1):
        x = trimmed(x.content, x.offsets)
    return x


def column_at(x: Any, axis: int) -> Any:
    """The column whose rows are the items along `axis`, unused ones included."""
    for _ in range(axis):
        x = x.content
    return x


def replace_at(x: Any, axis: int, column: Any) -> Any:
    """`x` with the level that `lists_at` names replaced by a column of as many rows."""
    if axis == 1:
        return column
    return RaggedKind._new(replace_at(x.content, axis - 1, column), x.offsets, x.valid)


def leaf_of(x: Any) -> Any:
    while isinstance(x, RaggedKind):
        x = x.content
    return x


def with_leaf(x: Any, leaf: Any) -> Any:
    if not isinstance(x, RaggedKind):
        return leaf
    return RaggedKind._new(with_leaf(x.content, leaf), x.offsets, x.valid)


def as_one_list(x: AnyColumn) -> RaggedKind:
    rows = row_count(x)
    if torch.compiler.is_compiling() or rows == 0:
        offsets = torch.arange(2, device=x.device) * rows
    else:
        offsets = torch.arange(0, rows + 1, rows, device=x.device)  # in one launch
    return RaggedKind._new(with_valid(x, row_mask(x)), offsets)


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
