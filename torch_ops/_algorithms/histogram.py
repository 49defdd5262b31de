"""Histograms of all the visible items of a column."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.rows import narrowed, require_column, valid_of, values_of
from .._columns.sizes import require_same_size, size_from
from .._columns.tensors import both, per_cell
from .._library import ops
from .inner_axes import as_integer
from .levels import all_in_one_list, as_lists, depth_of
from .line_up import line_up, meet_in_first

_RISING = "histogram's edges must not decrease or be NaN"
_WIDE = (torch.int64, torch.uint64)  # whose values float64 may not hold


def _is_large(number: Any) -> bool:
    return isinstance(number, (int, torch.SymInt)) and not -(2**53) <= number <= 2**53


def _halves(number: Any) -> tuple[Any, Any]:
    """How often an integer holds 2^32, and the rest. A float is all rest."""
    is_integer = isinstance(number, (int, torch.SymInt))
    return (number // 2**32, number % 2**32) if is_integer else (0, number)


def _as_sums(halves: Tensor) -> Tensor:
    """Rows of two float64 that add up to each number, as the operators take large integers."""
    # Not on the Python numbers: for a symbol, Inductor would cancel this against the division.
    return torch.stack((halves[:, 0] * 2**32, halves[:, 1]), 1)


def _given_edges(bins: Any, device: torch.device) -> Tensor:
    if not isinstance(bins, Tensor):
        edges = bins.tolist() if hasattr(bins, "tolist") else bins
        if not isinstance(edges, Sequence) or not all(isinstance(e, (int, float)) for e in edges):
            raise TypeError(f"histogram's bins must be a count or a list of edges, but is {bins!r}")
        for left, right in pairwise(edges):
            if not left <= right:
                raise ValueError(f"{_RISING}, but {right} follows {left}")
        if any([_is_large(edge) for edge in edges]):  # noqa: C419
            halves = [_halves(edge) for edge in edges]
            return _as_sums(torch.tensor(halves, dtype=torch.float64, device=device))
        return torch.tensor(edges, dtype=torch.float64, device=device)
    if bins.dim() != 1:
        raise ValueError(f"histogram's edges must be 1-D, but have shape {tuple(bins.shape)}")
    if bins.shape[0] < 2 or bins.is_complex():
        return bins  # for the operator to refuse
    stored = bins.view(torch.int64) if bins.dtype in _WIDE else bins.double()
    keys = stored ^ -(2**63) if bins.dtype == torch.uint64 else stored  # torch compares no uint64
    rising = size_from((keys[:-1] <= keys[1:]).sum())
    if not torch.compiler.is_compiling() and rising < bins.shape[0] - 1:
        raise ValueError(f"{_RISING}, but are {bins}")
    # A graph with a backward drops a check on an unused size, and == would turn it into a constant.
    torch._check(rising >= bins.shape[0] - 1, lambda: _RISING)
    if torch.compiler.is_compiling():
        stored = stored + (rising - (bins.shape[0] - 1))
    return stored.view(torch.uint64) if bins.dtype == torch.uint64 else stored


def _given_ends(ends: Any, device: torch.device, exact: bool) -> Tensor:
    if not isinstance(ends, Sequence) or len(ends) != 2:
        raise TypeError(f"histogram's range must be two numbers, but is {ends!r}")
    low, high = [end.item() if isinstance(end, (Tensor, np.generic)) else end for end in ends]
    if not -math.inf < low <= high < math.inf:
        raise ValueError(f"histogram's range must be finite and in order, but is {ends}")
    zero = torch.zeros((), dtype=torch.float64, device=device)
    if not exact or not (_is_large(low) or _is_large(high)):
        return torch.stack((zero + low, zero + high))
    halves = torch.stack([zero + half for half in (*_halves(low), *_halves(high))])
    return _as_sums(halves.view(2, 2))


def histogram(x: AnyColumn, bins: Any, ends: Any, weights: AnyColumn | None) -> Tensor:
    require_column("histogram's x", x)
    x, factors = narrowed(x), None
    if weights is not None:
        require_column("histogram's weights", weights)
        if depth_of(weights) > depth_of(x):
            raise ValueError(
                f"histogram's weights can have {depth_of(x)} list levels here, but have "
                f"{depth_of(weights)}"
            )
        lined = line_up([x, weights], meeting=meet_in_first)
        x, weights = lined.wrap(lined.contents[0]), lined.contents[1]
        factors = values_of(weights, "histogram's weights")
    items = (
        as_lists(x) if depth_of(x) == 1 else all_in_one_list(x)
    )  # the operators take all lists as one
    values, offsets = values_of(items.content, "histogram").detach(), items.offsets
    if factors is not None:
        require_same_size(factors.shape[0], values.shape[0], "histogram needs a weight per item")
    valid = both(valid_of(items.content), valid_of(weights))
    if values.dim() > 1:
        offsets = offsets * math.prod(values.shape[1:])
        valid, factors = [
            None if part is None else per_cell(part, values).flatten() for part in (valid, factors)
        ]
        values = values.flatten()

    if isinstance(bins, int) or getattr(bins, "ndim", None) == 0:
        count = as_integer(bins, "histogram's count of bins")
        if count < 1:
            raise ValueError(f"histogram needs at least 1 bin, but bins is {count}")
        exact = values.dtype in _WIDE
        given = None if ends is None else _given_ends(ends, x.device, exact)
        equal_edges = ops.equal_edges.exact if exact else ops.equal_edges.default
        edges = equal_edges(values, offsets, count, valid, given, check=False)
    elif ends is not None:
        raise ValueError(f"histogram takes edges or a range, but got edges and the range {ends}")
    else:
        edges = _given_edges(bins, x.device)
    return ops.histogram.default(values, offsets, edges, valid, factors, check=False)
