"""Items that are filtered only to be reduced, or picked from, are masked instead.

That spares a copy, and a size to read back. The calls between the filter and its reducers are
repeated on all the items. That pays only for items of one number, since a mask may keep very few.
"""

from __future__ import annotations

import operator
from collections import defaultdict
from typing import Any

import torch
from torch.fx import Graph, Node

from ..._library import ops
from ..nodes import (
    Before,
    arguments,
    aten,
    calls,
    calls_to,
    counts_from_zero,
    is_pointwise,
    results,
    source_of,
    surely_same,
    value,
)
from .costs import can_trap
from .offsets import FILTERS
from .positions import is_best_of_each

# Their positions count what is masked, so these may only pick items, or tell whether there is one.
_ARG_REDUCERS = (ops.argmin.default, ops.argmax.default)
_REDUCERS = tuple(
    getattr(ops, name).default
    for name in "sum prod mean var std logsumexp count count_nonzero any all min max ptp".split()  # noqa: SIM905
)


class _Unfiltering:
    """Follows everything that depends on the filters with one `offsets` and one `keep`."""

    def __init__(self, offsets: Node, keep: Node, filters: list[Node]) -> None:
        self.offsets, self.keep = offsets, keep
        self.items: dict[Node, Node] = {}
        """For each tensor with a row per kept item, its equal with a row per item."""
        self.lists = {node for call in filters for node in results(call, 1)}
        self.indices: set[Node] = set()
        """Those that name the kept items, among all."""
        self.matches: set[Node] = set()
        """Those that name the kept items, among the kept."""
        self.sizes: set[Node] = set()
        self.picks: dict[Node, Node] = {}
        """For each position or index of a best item among the kept, the same among all."""
        self.reduced: dict[Node, Node] = {}
        self.spent = [*filters, *self.lists]
        for call in filters:
            for node in results(call, 0):
                self.spent.append(node)
                if calls(call, ops.drop_none.default):
                    self.items[node] = arguments(call)["values"]
                else:
                    self.indices.add(node)

    def run(self, graph: Graph) -> None:
        """Where any use stands in the way, all that this adds is dead code."""
        if any(value(node).dim() != 1 for node in self.items):
            return
        spent = set(self.spent)
        for node in list(graph.nodes):
            if node in spent or spent.intersection(node.all_input_nodes) <= self.lists:
                continue
            steps = (self._follow_size, self._follow_pick, self._follow_items, self._reduce)
            if not any(step(node) for step in steps):
                return
            if node not in self.reduced:
                spent.add(node)
        for old, new in self.reduced.items():
            old.replace_all_uses_with(new)
        for old in self.lists:  # for what needs only the lengths
            counted = Before(old)(
                ops.drop_none_offsets.default, self.offsets, self.keep, check=False
            )
            old.replace_all_uses_with(counted)
        for node in reversed(graph.nodes):
            if node in spent or node in self.reduced:
                graph.erase_node(node)

    def _follow_size(self, node: Node) -> bool:
        """The number of kept items, and assertions that it is not negative, or equals itself."""
        if calls(node, aten.sym_size.int):
            self.sizes.add(node)
            return True
        if calls(node, operator.ge, operator.eq):
            left, right = node.args
            holds = right == 0 if calls(node, operator.ge) else right in self.sizes
            is_asserted = all(calls(user, aten._assert_scalar.default) for user in node.users)
            return left in self.sizes and bool(holds) and is_asserted
        return calls(node, aten._assert_scalar.default)

    def _follow_pick(self, node: Node) -> bool:
        add, first = Before(node), node.args[0] if node.args else None
        if calls(node, aten.ge.Scalar) and first in self.picks and node.args[1] == 0:
            self.reduced[node] = add(node.target, self.picks[first], 0)  # type: ignore[index]
        elif calls(node, ops.locate_items.default):
            offsets, positions, layout, valid, _ = arguments(node).values()
            is_own = offsets in self.lists and positions in self.picks
            if is_own and is_best_of_each(positions, layout, valid):
                best = self.picks[positions]
                self.picks[node] = add(node.target, self.offsets, best, layout, valid, check=False)
        elif calls(node, ops.take.default):
            table, index, _ = arguments(node).values()
            if (
                table in self.items
                and index in self.picks
                and calls(index, ops.locate_items.default)
            ):
                self.reduced[node] = add(
                    node.target, self.items[table], self.picks[index], check=False
                )
        return node in self.picks or node in self.reduced

    def _follow_items(self, node: Node) -> bool:
        if counts_from_zero(node):
            self.matches.add(node)
            return True
        if calls(node, ops.take.default):
            return self._taken(node) is not None
        if take := source_of(node, 0, ops.take.default):
            unfiltered = self._taken(take)
        elif calls(node, ops.broadcast.default):
            unfiltered = self._broadcast(node)
        else:
            unfiltered = self._pointwise(node) if is_pointwise(node) else None
        if unfiltered is not None:
            self.items[node] = unfiltered
        return unfiltered is not None

    def _taken(self, take: Node) -> Node | None:
        table, index = take.args[:2]
        if index in self.matches:
            return self.items.get(table)  # type: ignore[arg-type]
        return table if index in self.indices and self._is_per_item(table) else None  # type: ignore[return-value]

    def _is_per_item(self, node: Any) -> bool:
        shape = value(node).shape
        return len(shape) == 1 and surely_same(shape[0], value(self.keep).shape[0])

    def _broadcast(self, node: Node) -> Node | None:
        given, add = arguments(node), Before(node)
        per_list, valid = given["per_list"], given["item_valid"]
        if given["offsets"] not in self.lists or given["size"] not in self.sizes:
            return None
        if value(per_list).dim() != 1 or self._is_filtered(per_list) or not self._is_mask(valid):
            return None
        size, valid = add.size(self.keep), self.items.get(valid)
        return add(node.target, per_list, self.offsets, size, valid, check=False)

    def _pointwise(self, node: Node) -> Node | None:
        if can_trap(node):
            return None
        for operand in node.all_input_nodes:
            is_scalar = not isinstance(value(operand), torch.Tensor) or value(operand).dim() == 0
            if operand not in self.items and (operand in self.sizes or not is_scalar):
                return None
        args, kwargs = torch.fx.map_arg((node.args, node.kwargs), lambda n: self.items.get(n, n))
        return Before(node)(node.target, *args, **kwargs)

    def _is_filtered(self, node: Node) -> bool:
        return any(node in nodes for nodes in (self.items, self.lists, self.indices, self.matches))

    def _is_mask(self, valid: Node | None) -> bool:
        return valid is None or valid in self.items

    def _reduce(self, node: Node) -> bool:
        if not calls(node, *_REDUCERS, *_ARG_REDUCERS):
            return False
        given, add = arguments(node), Before(node)
        values, offsets, valid = (given.pop(name) for name in ("values", "offsets", "item_valid"))
        if values not in self.items or offsets not in self.lists or not self._is_mask(valid):
            return False
        valid = add.both(self.keep, self.items.get(valid))
        given["check"] = False
        results = self.picks if calls(node, *_ARG_REDUCERS) else self.reduced
        results[node] = add(node.target, self.items[values], self.offsets, valid, **given)
        return True


def mask_instead_of_filtering(graph: Graph) -> None:
    alike = defaultdict(list)
    for node in calls_to(graph, *FILTERS):
        given = arguments(node)
        if not given["check"]:
            alike[given["offsets"], given["item_valid"]].append(node)
    # The last first: once a second cut is a mask, the first is followed only by a reducer too.
    for filters in reversed(alike.values()):
        given = arguments(filters[0])
        _Unfiltering(given["offsets"], given["item_valid"], filters).run(graph)
        graph.eliminate_dead_code()
