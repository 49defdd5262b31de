"""The edges of a histogram's bins, in the forms that the operators take."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from .._columns.sizes import size_from
from .._columns.tensors import python_numbers
from .._library import ops
from .inner_axes import as_integer

_RISING = "histogram's edges must not decrease or be NaN"
_EDGE = "an edge of a histogram"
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
        edges = python_numbers(_EDGE, bins)
        edges = [python_numbers(_EDGE, e) for e in edges] if isinstance(edges, Sequence) else edges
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
    low, high = [e.item() if isinstance(e, Tensor) else python_numbers(_EDGE, e) for e in ends]
    if not -math.inf < low <= high < math.inf:
        raise ValueError(f"histogram's range must be finite and in order, but is {ends}")
    zero = torch.zeros((), dtype=torch.float64, device=device)
    if not exact or not (_is_large(low) or _is_large(high)):
        return torch.stack((zero + low, zero + high))
    halves = torch.stack([zero + half for half in (*_halves(low), *_halves(high))])
    return _as_sums(halves.view(2, 2))


def edges_for(
    values: Tensor, offsets: Tensor, valid: Tensor | None, bins: Any, ends: Any
) -> Tensor:
    """`bins` are a count or edges, and `ends` a range or None."""
    if is_count(bins):
        count = as_integer(bins, "histogram's count of bins")
        if count < 1:
            raise ValueError(f"histogram needs at least 1 bin, but bins is {count}")
        exact = values.dtype in _WIDE
        given = None if ends is None else _given_ends(ends, values.device, exact)
        equal_edges = ops.equal_edges.exact if exact else ops.equal_edges.default
        return equal_edges(values, offsets, count, valid, given, check=False)
    if ends is not None:
        raise ValueError(f"histogram takes edges or a range, but got edges and the range {ends}")
    return _given_edges(bins, values.device)


def is_count(bins: Any) -> bool:
    return isinstance(bins, int) or getattr(bins, "ndim", None) == 0


def around_first(edges: Tensor) -> Tensor:
    """The edges of two bins: for all that lies below the first of `edges`, and for the rest."""
    first = edges[:1]
    if first.dtype in _WIDE:
        bits = first.view(torch.int64)
        high = bits >> 32 if first.dtype == torch.int64 else (bits >> 32) & (2**32 - 1)
        first = _as_sums(torch.stack((high, bits & (2**32 - 1)), 1).double())
    endless = torch.full_like(first, math.inf)
    if first.dim() == 2:
        endless[:, 1] = 0
    return torch.cat((-endless, first, endless))
