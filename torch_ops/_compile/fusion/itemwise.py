"""Which nodes of a graph a generated kernel can compute, and on which lists."""

from __future__ import annotations

import math
import operator
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, Node

from ..._library import ops
from ..nodes import (
    arguments,
    aten,
    calls,
    counts_from_zero,
    expression_of,
    prims,
    surely_same,
    value,
)
from .copies import Copy
from .formulas import dense_reduction_of, formula_of, operands_of
from .list_reducers import REDUCERS
from .program import TYPES
from .tuples import Tuples

RESHAPES = (
    *(aten.view.default, aten.reshape.default, aten._unsafe_view.default, aten.alias.default),
    *(aten.unsqueeze.default, aten.squeeze.dim, aten.squeeze.dims, aten.squeeze.default),
)
DENSE_VIEWS = (aten.permute.default, aten.select.int, aten.slice.Tensor)
CONSTANTS = (aten.full.default, aten.scalar_tensor.default)
PER_ITEM = (
    ops.broadcast.default,
    ops.softmax.default,
    ops.log_softmax.default,
    ops.local_index.default,
    ops.shift.default,
    ops.extreme_backward.default,
)

_WITH_TWO_RESULTS = (ops.take.default, ops.min.default, ops.max.default, ops.ptp.default)
_OFFSET_DTYPES = (torch.int32, torch.int64)
MOST_COLUMNS = 1024


class Lists(NamedTuple):
    offsets: Node
    items: Any
    """Their count, as an integer or an expression of sympy."""


class Domain(NamedTuple):
    """What the rows of a tensor stand for."""

    lists: Lists
    is_per_item: bool


def call_of(node: Node) -> Node:
    """The operator's call, of which the node may be one result."""
    is_result = calls(node, operator.getitem) and calls(node.args[0], *_WITH_TWO_RESULTS)
    return node.args[0] if is_result else node  # type: ignore[return-value]


def dense_shape(node: Node) -> tuple[int, ...]:
    """Of a node that `is_loadable`."""
    return tuple(map(expression_of, value(node).shape[1:]))


def dense_size(node: Node) -> int:
    return math.prod(dense_shape(node))


def is_loadable(node: Node) -> bool:
    """Whether it is a tensor whose rows have a fixed, fair size.

    An open size is never fixed for this, since one graph must go on serving all sizes.
    """
    tensor = value(node)
    if not isinstance(tensor, torch.Tensor) or tensor.layout != torch.strided:
        return False
    is_served = tensor.dtype in TYPES and tensor.device.type in ("cpu", "cuda")
    return is_served and _is_static(tensor.shape[1:]) and 0 < dense_size(node) <= MOST_COLUMNS


def has_same_rows(a: Node, b: Node) -> bool:
    first, second = value(a).shape, value(b).shape
    return len(first) > 0 and len(second) > 0 and surely_same(first[0], second[0])


def has_rows_of(operand: Node, node: Node) -> bool:
    """Whether the operand has a row for each of the node's, and is not broadcast along them."""
    return value(operand).dim() == value(node).dim() and has_same_rows(operand, node)


def lists_of(call: Node) -> Lists | None:
    """The lists that one of our operators works on."""
    if call.target not in REDUCERS and not calls(call, *PER_ITEM):
        return None
    given = arguments(call)
    offsets = given["offsets"]
    if offsets is None or value(offsets).dtype not in _OFFSET_DTYPES:
        return None
    items = value(given.get("values", call)).shape[0]
    return Lists(offsets, expression_of(items))


def is_pick(node: Node) -> bool:
    """Whether it locates tuples by their positions, or items by the positions that tuples hold."""
    if not calls(node, ops.locate_items.default) or arguments(node)["check"]:
        return False
    offsets, _, layout, *_ = node.args
    return bool(Tuples.of(offsets, 1) or Tuples.of(layout, 1))


def picks_one_of_each(pick: Node) -> bool:
    offsets, positions, layout, *_ = arguments(pick).values()
    has_one_each = surely_same(value(positions).shape[0] + 1, value(offsets).shape[0])
    return counts_from_zero(layout) and has_one_each


