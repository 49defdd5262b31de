"""Work on equal arguments is done once."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import Graph, Node

from .nodes import arguments, aten, calls, consumers, is_ours, is_pointwise, is_view, prims

# With views and pointwise calls, what offsets and masks are made of.
_PLAIN = (aten.cat.default, aten.full.default, aten.sym_size.int, prims.iota.default)


def _can_merge(node: Node) -> bool:
    is_known = is_ours(node) or is_pointwise(node) or is_view(node) or calls(node, *_PLAIN)
    # A size that depends on data has a symbol of its own in each call.
    return is_known and not node.is_impure() and not node.meta.get("unbacked_bindings")


def _key(node: Node) -> Any:
    given = arguments(node) if is_ours(node) else (node.args, node.kwargs)
    return node.target, repr(given)  # which tells 1 from 1.0 and True, and names each node


def _must_own_memory(node: Node) -> bool:
    """Two results of a graph must not come to share memory, nor may anything that is written to."""
    return any(
        user.op == "output"
        or isinstance(user.target, torch._ops.HigherOrderOperator)
        or (isinstance(user.target, torch._ops.OpOverload) and user.target._schema.is_mutable)
        for user in consumers(node)
    )


def _feeding_ours(graph: Graph) -> set[Node]:
    feeding: set[Node] = set()
    for node in reversed(graph.nodes):
        if is_ours(node) or any(user in feeding for user in node.users):
            feeding.add(node)
    return feeding


def share_equal_work(graph: Graph) -> None:
    first_of: dict[Any, Node] = {}
    feeding = _feeding_ours(graph)
    for node in graph.nodes:
        if node in feeding and _can_merge(node):
            first = first_of.setdefault(_key(node), node)
            if first is not node and not _must_own_memory(node):
                node.replace_all_uses_with(first)
