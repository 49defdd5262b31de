"""`mean`, `var` and `std` with weights, which say how many times each item counts."""

from __future__ import annotations

import operator
from collections.abc import Callable

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.rows import has_rows, narrowed, valid_of, values_of, with_valid
from .._columns.tensors import align_left
from .elementwise import pointwise
from .levels import depth_of, leaf_of
from .missing import nan_to_none
from .operands import astype
from .reduce import Reducer

Total = Callable[[AnyColumn, bool], AnyColumn]
"""The sum along the dimensions that are asked for, which it keeps or not."""

_REAL = {torch.complex64: torch.float32, torch.complex128: torch.float64}


def _weights_of_items(
    x: AnyColumn, weights: AnyColumn, name: str, dtype: torch.dtype, per_cell: bool
) -> AnyColumn:
    """A weight for each item of `x`, or for each of its numbers, missing where either is."""
    if depth_of(weights) > depth_of(x):
        raise ValueError(
            f"{name}'s weights can have {depth_of(x)} list levels here, but have "
            f"{depth_of(weights)}"
        )
    if depth_of(weights) == 0 and has_rows(weights):  # a weight per row, whatever the items are
        factors = align_left(values_of(weights, name), values_of(leaf_of(x), name).dim())
        weights = with_valid(factors, valid_of(weights))

    def expanded(items: Tensor, weight: Tensor) -> Tensor:
        weight = align_left(weight, items.dim())
        shape = items.shape if per_cell else (*items.shape[:1], *weight.shape[1:])
        return weight.to(dtype).expand(shape)

    return pointwise(expanded, (x, weights))


def _squared_distance(a: Tensor, b: Tensor) -> Tensor:
    return ((a - b).abs() if a.is_complex() else a - b).square()


def weighted(
    x: AnyColumn, weights: AnyColumn, reducer: Reducer, total: Total, keepdims: bool, per_cell: bool
) -> AnyColumn:
    """`per_cell` says that `total` adds along a dense dimension too."""
    name, x = reducer.name, narrowed(x)
    values, factors = values_of(leaf_of(x), name), values_of(leaf_of(weights), f"{name}'s weights")
    if factors.is_complex():
        raise TypeError(f"{name}'s weights must be real, but are {factors.dtype}")
    is_inexact = values.is_floating_point() or values.is_complex()
    dtype = torch.promote_types(values.dtype if is_inexact else torch.float64, factors.dtype)
    wide = torch.promote_types(dtype, torch.float32)
    x = astype(nan_to_none(x) if "skip_nan" in reducer.options else x, wide)
    weights = _weights_of_items(x, weights, name, _REAL.get(wide, wide), per_cell)

    def weighted_total(items: AnyColumn, keeps: bool) -> tuple[AnyColumn, AnyColumn]:
        return total(pointwise(operator.mul, (items, weights)), keeps), total(weights, keeps)

    if name == "mean":
        result = pointwise(torch.div, weighted_total(x, keepdims))
    else:
        mean = pointwise(torch.div, weighted_total(x, True))
        squares = pointwise(_squared_distance, (x, mean))
        correction = reducer.options.get("correction", 1)
        result = pointwise(
            lambda a, b: a / (b - correction).clamp_min(0) * (b / b).detach(),  # NaN with no weight
            weighted_total(squares, keepdims),
        )
        result = result if name == "var" else pointwise(torch.sqrt, (result,))
    return result if wide == dtype else astype(result, dtype)
