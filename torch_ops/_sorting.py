"""Order and distinct values: within lists, and of a column of strings."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _containers as c
from . import _rows
from ._library import ops


class Unique(NamedTuple):
    strings: Any
    """The distinct `Strings` in order of first appearance, as a view."""
    counts: Tensor
    inverse: Tensor
    """Each row's place in `strings`; -1 for a missing one."""


def unique_strings(x: c.Strings, *, capacity: int | None = None, check: bool = True) -> Any:
    """The distinct strings, as `Unique`. Rows beyond them, within a capacity, are missing."""
    if capacity is None:
        first_rows, counts, inverse = ops.unique_strings.view(
            x.data, x.starts, x.stops, x.valid, check=False
        )
        return Unique(_rows.gather(_rows.with_valid(x, None), first_rows), counts, inverse)
    first_rows, counts, inverse, needed = ops.unique_strings.capacity(
        x.data, x.starts, x.stops, capacity, x.valid, check=False
    )
    result = Unique(_rows.gather(x, first_rows, missing=True), counts, inverse)
    return _rows.bounded(result, needed, capacity, check)


def argsort_strings(x: c.Strings) -> Tensor:
    """The stable order by bytes, with missing strings last."""
    return ops.argsort_strings.view(x.data, x.starts, x.stops, x.valid, check=False)


def _sort_keys(leaf: c.Column) -> Tensor:
    if not isinstance(leaf, c.Strings):
        return _rows.values_of(leaf, "sort")
    (strings, _, inverse), _ = unique_strings(leaf, capacity=leaf.rows, check=False)
    return _rows.gather(torch.argsort(argsort_strings(strings)), inverse)


def _sort_index(x: c.Ragged, axis: int, descending: bool) -> tuple[c.Ragged, Tensor]:
    if _rows.resolve_axis(x, axis) != x.depth:
        raise ValueError(f"lists are sorted along the last axis only, but axis is {axis}")
    lists = _rows.lists_at(x, x.depth)
    keys, valid = _sort_keys(lists.content), _rows.valid_of(lists.content)
    return lists, ops.sort_index.default(
        keys, lists.offsets, valid, descending=descending, check=False
    )


def sort(x: c.Ragged, axis: int = -1, *, descending: bool = False) -> c.Ragged:
    """Sorts each innermost list: stably, with NaN largest and missing items last."""
    lists, index = _sort_index(x, axis, descending)
    return _rows.with_leaf(x, _rows.gather(lists.content, index))


def argsort(x: c.Ragged, axis: int = -1, *, descending: bool = False) -> c.Ragged:
    """The positions that `sort` takes its items from, so `x[x.argsort()]` is sorted."""
    lists, index = _sort_index(x, axis, descending)
    starts = ops.broadcast.default(lists.starts, lists.offsets, index.shape[0], check=False)
    return _rows.with_leaf(x, index - starts)
