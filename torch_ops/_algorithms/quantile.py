"""Quantiles, which are made of the sort."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.rows import item_mask, map_tensors, narrowed, values_of
from .._columns.tensors import align_left, pick, python_numbers
from .._library import ops
from .levels import all_in_one_list, innermost, replace_at, resolve_axis
from .reduce import kept_lists


def _shares(q: Any, device: torch.device) -> Tensor:
    if isinstance(q, Tensor) and q.requires_grad and torch.is_grad_enabled():
        raise ValueError("quantile has no gradient by q: detach it")
    q = python_numbers("quantile's q", q)
    shares = list(q) if isinstance(q, Sequence) else [q]
    for share in shares:
        if not isinstance(share, (int, float)):
            raise TypeError(f"quantile's q must be a number or a list of them, but is {q!r}")
        if not 0 <= share <= 1:
            raise ValueError(f"quantile's q must be from 0 to 1, but is {share}")
    if isinstance(q, Sequence):
        return torch.tensor(shares, dtype=torch.float64, device=device)
    return torch.full((), q, dtype=torch.float64, device=device)


def _quantiles(lists: RaggedKind, shares: Tensor) -> MaskedKind:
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


def quantile(
    x: AnyColumn, q: float | Sequence[float] | Tensor, axis: int | None, keepdims: bool
) -> AnyColumn:
    x, shares = narrowed(x), _shares(q, x.device)
    if axis is None or (not isinstance(x, RaggedKind) and resolve_axis(x, axis) == 0):
        if keepdims:
            raise ValueError(
                "quantile keeps only the last axis of lists, but reduces all items here"
            )
        return map_tensors(_quantiles(all_in_one_list(x), shares), lambda part: part[0])
    if not isinstance(x, RaggedKind) or resolve_axis(x, axis) != x.depth:
        raise ValueError(f"quantile works along the last axis or all of them, but axis is {axis}")
    lists = innermost(x)
    result = _quantiles(lists, shares)
    return replace_at(x, x.depth, kept_lists(result, lists) if keepdims else result)
