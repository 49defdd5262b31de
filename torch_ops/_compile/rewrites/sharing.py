"""Work on equal arguments is done once."""

from __future__ import annotations

import operator
from typing import Any

from torch.fx import Graph, Node

from ..nodes import (
    arguments,
    aten,
    calls,
    is_ours,
    is_pointwise,
    is_view,
    must_own_memory,
    prims,
    surely_same,
    value,
)

# With views and pointwise calls, what offsets and masks are made of.
_PLAIN = (aten.cat.default, aten.full.default, aten.sym_size.int, prims.iota.default)


def _is_read_back(node: Node) -> bool:
    return any(
        calls(user, aten._local_scalar_dense.default)
        or (calls(user, operator.getitem) and _is_read_back(user))
        for user in node.users
    )


def _can_merge(node: Node) -> bool:
    is_known = is_ours(node) or is_pointwise(node) or is_view(node) or calls(node, *_PLAIN)
    # A size that depends on data has a symbol of its own in each call. Two reads of one tensor
    # would get the same when Inductor traces them again, which it takes for a contradiction.
    has_own_size = node.meta.get("unbacked_bindings") or _is_read_back(node)
    return is_known and not node.is_impure() and not has_own_size


def _key(node: Node) -> Any:
    given = arguments(node) if is_ours(node) else (node.args, node.kwargs)
    return node.target, repr(given)  # which tells 1 from 1.0 and True, and names each node


def _changes_nothing(node: Node) -> bool:
    """Such a view would hide what made its tensor."""
    if not calls(node, aten.view.default, aten.reshape.default, aten.alias.default):
        return False
    before, after = value(node.all_input_nodes[0]).shape, value(node).shape
    return len(before) == len(after) and all(map(surely_same, before, after))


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
        if node in feeding and _changes_nothing(node):
            for user in [user for user in node.users if user in feeding]:
                user.replace_input_with(node, node.all_input_nodes[0])
        elif node in feeding and _can_merge(node):
            first = first_of.setdefault(_key(node), node)
            if first is not node and not must_own_memory(node):
                node.replace_all_uses_with(first)
