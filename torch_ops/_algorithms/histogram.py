"""Histograms of all the visible items of one column, or of several that line up."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.rows import item_mask, require_column, valid_of, values_of
from .._columns.sizes import require_same_size
from .._columns.tensors import both, per_cell
from .._library import ops
from .bin_edges import around_first, edges_for, is_count
from .levels import all_in_one_list, as_lists, depth_of
from .line_up import line_up, meet, meet_in_first


def _items(
    columns: Sequence[AnyColumn], weights: AnyColumn | None
) -> tuple[list[Tensor], Tensor | None, Tensor, Tensor | None]:
    """1-D values for each column, the weights, offsets and a mask. All lists count as one."""
    for x in columns:
        require_column("histogram's x", x)
    depth = max([depth_of(x) for x in columns])
    if weights is not None:
        require_column("histogram's weights", weights)
        if depth_of(weights) > depth:
            raise ValueError(
                f"histogram's weights can have {depth} list levels here, but have "
                f"{depth_of(weights)}"
            )
    lined = line_up([*columns, weights], meeting=meet_in_first if len(columns) == 1 else meet)
    leaves: list[AnyColumn] = lined.contents[:-1]  # type: ignore[assignment]
    weights = lined.contents[-1]
    first = lined.wrap(leaves[0])
    offsets = (as_lists(first) if depth == 1 else all_in_one_list(first)).offsets
    values, valid = [values_of(x, "histogram").detach() for x in leaves], None
    factors = None if weights is None else values_of(weights, "histogram's weights")
    for part in values[1:]:
        require_same_size(part.shape[0], values[0].shape[0], "histogram's columns must line up")
        if part.shape[1:] != values[0].shape[1:]:
            raise ValueError("the items of histogram's columns must have one shape")
    if factors is not None:
        require_same_size(factors.shape[0], values[0].shape[0], "histogram needs a weight per item")
    for own in lined.contents:
        valid = both(valid, valid_of(own) if values[0].dim() > 1 else item_mask(own))
    if values[0].dim() == 1:
        return values, factors, offsets, valid
    if factors is not None and factors.dim() > values[0].dim():
        raise ValueError("histogram takes several weights per item only for single numbers")
    valid, factors = [
        None if part is None else per_cell(part, values[0]).flatten() for part in (valid, factors)
    ]
    cells = math.prod(values[0].shape[1:])
    return [part.flatten() for part in values], factors, offsets * cells, valid


def _per_dimension(name: str, given: Any, count: int) -> Sequence[Any]:
    if given is None or is_count(given):
        return [given] * count
    if not isinstance(given, Sequence) or len(given) != count:
        raise ValueError(f"histogram's {name} must have an entry for each of its {count} columns")
    return given


def _bin_of(
    values: Tensor, offsets: Tensor, valid: Tensor | None, edges: Tensor, flow: bool
) -> tuple[Tensor, int]:
    """Each item's bin or -1, and the count of bins."""
    inner, count = (
        ops.bin_index.default(values, offsets, edges, valid, check=False),
        edges.shape[0] - 1,
    )
    if not flow:
        return inner, count
    side = ops.bin_index.default(values, offsets, around_first(edges), valid, check=False)
    return torch.where(inner >= 0, inner + 1, torch.where(side > 0, count + 1, side)), count + 2


def _totals(cells: Tensor, count: int, factors: Tensor | None) -> Tensor:
    """For each of `count` cells, how many items it has, or the sum of their weights."""
    if factors is None or factors.dim() == 1:
        edges = torch.arange(count + 1, dtype=torch.float64, device=cells.device)
        return ops.histogram.default(cells.double(), None, edges, None, factors, check=False)
    order, offsets = ops.group_index.default(cells, count)
    totals = ops.pool.default(factors.double(), order, offsets, check=False)
    return totals.to(factors.dtype) if factors.is_floating_point() else totals


def histogram(
    x: AnyColumn | Sequence[AnyColumn], bins: Any, ends: Any, weights: AnyColumn | None, flow: bool
) -> Tensor:
    if isinstance(x, (tuple, list)):
        if len(x) == 0:
            raise ValueError("histogram needs at least one column")
        bins, ends = _per_dimension("bins", bins, len(x)), _per_dimension("range", ends, len(x))
        columns = x
    else:
        columns, bins, ends = [x], [bins], [ends]
    values, factors, offsets, valid = _items(columns, weights)
    edges = [edges_for(v, offsets, valid, *how) for v, *how in zip(values, bins, ends, strict=True)]
    if len(values) == 1 and not flow and (factors is None or factors.dim() == 1):
        return ops.histogram.default(values[0], offsets, edges[0], valid, factors, check=False)
    cells, shape = None, []
    for part, own in zip(values, edges, strict=True):
        index, count = _bin_of(part, offsets, valid, own, flow)
        cells = index if cells is None else torch.where(index < 0, -1, cells * count + index)
        shape.append(count)
    assert cells is not None
    return _totals(cells, math.prod(shape), factors).unflatten(0, shape)
