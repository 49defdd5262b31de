"""`softmax`, `log_softmax` and `cumsum`, which give each item a value from those of its list."""

from __future__ import annotations

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.ragged import RaggedKind
from .._columns.rows import item_mask, narrowed, values_of, with_values
from .._library import ops
from .dims import along_dense
from .levels import as_one_list, depth_of, innermost, leaf_of, with_leaf
from .reduce import floats_if_untyped


def _log_softmax(values: Tensor, offsets: Tensor, valid: Tensor | None, check: bool) -> Tensor:
    """Each list's peak goes first, since a large one would round the logarithm away."""
    if not values.is_floating_point():
        raise TypeError(f"log_softmax needs real floating-point numbers, but got {values.dtype}")

    def less(items: Tensor, per_list: Tensor) -> Tensor:
        return items - ops.broadcast.default(per_list, offsets, items.shape[0], valid, check=check)

    wide = values.to(torch.promote_types(values.dtype, torch.float32))
    shifted = less(wide, ops.max.default(wide.detach(), offsets, valid, check=check)[0])
    result = less(shifted, ops.logsumexp.default(shifted, offsets, valid, check=check))
    return result if torch.is_autocast_enabled(values.device.type) else result.to(values.dtype)


def _in_torch(name: str, values: Tensor, dim: int, reverse: bool) -> Tensor:
    return values.flip(dim).cumsum(dim).flip(dim) if reverse else getattr(torch, name)(values, dim)


def scan(x: AnyColumn, name: str, dim: int, reverse: bool = False) -> AnyColumn:
    """Along `dim`, counted from 0. The rows of numbers count as one list."""
    depth = depth_of(x)
    if dim > depth:
        return along_dense(name, x, dim, lambda values, own: _in_torch(name, values, own, reverse))
    if dim < depth:
        raise ValueError(f"{name} works along the last axis only, but axis is {dim}")
    x = narrowed(x)
    leaf = leaf_of(x)
    offsets = (innermost(x) if isinstance(x, RaggedKind) else as_one_list(x)).offsets
    values = values_of(leaf, name) if name == "cumsum" else floats_if_untyped(leaf, name)
    function = _log_softmax if name == "log_softmax" else getattr(ops, name).default
    options, valid = {"reverse": True} if reverse else {}, item_mask(leaf)
    result = function(values, offsets, valid, **options, check=False)
    return with_leaf(x, with_values(leaf, result, valid))
