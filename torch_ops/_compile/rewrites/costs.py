"""What a fused kernel would cost, as far as the graph shows it."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import torch
from torch.fx import Node

from ..nodes import LOAD, aten, calls, is_pointwise, is_view, prims, value

# About an instruction each.
_CHEAP = {
    prims.convert_element_type,
    *(
        getattr(aten, name)
        for name in """
            abs add bitwise_and bitwise_not bitwise_or bitwise_xor clamp_max clamp_min clone div eq
            ge gt isnan le logical_and logical_not logical_or lt maximum minimum mul ne neg relu
            sqrt sub where
        """.split()  # noqa: SIM905
    ),
}


def _is_costly(node: Node) -> bool:
    is_square = calls(node, aten.pow.Tensor_Scalar) and node.args[1] == 2
    return is_pointwise(node) and not is_square and node.target.overloadpacket not in _CHEAP  # type: ignore[union-attr]


def is_slow(node: Node) -> bool:
    """Whether it takes longer than a load by an index, as a division and a root do too."""
    return _is_costly(node) or node.target.overloadpacket in (aten.div, aten.sqrt)  # type: ignore[union-attr]


def can_trap(node: Node) -> bool:
    """Whether a pointwise node must not be given items that the program had left out."""
    dividing = (aten.div, aten.floor_divide, aten.fmod, aten.remainder)
    return node.target.overloadpacket in dividing and not value(node).is_floating_point()  # type: ignore[union-attr]


def _fuses_with_costly(start: Iterable[Node], onward: Callable[[Node], Iterable[Node]]) -> bool:
    pending, seen = list(start), set()
    while pending:
        node = pending.pop()
        if node not in seen and (is_pointwise(node) or is_view(node) or calls(node, LOAD)):
            if _is_costly(node):
                return True
            seen.add(node)
            pending += onward(node)
    return False


def is_costly_to_compute(node: Node) -> bool:
    """Whether the kernel that makes it has a function such as `exp`."""
    return _fuses_with_costly([node], lambda each: each.all_input_nodes)


def feeds_costly_functions(node: Node) -> bool:
    return _fuses_with_costly(node.users, lambda each: each.users)


def is_on_cpu(node: Node) -> bool:
    return isinstance(value(node), torch.Tensor) and value(node).device.type == "cpu"