def _domain_of_tuples(node: Node) -> Domain | None:
    if tuples := Tuples.of(node, 0):
        return Domain(Lists(tuples.offsets, _rows(node)), True) if tuples.offsets else None
    if not is_pick(node):
        return None
    offsets, _, layout, *_ = arguments(node).values()
    if picks_one_of_each(node) and (tuples := Tuples.of(offsets, 1)):
        return Domain(Lists(offsets, expression_of(value(tuples.call)[0].shape[0])), False)
    return Domain(Lists(layout, _rows(node)), True)


def _rows(node: Node) -> Any:
    return expression_of(value(node).shape[0])


def is_view(node: Node) -> bool:
    return calls(node, *RESHAPES, *DENSE_VIEWS, aten.expand.default)


def keeps_rows(node: Node) -> bool:
    """For a view: whether each of its rows shows a part of the same row of its source."""
    source, given = value(node.all_input_nodes[0]), arguments(node)
    if calls(node, aten.expand.default):
        return source.dim() <= 1 or source.dim() == value(node).dim() or _is_static(source.shape)
    if source.dim() == 0 or not surely_same(source.shape[0], value(node).shape[0]):
        return False
    if calls(node, aten.permute.default):
        return given["dims"][0] % source.dim() == 0
    is_fixed = len(node.all_input_nodes) == 1
    return calls(node, *RESHAPES) or (is_fixed and given["dim"] % source.dim() != 0)


def _is_static(shape: torch.Size) -> bool:
    return all(isinstance(expression_of(size), int) for size in shape)


def _is_number(operand: Any) -> bool:
    if isinstance(operand, Node):
        return isinstance(value(operand), (torch.Tensor, torch.SymInt))
    return isinstance(operand, (int, float))


def _is_known(node: Node) -> bool:
    call = call_of(node)
    if calls(call, ops.take.default):
        return not arguments(call)["check"] and value(call.args[1]).dim() == 1  # type: ignore[arg-type]
    if calls(call, ops.visible_items.default):
        return not arguments(call)["check"]
    if lists_of(call) is not None:
        given = arguments(call)
        return not given.get("check") and given.get("initial") is None
    if Tuples.of(node, 0) or is_pick(node):
        return True
    if copy := Copy.of(node):
        return all(is_loadable(x) for x in copy.call.all_input_nodes if torch.is_tensor(value(x)))
    if calls(node, *CONSTANTS):
        return isinstance(node.args[-1], (int, float))
    if calls(node, prims.iota.default):
        return all(isinstance(node.kwargs[name], int) for name in ("start", "step"))
    if is_view(node):
        return keeps_rows(node)
    if dense_reduction_of(node) is not None:
        return True
    return formula_of(node) is not None and all(map(_is_number, operands_of(node)))


class Itemwise:
    """The nodes of which one row can be computed alone, given the list that it belongs to."""

    def __init__(self, graph: Graph) -> None:
        self.nodes: set[Node] = set()
        self.domains: dict[Node, Domain] = {}
        """Of those that depend on lists, through others of these nodes."""
        for node in graph.nodes:
            if node.op != "call_function" or not is_loadable(node):
                continue
            call = call_of(node)
            tensors = [x for x in call.all_input_nodes if isinstance(value(x), torch.Tensor)]
            on_one_device = all(value(x).device == value(node).device for x in tensors)
            has_rows = value(node).dim() > 0 or calls(node, *CONSTANTS)
            if has_rows and on_one_device and all(map(is_loadable, tensors)) and _is_known(node):
                self.nodes |= {node, call}
                self._find_domain(node, call, tensors)

    def _find_domain(self, node: Node, call: Node, tensors: list[Node]) -> None:
        if lists := lists_of(call):
            self.domains[node] = Domain(lists, call.target not in REDUCERS)
            return
        if domain := _domain_of_tuples(node):
            self.domains[node] = domain
            return
        if calls(call, ops.take.default):
            tensors = tensors[-1:]
        elif not (dense_reduction_of(node) or calls(node, *RESHAPES, *DENSE_VIEWS)):
            tensors = [x for x in tensors if has_rows_of(x, node)]
        for operand in tensors:
            if operand in self.domains:
                self.domains[node] = self.domains[operand]
                return

    def has_other_use(self, node: Node) -> bool:
        """Whether something else needs its data in memory anyway."""
        return any(
            self.has_other_use(user)
            if is_view(user) and user in self.nodes
            else user not in self.nodes
            for user in node.users
            if not calls(user, aten.sym_size.int)
        )
