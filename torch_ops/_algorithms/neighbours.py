"""Items that take the value of another one in their list."""

from __future__ import annotations

import operator

import torch
from torch import Tensor

from .._columns.kind import AnyColumn, Move
from .._columns.ragged import RaggedKind
from .._columns.rows import (
    dimensions,
    from_row_parts,
    item_mask,
    masked_by,
    narrowed,
    row_count,
    row_parts,
    take_rows,
    valid_of,
)
from .._columns.tensors import arange
from .._library import ops
from .elementwise import pointwise
from .inner_axes import as_integer
from .levels import (
    as_one_list,
    depth_of,
    last_lists,
    leaf_of,
    lists_at,
    replace_at,
    resolve_axis,
    with_leaf,
)


def has_neighbour(offsets: Tensor, size: int, n: int) -> Tensor:
    """For each of `size` items, whether its list has another `n` places earlier."""
    everywhere = torch.ones((), dtype=torch.bool, device=offsets.device).expand(size)
    return ops.shift.default(everywhere, offsets, n, check=False)


def _shifted(lists: RaggedKind, n: int, wrap: bool) -> AnyColumn:
    items, offsets = lists.content, lists.offsets
    parts = [ops.shift.default(p, offsets, n, wrap=wrap, check=False) for p in row_parts(items)]
    moved = from_row_parts(items, iter(parts), Move(distinct=True))
    if wrap or valid_of(items) is not None:  # a mask is one of the parts
        return moved
    return masked_by(moved, has_neighbour(offsets, row_count(items), n))


def shift(x: AnyColumn, n: int, axis: int, wrap: bool) -> AnyColumn:
    """`axis` counts from 0."""
    x, n = narrowed(x), as_integer(n, "n")
    lists = as_one_list(x) if axis == 0 else lists_at(x, axis)
    return replace_at(x, axis + 1, _shifted(lists, n, wrap))


def diff(x: AnyColumn, n: int, axis: int | None) -> AnyColumn:
    if axis is None and dimensions(x) > depth_of(x) + 1:
        raise TypeError(
            "diff of items that are vectors needs a direction: write x.diff(axis=-1) along the "
            "lists, or torch.diff(x) within each vector"
        )
    x, axis = narrowed(x), resolve_axis(x, -1 if axis is None else axis)
    return pointwise(operator.sub, (x, shift(x, n, axis, False)))


def fill_forward(x: AnyColumn) -> AnyColumn:
    x = narrowed(x)
    valid = item_mask(leaf_of(x))
    if valid is None:
        return x
    lists = last_lists(x)
    own = torch.where(valid, arange(valid.shape[0], valid) + 1, 0)
    latest = ops.cummax.default(own, lists.offsets, check=False) - 1
    return with_leaf(x, take_rows(lists.content, latest, missing=True))
