"""The operators that enumerate tuples, as a graph shows them."""

from __future__ import annotations

from typing import Any, NamedTuple

from torch.fx import Graph, Node

from ..._library import ops
from ..nodes import Before, arguments, aten, calls, calls_to, results, source_of, value

_COMBINATIONS = (ops.argcombinations, ops.combination_index)
_CARTESIAN = (ops.argcartesian, ops.cartesian_index)
COUNTERS = {
    getattr(packet, overload): getattr(counter, overload)
    for packets, counter in (
        (_COMBINATIONS, ops.count_combinations),
        (_CARTESIAN, ops.count_cartesian),
    )
    for packet in packets
    for overload in ("default", "capacity")
}
"""For each of those operators, the one that gives the same offsets and size, but no members."""
_MOST_MEMBERS = 8


class Tuples(NamedTuple):
    call: Node
    offsets: Node | None
    """Of the lists of tuples, unless nothing reads them."""
    sources: list[Node]
    """For each member, the offsets of the lists that it is an item of."""

    @staticmethod
    def of(node: Any, place: int) -> Tuples | None:
        """Those of which the node is the members (place 0) or the offsets (place 1)."""
        call = source_of(node, place, *COUNTERS)
        if call is None:
            return None
        given = arguments(call)
        sources = [given["offsets"]] * given["n"] if "n" in given else list(given["offsets"])
        offsets = node if place == 1 else next(iter(results(call, 1)), None)
        return Tuples(call, offsets, sources) if len(sources) <= _MOST_MEMBERS else None

    @property
    def are_combinations(self) -> bool:
        return "n" in arguments(self.call)

    @property
    def are_positions(self) -> bool:
        """Whether members are counted within their lists, and not through all the items."""
        packet = self.call.target.overloadpacket  # type: ignore[union-attr]
        return packet in (ops.argcombinations, ops.argcartesian)

    @property
    def have_spare_room(self) -> bool:
        return "capacity" in arguments(self.call)

    def are_nested_in(self, level: Node) -> bool:
        """Whether each of those lists holds the tuples that differ only in their last member."""
        is_product = not self.are_combinations and len(self.sources) > 1
        return is_product and not self.have_spare_room and _nests(level, self.sources)

    def first_in_each(self, level: Node, member: int) -> Node:
        """Adds the nodes that give that member of the first tuple in each list of such a level."""
        return _first_in_each(level, self.sources, member, self.are_positions)


def name_their_lists(graph: Graph) -> None:
    """Gives a node to the offsets of all tuples, which nested ones have no other use for."""
    for call in calls_to(graph, *COUNTERS):
        if not results(call, 1):
            Before(call.next, like=call).result(call, 1)


def _nests(level: Any, sources: list[Node]) -> bool:
    if len(sources) == 1:
        is_packed = calls(level, ops.packed_offsets.default) and arguments(level)["keep"] is None
        return sources[0] in (level, level.args[0] if is_packed else None)
    if not calls(level, ops.product_offsets.default) or level.args[1] is not sources[-1]:
        return False
    per_row = level.args[0]
    if len(sources) == 2:
        return _nests(per_row, sources[:1])
    if not calls(per_row, ops.flatten_offsets.default):
        return False
    outer, inner = per_row.args[:2]
    return _nests(inner, sources[:-1]) and inner.args[0] is outer


def _first_in_each(level: Node, sources: list[Node], member: int, as_position: bool) -> Node:
    per_row, _, groups, _ = arguments(level).values()
    add = Before(level)

    def spread(per_list: Node, offsets: Node) -> Node:
        return add(ops.broadcast.default, per_list, offsets, groups, check=False)

    def starts() -> Node:
        if as_position:
            return add.full([groups], 0, value(level).dtype)
        return spread(add(aten.slice.Tensor, sources[member], 0, 0, -1), per_row)

    if member == len(sources) - 1:
        return starts()
    above = per_row if len(sources) == 2 else per_row.args[1]
    if len(sources) == 2:
        if per_row is sources[0] and not as_position:
            return add.iota(groups)
        first = starts()
    else:
        first = spread(_first_in_each(above, sources[:-1], member, as_position), above)
    if member < len(sources) - 2:
        return first
    return add(aten.add.Tensor, first, add(ops.local_index.default, above, groups, check=False))
