"""Products that are only summed are never written."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import Graph, Node

from ..._library import ops
from ..nodes import (
    LOAD,
    Before,
    arguments,
    aten,
    calls,
    calls_to,
    consumers,
    is_pointwise,
    is_view,
    surely_same,
    value,
)


def _is_stored(node: Node) -> bool:
    """Otherwise Inductor makes the product in the kernel that makes this, at no further cost."""
    while is_view(node):
        node = node.all_input_nodes[0]
    return not is_pointwise(node) and not calls(node, LOAD)


def _is_factor(factor: Any, product: Node) -> bool:
    given = value(factor) if isinstance(factor, Node) else None
    if not isinstance(given, torch.Tensor) or (given.dim(), given.dtype) != (
        1,
        value(product).dtype,
    ):
        return False
    is_whole = surely_same(given.shape[0], value(product).shape[0])
    return is_whole and surely_same(given.stride(0), 1) and _is_stored(factor)


def sum_while_multiplying(graph: Graph) -> None:
    for node in calls_to(graph, ops.sum.default):
        product, offsets, valid, skip_nan, check = arguments(node).values()
        if offsets is None or skip_nan or check or not calls(product, aten.mul.Tensor):
            continue
        is_full_width = value(product).dtype in (torch.float32, torch.float64)
        has_other_use = len(consumers(product)) > 1
        if (
            is_full_width
            and not has_other_use
            and all(_is_factor(f, product) for f in product.args)
        ):
            node.replace_all_uses_with(
                Before(node)(ops.weighted_sum.default, *product.args, offsets, valid, check=False)
            )
