"""Order and distinct values: within lists, and of a column of strings."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.marks import carry_marks
from .._columns.ragged import RaggedKind
from .._columns.rows import narrowed, take_rows, valid_of, values_of, with_valid
from .._columns.strings import StringsKind
from .._columns.tensors import pick
from .._library import ops
from .levels import lists_at, replace_at, resolve_axis, with_leaf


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


def _innermost(x: RaggedKind, axis: int) -> RaggedKind:
    if resolve_axis(x, axis) != x.depth:
        raise ValueError(f"lists are sorted along the last axis only, but axis is {axis}")
    return lists_at(x, x.depth)


def _order(operator: Any, lists: RaggedKind, descending: bool) -> Any:
    keys, valid = _sort_keys(lists.content), valid_of(lists.content)
    return operator.default(keys, lists.offsets, valid, descending=descending, check=False)


def sort(x: Any, axis: int, descending: bool) -> Any:
    x = narrowed(x)
    lists = _innermost(x, axis)
    leaf: Any = lists.content
    if isinstance(leaf, StringsKind):
        return with_leaf(x, take_rows(leaf, _order(ops.sort_index, lists, descending)))
    values, valid = _order(ops.sort, lists, descending)
    values = carry_marks(values_of(leaf, "sort"), values)
    return with_leaf(x, values if valid_of(leaf) is None else with_valid(values, valid))


def argsort(x: Any, axis: int, descending: bool) -> Any:
    x = narrowed(x)
    return with_leaf(x, _order(ops.argsort, _innermost(x, axis), descending))


def topk(x: Any, k: int, largest: bool) -> tuple[Any, Any]:
    if k < 0:
        raise ValueError(f"k must not be negative, but is {k}")
    x = narrowed(x)
    lists = lists_at(x, x.depth)
    leaf, options = lists.content, {"largest": largest, "check": False}
    if isinstance(leaf, Tensor):
        items, positions, offsets = ops.topk_values.default(leaf, lists.offsets, k, **options)
        items = carry_marks(leaf, items)
    else:
        arguments = (_sort_keys(leaf), lists.offsets, k, valid_of(leaf))
        index, positions, offsets = ops.topk.default(*arguments, **options)
        items = take_rows(leaf, index)
    values, positions = (
        replace_at(x, x.depth, RaggedKind._new(content, offsets, lists.valid))
        for content in (items, positions)
    )
    return values, positions
