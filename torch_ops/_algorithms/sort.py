"""Order and distinct values: in lists, along a dense dimension, and of a column of strings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.ragged import RaggedKind
from .._columns.rows import dimensions, narrowed, take_rows, valid_of, values_of, with_values
from .._columns.strings import StringsKind
from .._columns.tensors import pick
from .._library import ops
from .dims import along_dense
from .levels import depth_of, last_lists, leaf_of, replace_at, with_leaf


def unique_strings(
    x: StringsKind, capacity: int | None
) -> tuple[Any, Tensor, Tensor, Tensor | None]:
    """The distinct strings, their counts, the inverse, and with a capacity the room needed."""
    if capacity is None:
        first_rows, counts, inverse = ops.unique_strings.view(
            x.data, x.starts, x.stops, x.valid, check=False
        )
        return take_rows(x._with_valid(None), first_rows), counts, inverse, None
    first_rows, counts, inverse, needed = ops.unique_strings.capacity(
        x.data, x.starts, x.stops, capacity, x.valid, check=False
    )
    return take_rows(x, first_rows, missing=True), counts, inverse, needed


def argsort_strings(x: StringsKind) -> Tensor:
    return ops.argsort_strings.view(x.data, x.starts, x.stops, x.valid, check=False)


def single_numbers(leaf: AnyColumn, operation: str, also: str = "") -> Tensor:
    values = values_of(leaf, operation)
    if values.dim() != 1 or values.is_complex():
        raise TypeError(
            f"{operation} needs {also}single real numbers, but the items are {values.dtype} "
            f"of shape {tuple(values.shape[1:])}"
        )
    is_float8 = values.is_floating_point() and values.element_size() == 1  # which has no kernels
    return values.detach().float() if is_float8 else values.detach()


def sort_keys(leaf: AnyColumn, operation: str = "sort") -> Tensor:
    """Numbers in the order of the items."""
    if not isinstance(leaf, StringsKind):
        return values_of(leaf, operation)
    strings, _, inverse, _ = unique_strings(leaf, leaf.rows)
    return pick(torch.argsort(argsort_strings(strings)), inverse)


def _lists_to_sort(x: AnyColumn, name: str, dim: int) -> tuple[AnyColumn, RaggedKind]:
    """`x` narrowed, and its innermost lists."""
    if dim != depth_of(x):
        raise ValueError(
            f"{name} works along the last axis only, or along a dense dimension, but got {dim}"
        )
    if dimensions(x) > dim + 1:
        raise TypeError(
            f"{name} along the lists needs single numbers, but the items have the shape "
            f"{tuple(values_of(leaf_of(x), name).shape[1:])}. Order them by a key, as in "
            f"x[key.argsort()]"
        )
    x = narrowed(x)
    return x, last_lists(x)


def _order(operator: Callable[..., Any], lists: RaggedKind, descending: bool) -> Any:
    keys, valid = sort_keys(lists.content), valid_of(lists.content)
    return operator(keys, lists.offsets, valid, descending=descending, check=False)


def _sort_dense(x: AnyColumn, dim: int, descending: bool, part: int, k: int | None) -> AnyColumn:
    """The values for `part` 0, and their positions for 1: all, or the first `k`."""

    def ordered(values: Tensor, own: int) -> Tensor:
        result = values.sort(dim=own, descending=descending, stable=True)[part]
        return result if k is None else result.narrow(own, 0, min(k, result.shape[own]))

    return along_dense("sort", x, dim, ordered)


def sort(x: AnyColumn, dim: int, descending: bool) -> AnyColumn:
    """`dim` counts from 0, here and below."""
    if dim > depth_of(x):
        return _sort_dense(x, dim, descending, 0, None)
    x, lists = _lists_to_sort(x, "sort", dim)
    leaf = lists.content
    if isinstance(leaf, StringsKind):
        return with_leaf(x, take_rows(leaf, _order(ops.sort_index.default, lists, descending)))
    values, valid = _order(ops.sort.default, lists, descending)
    return with_leaf(x, with_values(leaf, values, None if valid_of(leaf) is None else valid))


def argsort(x: AnyColumn, dim: int, descending: bool) -> AnyColumn:
    if dim > depth_of(x):
        return _sort_dense(x, dim, descending, 1, None)
    x, lists = _lists_to_sort(x, "argsort", dim)
    return with_leaf(x, _order(ops.argsort.default, lists, descending))


def topk(x: AnyColumn, k: int, dim: int, largest: bool) -> tuple[AnyColumn, AnyColumn]:
    if k < 0:
        raise ValueError(f"k must not be negative, but is {k}")
    if dim > depth_of(x):
        return _sort_dense(x, dim, largest, 0, k), _sort_dense(x, dim, largest, 1, k)
    x, lists = _lists_to_sort(x, "topk", dim)
    leaf, options = lists.content, {"largest": largest, "check": False}
    if isinstance(leaf, Tensor):
        items, positions, offsets = ops.topk_values.default(leaf, lists.offsets, k, **options)
    else:
        arguments = (sort_keys(leaf), lists.offsets, k, valid_of(leaf))
        index, positions, offsets = ops.topk.default(*arguments, **options)
        items = take_rows(leaf, index)
    if not isinstance(x, RaggedKind):
        return items, positions
    values, positions = (
        replace_at(x, x.depth, RaggedKind._new(content, offsets, lists.valid))
        for content in (items, positions)
    )
    return values, positions
