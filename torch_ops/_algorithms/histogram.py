"""Histograms of all the visible items of a column."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from .._columns.rows import narrowed, require_column, valid_of, values_of
from .._columns.sizes import require_same_size, size_from
from .._columns.tensors import align_left, both
from .._library import ops
from .inner_axes import as_integer
from .levels import all_in_one_list, depth_of
from .line_up import line_up, prepared, trim_operands

_RISING = "histogram's edges must not decrease or be NaN"


def _given_edges(bins: Any, device: torch.device) -> Tensor:
    if not isinstance(bins, Tensor):
        edges = bins.tolist() if hasattr(bins, "tolist") else bins
        if not isinstance(edges, Sequence) or not all(isinstance(e, (int, float)) for e in edges):
            raise TypeError(f"histogram's bins must be a count or a list of edges, but is {bins!r}")
        for left, right in pairwise(edges):
            if not left <= right:
                raise ValueError(f"{_RISING}, but {right} follows {left}")
        return torch.tensor(edges, dtype=torch.float64, device=device)
    if bins.dim() != 1 or bins.shape[0] < 2 or bins.is_complex():
        return bins  # for the operator to refuse
    rising = size_from((bins[:-1].double() <= bins[1:].double()).sum())
    if not torch.compiler.is_compiling() and rising < bins.shape[0] - 1:
        raise ValueError(f"{_RISING}, but are {bins}")
    # A graph with a backward drops a check on an unused size, and == would turn it into a constant.
    torch._check(rising >= bins.shape[0] - 1, lambda: _RISING)
    return bins + (rising - (bins.shape[0] - 1)) if torch.compiler.is_compiling() else bins


def _given_ends(ends: Any, device: torch.device) -> Tensor:
    if not isinstance(ends, Sequence) or len(ends) != 2:
        raise TypeError(f"histogram's range must be two numbers, but is {ends!r}")
    low, high = ends
    if not -math.inf < low <= high < math.inf:
        raise ValueError(f"histogram's range must be finite and in order, but is {ends}")
    zero = torch.zeros((), dtype=torch.float64, device=device)
    return torch.stack((zero + low, zero + high))


def _with_weights(x: Any, weights: Any) -> tuple[Any, Any]:
    """`x` without the lists whose weights are missing, and the weights of the rows of its leaf."""
    x, (content, weights) = line_up(x, [x, weights])
    if depth_of(content) > 0:
        content, weights = _with_weights(*trim_operands([content, weights], x.offsets))
    return x._new(content, x.offsets, x.valid), weights


def _per_cell(part: Tensor | None, values: Tensor) -> Any:
    return None if part is None else align_left(part, values.dim()).expand(values.shape).flatten()


def histogram(x: Any, bins: Any, ends: Any, weights: Any) -> Tensor:
    require_column("histogram's x", x)
    x, factors = narrowed(x), None
    if weights is not None:
        require_column("histogram's weights", weights)
        if depth_of(weights) > depth_of(x):
            raise ValueError(
                f"histogram's weights can have {depth_of(x)} list levels here, but have "
                f"{depth_of(weights)}"
            )
        x, weights = _with_weights(*prepared((x, weights))) if depth_of(x) > 0 else (x, weights)
        factors = values_of(weights, "histogram's weights")
    items = x if depth_of(x) == 1 else all_in_one_list(x)  # the operators take all lists as one
    values, offsets = values_of(items.content, "histogram").detach(), items.offsets
    if factors is not None:
        require_same_size(factors.shape[0], values.shape[0], "histogram needs a weight per item")
    valid = both(valid_of(items.content), valid_of(weights))
    if values.dim() > 1:
        offsets = offsets * math.prod(values.shape[1:])
        values, valid, factors = [_per_cell(part, values) for part in (values, valid, factors)]

    if isinstance(bins, int) or getattr(bins, "ndim", None) == 0:
        count = as_integer(bins, "histogram's count of bins")
        if count < 1:
            raise ValueError(f"histogram needs at least 1 bin, but bins is {count}")
        given = None if ends is None else _given_ends(ends, x.device)
        edges = ops.equal_edges.default(values, offsets, count, valid, given, check=False)
    elif ends is not None:
        raise ValueError(f"histogram takes edges or a range, but got edges and the range {ends}")
    else:
        edges = _given_edges(bins, x.device)
    return ops.histogram.default(values, offsets, edges, valid, factors, check=False)
