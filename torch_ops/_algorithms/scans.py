"""`softmax` and the running values, which give each item a value from those of its list."""

from __future__ import annotations

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.rows import (
    is_column,
    item_mask,
    narrowed,
    valid_of,
    values_of,
    with_valid,
    with_values,
)
from .._columns.tensors import align_left, both, fill_where_not
from .._library import ops
from .dims import along_dense
from .levels import depth_of, last_lists, leaf_of, with_leaf
from .line_up import beside
from .operands import Operand, as_operand, by_dimensions
from .reduce import floats_if_untyped


def _in_torch(name: str, values: Tensor, dim: int, reverse: bool) -> Tensor:
    result = getattr(torch, name)(values.flip(dim) if reverse else values, dim)
    result = result if isinstance(result, Tensor) else result.values
    return result.flip(dim) if reverse else result


def _require_last_axis(name: str, x: AnyColumn, dim: int) -> None:
    if dim != depth_of(x):
        raise ValueError(f"{name} works along the last axis only, but axis is {dim}")


def scan(x: AnyColumn, name: str, dim: int, reverse: bool = False) -> AnyColumn:
    """Along `dim`, counted from 0. The rows of numbers count as one list."""
    if dim > depth_of(x):
        return along_dense(name, x, dim, lambda values, own: _in_torch(name, values, own, reverse))
    _require_last_axis(name, x, dim)
    x = narrowed(x)
    leaf = leaf_of(x)
    values = floats_if_untyped(leaf, name) if "softmax" in name else values_of(leaf, name)
    if name == "log_softmax" and not values.is_floating_point():
        raise TypeError(f"log_softmax needs real floating-point numbers, but got {values.dtype}")
    function = getattr(ops, name).default
    options, valid = {"reverse": True} if reverse else {}, item_mask(leaf)
    result = function(values, last_lists(x).offsets, valid, **options, check=False)
    return with_leaf(x, with_values(leaf, result, valid))


def running_positions(x: AnyColumn, extremes: AnyColumn, name: str, dim: int) -> AnyColumn:
    """Where `cummax` or `cummin` found the `extremes` of `x`: the last of equals, as in torch."""
    if dim > depth_of(x):
        return along_dense(name, x, dim, lambda values, own: getattr(torch, name)(values, own)[1])
    lists = last_lists(narrowed(x))
    values, valid = values_of(lists.content, name), valid_of(lists.content)
    places = ops.local_index.default(lists.offsets, values.shape[0], check=False)
    leads = (values == values_of(leaf_of(extremes), name)) | values.isnan()
    own = torch.where(leads, align_left(places, values.dim()), 0)
    positions = ops.cummax.default(own, lists.offsets, valid, check=False)
    return with_leaf(extremes, with_valid(positions, valid))


def decayed_sum(x: AnyColumn, decay: Operand, dim: int, reverse: bool) -> AnyColumn:
    """An item counts as missing if its decay is, unless it is the first, which needs none."""
    name, depth, decay = "cumsum with a decay", depth_of(x), as_operand(decay)
    _require_last_axis(name, x, dim)
    if depth > 0 and is_column(decay):
        x, decay = by_dimensions([x, decay], depth)
    x, decay = beside(x, decay, "cumsum's decay") if depth > 0 else (x, decay)
    lists = last_lists(x)
    values, valid = values_of(lists.content, name), item_mask(lists.content)
    if values.is_complex():
        raise TypeError(f"{name} needs real numbers, but got {values.dtype}")
    dtype = values.dtype if values.is_floating_point() else torch.get_default_dtype()
    if is_column(decay):
        factors, has_decay = values_of(decay, "cumsum's decay"), item_mask(decay)
        dtype = torch.promote_types(dtype, factors.dtype) if factors.dim() > 0 else dtype
        factors = align_left(factors, values.dim()) if depth > 0 else factors
        if has_decay is not None:
            if 0 < factors.dim() < values.dim():
                raise ValueError(
                    "a decay with a mask has one for each row, so beside vectors it needs their "
                    "dimensions: write decay[:, None]"
                )
            counted = torch.ones_like(has_decay) if valid is None else valid
            so_far = ops.cumsum.default(counted, lists.offsets, reverse=reverse, check=False)
            valid = both(valid, has_decay | (so_far == 1))
            factors = fill_where_not(has_decay, factors, 0)
    else:
        factors = torch.ones((), dtype=torch.float64, device=x.device) * decay
    wide = torch.promote_types(dtype, torch.float32)  # a half type would round 0.999 to 1
    factors = factors.to(x.device, wide).expand(values.shape)
    result = ops.decayed_sum.default(
        values.to(wide), factors, lists.offsets, valid, reverse=reverse, check=False
    )
    return with_leaf(x, with_valid(result.to(dtype), valid))
