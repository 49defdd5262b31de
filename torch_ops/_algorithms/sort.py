"""Order and distinct values: within lists, and of a column of strings."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.ragged import RaggedKind
from .._columns.rows import narrowed, take_rows, valid_of, values_of, with_valid
from .._columns.strings import StringsKind
from .._columns.tensors import pick
from .._library import ops
from .levels import lists_at, resolve_axis, with_leaf


def unique_strings(x: StringsKind, capacity: int | None) -> tuple[Any, Tensor, Tensor, Any]:
    """The distinct strings, their counts, the inverse, and with a capacity the room needed."""
    if capacity is None:
        first_rows, counts, inverse = ops.unique_strings.view(
            x.data, x.starts, x.stops, x.valid, check=False
        )
        return take_rows(with_valid(x, None), first_rows), counts, inverse, None
    first_rows, counts, inverse, needed = ops.unique_strings.capacity(
        x.data, x.starts, x.stops, capacity, x.valid, check=False
    )
    return take_rows(x, first_rows, missing=True), counts, inverse, needed


def argsort_strings(x: StringsKind) -> Tensor:
    return ops.argsort_strings.view(x.data, x.starts, x.stops, x.valid, check=False)


def _sort_keys(leaf: AnyColumn) -> Tensor:
    if not isinstance(leaf, StringsKind):
        return values_of(leaf, "sort")
    strings, _, inverse, _ = unique_strings(leaf, leaf.rows)
    return pick(torch.argsort(argsort_strings(strings)), inverse)


def _sort_index(x: RaggedKind, axis: int, descending: bool) -> tuple[RaggedKind, Tensor]:
    if resolve_axis(x, axis) != x.depth:
        raise ValueError(f"lists are sorted along the last axis only, but axis is {axis}")
    lists = lists_at(x, x.depth)
    keys, valid = _sort_keys(lists.content), valid_of(lists.content)
    return lists, ops.sort_index.default(
        keys, lists.offsets, valid, descending=descending, check=False
    )


def sort(x: Any, axis: int, descending: bool) -> Any:
    x = narrowed(x)
    lists, index = _sort_index(x, axis, descending)
    return with_leaf(x, take_rows(lists.content, index))


def argsort(x: Any, axis: int, descending: bool) -> Any:
    x = narrowed(x)
    lists, index = _sort_index(x, axis, descending)
    starts = ops.broadcast.default(lists.starts, lists.offsets, index.shape[0], check=False)
    return with_leaf(x, index - starts)
