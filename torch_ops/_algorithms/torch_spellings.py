"""What works along an axis, under torch's names for functions and arguments.

A `dim` counts as in torch, where the items' dense dimensions come last.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from .._columns.kind import Kind
from .._columns.masked import MaskedKind
from .._columns.rows import item_mask
from .._columns.tensors import flipped
from . import inner_axes, layers, statistics, structure
from . import sort as sorting
from .elementwise import astype, map_items, pointwise
from .levels import as_one_list, axis_or_dim, depth_of, leaf_of, resolve_dim
from .line_up import leader
from .reduce import along_last, reduce


class ValuesAndIndices(NamedTuple):
    values: Any
    indices: Any


def _cast(x: Any, dtype: torch.dtype | None) -> Any:
    return x if dtype is None else astype(x, dtype)


def reducer(name: str, skip_nan: bool = False) -> Callable[..., Any]:
    def call(
        input: Any, dim: int | None = None, keepdim: bool = False, *, dtype: Any = None
    ) -> Any:
        return reduce(_cast(input, dtype), name, None, keepdim, None, True, skip_nan, dim=dim)

    return call


def spread(name: str) -> Callable[..., Any]:
    def call(
        input: Any,
        dim: Any = None,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> Any:
        if isinstance(dim, bool):  # torch.var(input, unbiased)
            dim, unbiased = None, dim
        correction = int(unbiased) if correction is None else correction
        return reduce(input, name, None, keepdim, None, True, correction=correction, dim=dim)

    return call


def extreme(name: str, of_two: Callable[..., Any]) -> Callable[..., Any]:
    def call(input: Any, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
        if other is not None or inner_axes.is_column(dim):
            return pointwise(of_two, (input, dim if other is None else other))
        values = reduce(input, name, None, keepdim, None, True, dim=dim)
        if dim is None:
            return values
        indices = reduce(input, "arg" + name, None, keepdim, None, True, dim=dim)
        return ValuesAndIndices(values, indices)

    return call


def _as_lists(x: Any, function: Callable[[Any], Any]) -> Any:
    """The rows of a `Masked` count as one list."""
    return function(as_one_list(x)).content if isinstance(x, MaskedKind) else function(x)


def scanned(x: Any, name: str, axis: int, dim: int | None, **options: bool) -> Any:
    """`softmax`, `log_softmax` or `cumsum`, along the innermost lists or a dense dimension."""
    if dim is not None and axis == -1 and resolve_dim(x, dim) > depth_of(x):
        if options.get("reverse", False):
            return layers.along_dense(
                name, x, dim, lambda v, own: v.flip(own).cumsum(own).flip(own)
            )
        return layers.along_dense(name, x, dim, getattr(torch, name))
    axis = axis_or_dim(x, name, axis, dim, -1)
    axis = -1 if isinstance(x, MaskedKind) else axis
    return _as_lists(x, lambda lists: along_last(lists, axis, name, **options))


def scan(name: str) -> Callable[..., Any]:
    def call(input: Any, dim: int | None = None, *rest: Any, **options: Any) -> Any:
        if dim is None:
            raise TypeError(f"{name} of a container needs a dim")
        # `torch.nn.functional` has a private argument before the dtype.
        dtypes = [part for part in (*rest, options.get("dtype")) if isinstance(part, torch.dtype)]
        return scanned(_cast(input, dtypes[0] if dtypes else None), name, -1, dim)

    return call


def _last_axis(x: Any, name: str, dim: int) -> None:
    if depth_of(x) == 0 or axis_or_dim(x, name, -1, dim, -1) != depth_of(x):
        raise ValueError(f"{name} works within the innermost lists only, but dim is {dim}")


def argsort(input: Any, dim: int = -1, descending: bool = False, stable: bool = True) -> Any:
    _last_axis(input, "argsort", dim)
    return sorting.argsort(input, -1, descending)


def sort(input: Any, dim: int = -1, descending: bool = False, stable: bool = True) -> Any:
    _last_axis(input, "sort", dim)
    return ValuesAndIndices(sorting.sort(input, -1, descending), argsort(input, dim, descending))


def topk(input: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    _last_axis(input, "topk", dim)
    return ValuesAndIndices(*sorting.topk(input, k, largest))


def quantile(input: Any, q: Any, dim: int | None = None, keepdim: bool = False) -> Any:
    if dim is not None:
        _last_axis(input, "quantile", dim)
    return statistics.quantile(input, q, None if dim is None else -1, keepdim)


def flip(input: Any, dims: Sequence[int]) -> Any:
    for dim in dims:
        own = resolve_dim(input, dim) - depth_of(input)
        if own > 0:
            input = layers.along_dense("flip", input, dim, flipped)
        else:
            input = inner_axes.flip(input, resolve_dim(input, dim))
    return input


def cat(tensors: Sequence[Any], dim: int = 0) -> Any:
    """Along a dense dimension, the columns line up as operands do."""
    lead = leader(tensors)
    lead = next(x for x in tensors if isinstance(x, Kind)) if lead is None else lead
    level = resolve_dim(lead, dim)
    if level <= depth_of(lead):
        return structure.concatenate(tensors, level)
    for x in tensors:
        item_mask(leaf_of(x))

    def joined(_: Any, *parts: torch.Tensor) -> torch.Tensor:
        return torch.cat(parts, level - depth_of(lead))

    return map_items(lead, joined, tensors)
