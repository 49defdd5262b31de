"""Statistics that are made of the reducers and the sort: quantiles, and weighted moments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._columns.marks import KEPT_ITEM, mark
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.rows import hide, item_mask, map_tensors, narrowed, values_of
from .._columns.tensors import align_left, pick
from .._library import ops
from .elementwise import astype, pointwise
from .levels import (
    all_in_one_list,
    axis_or_dim,
    depth_of,
    in_lists_of_one,
    leaf_of,
    lists_at,
    replace_at,
    resolve_axis,
)
from .missing import nan_to_none
from .reduce import reduce

_REAL = {torch.complex64: torch.float32, torch.complex128: torch.float64}


def _shares(q: Any, device: torch.device) -> Tensor:
    q = q.tolist() if hasattr(q, "tolist") else q
    shares = list(q) if isinstance(q, Sequence) else [q]
    for share in shares:
        if not isinstance(share, (int, float)):
            raise TypeError(f"quantile's q must be a number or a list of them, but is {q!r}")
        if not 0 <= share <= 1:
            raise ValueError(f"quantile's q must be from 0 to 1, but is {share}")
    if isinstance(q, Sequence):
        return torch.tensor(shares, dtype=torch.float64, device=device)
    return torch.full((), q, dtype=torch.float64, device=device)


def _quantiles(lists: RaggedKind, shares: Tensor) -> Any:
    values, valid = values_of(lists.content, "quantile"), item_mask(lists.content)
    if values.dim() != 1 or values.is_complex():
        raise TypeError(
            f"quantile needs single real numbers, but the items are {values.dtype} of shape "
            f"{tuple(values.shape[1:])}"
        )
    ordered, _ = ops.sort.default(values, lists.offsets, valid, check=False)
    counts = ops.count.default(values, lists.offsets, valid, check=False)
    starts, last = (align_left(part, 1 + shares.dim()) for part in (lists.starts, counts - 1))

    def at(rank: Tensor) -> Tensor:
        items = pick(ordered, torch.where(last >= 0, starts + rank.long(), -1))
        return items if items.is_floating_point() else items.double()

    rank = torch.where(at(last).isnan(), last, shares * last)  # NaN sorts last, and propagates
    below = at(rank.floor())
    result = torch.lerp(below, at(rank.ceil()), rank.frac().to(below.dtype))
    return MaskedKind._new(result, counts > 0)


def quantile(x: Any, q: Any, axis: int | None, keepdims: bool) -> Any:
    x, shares = narrowed(x), _shares(q, x.device)
    if axis is None:
        if keepdims:
            raise ValueError("quantile keeps only the last axis, but axis is None")
        return map_tensors(_quantiles(all_in_one_list(x), shares), lambda part: part[0])
    if resolve_axis(x, axis) != x.depth:
        raise ValueError(f"quantile works along the last axis or all of them, but axis is {axis}")
    lists = lists_at(x, x.depth)
    result = _quantiles(lists, shares)
    if keepdims:
        kept = in_lists_of_one(result)
        result = hide(RaggedKind._new(result, mark(kept.offsets, KEPT_ITEM)), lists.valid)
    return replace_at(x, x.depth, result)


def _weights_of_items(x: Any, weights: Any, name: str, dtype: torch.dtype) -> Any:
    """A weight for each item of `x`, missing where either is."""
    if depth_of(weights) > depth_of(x):
        raise ValueError(
            f"{name}'s weights can have {depth_of(x)} list levels here, but have "
            f"{depth_of(weights)}"
        )
    if isinstance(x, MaskedKind) and len(weights.shape) > 0:  # a weight per row, as among lists
        weights = map_tensors(weights, lambda part: align_left(part, x.values.dim()))

    def per_item(items: Tensor, weight: Tensor) -> Tensor:
        return weight.to(dtype).expand(*items.shape[:1], *weight.shape[1:])

    return pointwise(per_item, (x, weights))


def _weighted(
    x: Any, weights: Any, name: str, axis: int | None, keepdims: bool, correction: float
) -> Any:
    def total(column: Any, keeps: bool) -> Any:
        return reduce(column, "sum", axis, keeps, None, True)

    def mean(keeps: bool) -> Any:
        return pointwise(torch.div, (total(x * weights, keeps), total(weights, keeps)))

    if name == "mean":
        return mean(keepdims)
    if axis is not None and resolve_axis(x, axis) != depth_of(x):
        raise ValueError(
            f"{name} takes weights along the last axis or all of them, but axis is {axis}"
        )
    squares = pointwise(lambda a, b: (a - b).abs().square(), (x, mean(True))) * weights
    variance = pointwise(
        lambda a, b: a / (b - correction).clamp_min(0) * (b / b).detach(),  # NaN with no weight
        (total(squares, keepdims), total(weights, keepdims)),
    )
    return variance if name == "var" else pointwise(torch.sqrt, (variance,))


def moment(
    x: Any,
    name: str,
    axis: int | None,
    keepdims: bool,
    width: int | None,
    check: bool,
    skip_nan: bool,
    *,
    weights: Any,
    dim: int | None,
    correction: float = 1,
) -> Any:
    """`mean`, `var` or `std`. A weight says how many times its item counts."""
    if weights is None:
        return reduce(x, name, axis, keepdims, width, check, skip_nan, None, correction, dim)
    if width is not None:
        raise ValueError(f"{name} takes weights or a width, but got both")
    axis, x = axis_or_dim(x, name, axis, dim, None), narrowed(x)
    values, factors = values_of(leaf_of(x), name), values_of(leaf_of(weights), f"{name}'s weights")
    if factors.is_complex():
        raise TypeError(f"{name}'s weights must be real, but are {factors.dtype}")
    is_inexact = values.is_floating_point() or values.is_complex()
    dtype = torch.promote_types(values.dtype if is_inexact else torch.float64, factors.dtype)
    wide = torch.promote_types(dtype, torch.float32)
    x = astype(nan_to_none(x) if skip_nan else x, wide)
    weights = _weights_of_items(x, weights, name, _REAL.get(wide, wide))
    result = _weighted(x, weights, name, axis, keepdims, correction)
    return result if wide == dtype else astype(result, dtype)
