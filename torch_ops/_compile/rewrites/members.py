"""Work on the members of tuples: done once per item, and not at all where nothing reads it."""

from __future__ import annotations

from torch.fx import Graph, Node, map_arg

from ..._library import ops
from ..fusion.itemwise import has_same_rows
from ..fusion.tuples import COUNTERS, Tuples
from ..nodes import (
    Before,
    arguments,
    aten,
    calls,
    calls_to,
    is_pointwise,
    is_read,
    results,
    source_of,
    value,
)
from .costs import can_trap, is_slow


def select_instead_of_unbinding(graph: Graph) -> None:
    """So that each member of a tuple is a view like any other."""
    for node in calls_to(graph, aten.unbind.int):
        source, dim = arguments(node).values()
        for part in list(node.users) if dim != 0 else ():
            part.replace_all_uses_with(Before(part)(aten.select.int, source, dim, part.args[1]))


def _is_member(index: Node) -> bool:
    """Of tuples that have no spare room, so that it always names an item."""
    tuples = Tuples.of(index.args[0], 0) if calls(index, aten.select.int) else None
    return tuples is not None and not tuples.are_positions and not tuples.have_spare_room


class _OfOneMember:
    """Finds the nodes that depend on one member alone, and repeats them on that member's items."""

    def __init__(self, graph: Graph) -> None:
        self.indices: dict[Node, Node] = {}
        self.tables: dict[Node, Node] = {}
        """For each such node, a table with a row for each item."""
        self.slow: set[Node] = set()
        for node in list(graph.nodes):
            take = source_of(node, 0, ops.take.default)
            if take and _is_member(take.args[1]) and not arguments(take)["check"]:
                self.tables[node], self.indices[node] = take.args[:2]
            elif is_pointwise(node) and self._has_one_member(node):
                self._repeat(node)

    def _has_one_member(self, node: Node) -> bool:
        tensors = [x for x in node.all_input_nodes if getattr(value(x), "ndim", 0) > 0]
        if not tensors or not all(x in self.tables for x in tensors):
            return False
        return not can_trap(node) and all(
            self.indices[x] is self.indices[tensors[0]]
            and value(x).dim() == value(node).dim()
            and has_same_rows(self.tables[x], self.tables[tensors[0]])
            for x in tensors
        )

    def _repeat(self, node: Node) -> None:
        operands = [x for x in node.all_input_nodes if x in self.tables]
        args, kwargs = map_arg((node.args, node.kwargs), lambda x: self.tables.get(x, x))
        self.tables[node] = Before(node)(node.target, *args, **kwargs)
        self.indices[node] = self.indices[operands[0]]
        if is_slow(node) or not self.slow.isdisjoint(operands):
            self.slow.add(node)


def compute_once_per_member(graph: Graph) -> None:
    """An item is in many tuples, so a slow function of it is computed first, and then taken."""
    found = _OfOneMember(graph)
    for node in sorted(found.slow):
        if any(user not in found.slow for user in node.users) and value(node).is_contiguous():
            add = Before(node)
            taken = add(ops.take.default, found.tables[node], found.indices[node], check=False)
            node.replace_all_uses_with(add.result(taken, 0))


def count_unread_tuples(graph: Graph) -> None:
    for call in calls_to(graph, *COUNTERS):
        if any(map(is_read, results(call, 0))) or arguments(call)["check"]:  # its error names it
            continue
        members, *others = value(call)
        with members.fake_mode:
            counted = members.new_empty(members.shape[0], 0)
        # In place, since the call may be where a size that depends on data gets its symbol.
        call.target, call.meta["val"] = COUNTERS[call.target], (counted, *others)
        for node in results(call, 0):
            node.meta["val"] = counted
