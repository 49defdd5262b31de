"""torch's functions that work along a dimension, with torch's arguments and results."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from .._columns.kind import AnyColumn, Kind
from .._columns.ragged import RaggedKind
from .._columns.rows import is_column, item_mask, values_of
from .._columns.sizes import Bounded
from .._columns.tensors import flipped
from . import dense_dims, indexing, inner_axes, neighbours, scans, search, structure
from . import quantile as quantiles
from . import sort as sorting
from .concatenate import concatenate
from .dims import Dims, along_dense, resolve_dim, resolve_dims
from .elementwise import map_items, pointwise
from .levels import depth_of, leaf_of
from .line_up import leader
from .operands import Operand, cast_if_asked
from .reducer_calls import call_reducer


class ValuesAndIndices(NamedTuple):
    values: Bounded[AnyColumn]
    indices: Bounded[AnyColumn]


def reducer(name: str, **options: bool) -> Callable[..., Bounded[AnyColumn]]:
    def call(
        input: AnyColumn,
        dim: Dims = None,
        keepdim: bool = False,
        *,
        dtype: torch.dtype | None = None,
    ) -> Bounded[AnyColumn]:
        return call_reducer(cast_if_asked(input, dtype), name, dim, {"keepdim": keepdim, **options})

    return call


def var_or_std(name: str) -> Callable[..., Bounded[AnyColumn]]:
    def call(
        input: AnyColumn,
        dim: Dims = None,
        unbiased: bool = True,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> Bounded[AnyColumn]:
        if isinstance(dim, bool):  # torch.var(input, unbiased)
            unbiased, dim = dim, None
        correction = int(unbiased) if correction is None else correction
        return call_reducer(input, name, dim, {"keepdim": keepdim, "correction": correction})

    return call


def min_or_max(name: str, of_two: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., object]:
    def call(
        input: AnyColumn, dim: Operand = None, keepdim: bool = False, *, other: Operand = None
    ) -> Bounded[AnyColumn] | ValuesAndIndices:
        if other is not None or is_column(dim):
            return pointwise(of_two, (input, dim if other is None else other))
        values = call_reducer(input, name, dim, {"keepdim": keepdim})
        if dim is None:
            return values
        return ValuesAndIndices(
            values, call_reducer(input, "arg" + name, dim, {"keepdim": keepdim})
        )

    return call


def scan(name: str) -> Callable[..., AnyColumn]:
    def call(
        input: AnyColumn, dim: int | None = None, *rest: object, **options: object
    ) -> AnyColumn:
        if dim is None:
            raise TypeError(f"{name} of a container needs a dim")
        # `torch.nn.functional` has a private argument before the dtype.
        dtypes = [part for part in (*rest, options.get("dtype")) if isinstance(part, torch.dtype)]
        x = cast_if_asked(input, dtypes[0] if dtypes else None)
        return scans.scan(x, name, resolve_dim(x, dim))

    return call


def running_extreme(name: str) -> Callable[..., ValuesAndIndices]:
    def call(input: AnyColumn, dim: int) -> ValuesAndIndices:
        own = resolve_dim(input, dim)
        values = scans.scan(input, name, own)
        return ValuesAndIndices(values, scans.running_positions(input, values, name, own))

    return call


def roll(input: AnyColumn, shifts: int | Sequence[int], dims: Dims = None) -> AnyColumn:
    if dims is None:
        raise TypeError("torch.roll with no dims would mix the lists: name one, or call x.roll(n)")
    steps, named = dense_dims.as_sizes([shifts]), dense_dims.as_sizes([dims])
    if len(steps) != len(named):
        raise ValueError(f"roll needs a shift for each dim, but got {shifts} and {dims}")
    for n, dim in zip(steps, named, strict=True):
        if (own := resolve_dim(input, dim)) > depth_of(input):
            input = along_dense("roll", input, own, lambda v, at, n=n: v.roll(n, at))  # type: ignore[misc]
        else:
            input = neighbours.shift(input, n, own, wrap=True)
    return input


def diff(input: AnyColumn, n: int = 1, dim: int = -1) -> AnyColumn:
    """torch's, which takes differences `n` times, and each time leaves out the first."""
    own = resolve_dim(input, dim)
    if own > depth_of(input):
        return along_dense("diff", input, own, lambda values, at: values.diff(n, at))
    if not isinstance(input, RaggedKind) or own != input.depth:
        raise ValueError(
            f"diff works along the innermost lists or a dense dimension, but got {dim}"
        )
    for _ in range(n):
        earlier = neighbours.shift(input, 1, own, wrap=True)
        is_bool = values_of(leaf_of(input), "diff").dtype == torch.bool
        differences = pointwise(torch.ne if is_bool else torch.sub, (input, earlier))
        input = indexing.slice_lists(differences, inner_axes.Bounds(1, None, 1), own)  # type: ignore[arg-type, assignment]
    return input


def searchsorted(
    sorted_sequence: AnyColumn, input: Operand, *, right: bool = False, side: str | None = None
) -> AnyColumn:
    if isinstance(sorted_sequence, Tensor) and sorted_sequence.dim() != 1:
        raise ValueError("searchsorted of a container needs lists, or one 1-D tensor, to search")
    return search.searchsorted(sorted_sequence, input, side or ("right" if right else "left"), True)


def argsort(
    input: AnyColumn, dim: int = -1, descending: bool = False, stable: bool = True
) -> AnyColumn:
    return sorting.argsort(input, resolve_dim(input, dim), descending)


def sort(
    input: AnyColumn, dim: int = -1, descending: bool = False, stable: bool = True
) -> ValuesAndIndices:
    values = sorting.sort(input, resolve_dim(input, dim), descending)
    return ValuesAndIndices(values, argsort(input, dim, descending))


def topk(
    input: AnyColumn, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> ValuesAndIndices:
    return ValuesAndIndices(*sorting.topk(input, k, resolve_dim(input, dim), largest))


def quantile(
    input: AnyColumn, q: float | Tensor, dim: int | None = None, keepdim: bool = False
) -> AnyColumn:
    if dim is not None and isinstance(q, Tensor) and q.dim() > 0:
        raise ValueError(
            "torch.quantile puts several q before the rows, which a container cannot have: "
            "x.quantile(q) puts them last"
        )
    return quantiles.quantile(input, q, None if dim is None else resolve_dim(input, dim), keepdim)


def flip(input: AnyColumn, dims: int | Sequence[int]) -> AnyColumn:
    for dim in resolve_dims(input, dims):
        is_dense = dim > depth_of(input)
        input = (
            along_dense("flip", input, dim, flipped) if is_dense else inner_axes.flip(input, dim)
        )
    return input


def flatten(input: AnyColumn, start_dim: int = 0, end_dim: int = -1) -> Bounded[AnyColumn]:
    if isinstance(input, RaggedKind):
        return structure.flatten_dims(input, start_dim, end_dim, None, True)
    shape, first = values_of(input, "flatten").shape, resolve_dim(input, start_dim)
    last = resolve_dim(input, end_dim)
    joined = (*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :])
    return dense_dims.reshape("flatten", input, joined)


def cat(tensors: Sequence[AnyColumn], dim: int = 0) -> AnyColumn:
    """Along a dense dimension, a tensor has a row per list."""
    lists = leader(tensors)
    lead = next(x for x in tensors if isinstance(x, Kind)) if lists is None else lists
    level = resolve_dim(lead, dim)
    if level <= depth_of(lead):
        return concatenate(tensors, level)
    for x in tensors:
        item_mask(leaf_of(x))
    return map_items(lead, lambda _, *parts: torch.cat(parts, level - depth_of(lead)), tensors)
