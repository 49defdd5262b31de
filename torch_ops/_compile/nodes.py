"""Reading the nodes of a graph, and adding to them."""

from __future__ import annotations

import math
import operator
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._pytree import tree_leaves

from .._library import ops

aten: Any = torch.ops.aten
prims: Any = torch.ops.prims
LOAD = aten._unsafe_masked_index.default  # which, unlike `index`, is safe on an empty table


def value(node: Node) -> Any:
    """The fake tensor or symbolic number that stands for the node's result."""
    return node.meta.get("val")


def calls(node: Any, *targets: Any) -> bool:
    return isinstance(node, Node) and node.target in targets


def calls_to(graph: Graph, *targets: Any) -> list[Node]:
    return [node for node in graph.nodes if calls(node, *targets)]


def is_ours(node: Node) -> bool:
    return getattr(node.target, "namespace", None) == ops.name


def arguments(node: Node) -> dict[str, Any]:
    """All of an operator's arguments, by name."""
    declared = node.target._schema.arguments  # type: ignore[union-attr]
    given = {argument.name: entry for argument, entry in zip(declared, node.args, strict=False)}
    return {argument.name: argument.default_value for argument in declared} | given | node.kwargs


def source_of(node: Any, place: int, *targets: Any) -> Any:
    """The call to one of `targets` whose result at `place` the node is, or None."""
    is_result = calls(node, operator.getitem) and node.args[1] == place
    return node.args[0] if is_result and calls(node.args[0], *targets) else None


def results(node: Node, place: int) -> list[Node]:
    return [user for user in node.users if source_of(user, place, node.target)]


def replace_results(node: Node, *replacements: Node | None) -> None:
    for place, new in enumerate(replacements):
        if new is not None:
            for old in results(node, place):
                old.replace_all_uses_with(new)


def is_pointwise(node: Node) -> bool:
    tags = getattr(node.target, "tags", ())
    return calls(node, prims.convert_element_type.default) or (
        torch.Tag.pointwise in tags
        and torch.Tag.nondeterministic_seeded not in tags
        and not node.is_impure()
        and isinstance(value(node), torch.Tensor)
    )


def counts_from_zero(node: Any) -> bool:
    if not calls(node, prims.iota.default):
        return False
    return (node.kwargs["start"], node.kwargs["step"]) == (0, 1)


def is_view(node: Node) -> bool:
    return getattr(node.target, "is_view", False) or calls(node, operator.getitem)


def consumers(node: Node) -> list[Node]:
    """What reads the node's data, directly or through views."""
    readers = [user for user in node.users if not calls(user, aten.sym_size.int)]
    return [last for user in readers for last in (consumers(user) if is_view(user) else [user])]


def is_read(node: Node) -> bool:
    """For more than its number of rows."""
    return any(not calls(user, aten.sym_size.int) or user.args[1] != 0 for user in node.users)


def must_own_memory(node: Node) -> bool:
    """Two results of a graph must not come to share memory, nor may anything that is written to."""
    return any(
        user.op == "output"
        or isinstance(user.target, torch._ops.HigherOrderOperator)
        or (isinstance(user.target, torch._ops.OpOverload) and user.target._schema.is_mutable)
        for user in consumers(node)
    )


def expression_of(size: int | torch.SymInt) -> Any:
    """An integer, if the size is or has become fixed, or else an expression of sympy."""
    expression = size if isinstance(size, int) else size.node.expr
    return int(expression) if getattr(expression, "is_number", False) else expression


def surely_same(a: Any, b: Any) -> bool:
    return statically_known_true(a == b)


def row_bytes(node: Node) -> Any:
    return math.prod(value(node).shape[1:]) * value(node).element_size()


def conjuncts(mask: Any) -> set[Node]:
    """The masks that an optional mask is the conjunction of."""
    if calls(mask, aten.bitwise_and.Tensor, aten.logical_and.default):
        return conjuncts(mask.args[0]) | conjuncts(mask.args[1])
    return set() if mask is None else {mask}


def implies(mask: Any, is_wanted: Any) -> bool:
    """Whether the mask is a node that `is_wanted`, or a conjunction with one."""
    return any(map(is_wanted, conjuncts(mask)))


class Before:
    """Adds calls ahead of a node. They must be ones that Inductor lowers without decomposing."""

    def __init__(self, node: Node, like: Node | None = None) -> None:
        """`like` gives the device, if `node` may have no tensor."""
        self.node, self.like = node, like or node

    def __call__(self, target: Any, *args: Any, **kwargs: Any) -> Node:
        with self.node.graph.inserting_before(self.node):
            added = self.node.graph.call_function(target, args, kwargs)
        fake_args, fake_kwargs = torch.fx.map_arg((args, kwargs), value)
        with self._example().fake_mode:
            added.meta["val"] = target(*fake_args, **fake_kwargs)
        return added

    def _example(self) -> Any:
        return tree_leaves(value(self.like))[0]

    def result(self, node: Node, place: int) -> Node:
        return self(operator.getitem, node, place)

    def size(self, node: Node, dim: int = 0) -> Any:
        size = expression_of(value(node).shape[dim])
        return size if isinstance(size, int) else self(aten.sym_size.int, node, dim)

    def sizes(self, node: Node) -> list[Any]:
        return [self.size(node, dim) for dim in range(value(node).dim())]

    def full(self, sizes: list[Any], fill: Any, dtype: torch.dtype) -> Node:
        return self(aten.full.default, sizes, fill, dtype=dtype, device=self._example().device)

    def iota(self, size: Any, start: int = 0, dtype: torch.dtype = torch.int64) -> Node:
        options = {"dtype": dtype, "device": self._example().device, "requires_grad": False}
        return self(prims.iota.default, size, start=start, step=1, **options)

    def cast(self, node: Node, dtype: torch.dtype) -> Node:
        is_kept = value(node).dtype == dtype
        return node if is_kept else self(prims.convert_element_type.default, node, dtype)

    def align_left(self, node: Node, rank: int) -> Node:
        while value(node).dim() < rank:
            node = self(aten.unsqueeze.default, node, -1)
        return node

    def both(self, a: Node | None, b: Node | None) -> Any:
        """The conjunction of two optional masks."""
        if a is None or b is None or a is b:
            return b if a is None else a
        return self(aten.bitwise_and.Tensor, a, b)

    def fill_where_not(self, mask: Node, values: Node, fill: Any) -> Node:
        mask = self.align_left(mask, value(values).dim())
        return self(aten.where.self, mask, values, self.full([], fill, value(values).dtype))
