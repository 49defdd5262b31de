"""The nodes that give a generated kernel its sizes, and the origins of items that it picks."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import Graph, Node

from ..._library import ops
from ..nodes import Before, arguments, aten, calls, expression_of, value
from .itemwise import Itemwise, lists_of
from .program import Unfusable
from .tuples import Tuples


class Sources:
    """Each size is read from the first node that has it, so that it keeps no later one alive."""

    def __init__(self, graph: Graph, itemwise: Itemwise) -> None:
        self._first: dict[Any, tuple[Node, int | None]] = {}
        self._numbers: dict[Any, Node] = {}
        self._first_members: dict[tuple[Node, Node, int], Node] = {}
        self._item_counts = {domain.lists.items for domain in itemwise.domains.values()}
        for node in list(graph.nodes):
            result = value(node)
            if isinstance(result, torch.SymInt):
                if calls(node, aten.sym_size.int) and node.args[0] in itemwise.nodes:
                    self._read_earlier(node)
                self._first.setdefault(expression_of(result), (node, None))
            elif isinstance(result, torch.Tensor):
                for dim, size in enumerate(result.shape):
                    self._first.setdefault(expression_of(size), (node, dim))

    def _read_earlier(self, node: Node) -> None:
        size = expression_of(value(node))
        if size not in self._first:
            return
        source, dim = self._first[size]
        if dim is None:
            node.replace_all_uses_with(source)
        else:
            node.args = (source, dim)

    def size(self, expression: Any) -> Node | int:
        if isinstance(expression, int):
            return expression
        if expression not in self._first:
            raise Unfusable
        source, dim = self._first[expression]
        if dim is not None:
            after = source.next
            while after.op == "placeholder":
                after = after.next
            with source.graph.inserting_before(after):
                size = source.graph.call_function(aten.sym_size.int, (source, dim))
            size.meta["val"] = value(source).shape[dim]
            self._first[expression] = (size, None)
        return self._first[expression][0]

    def rows_of(self, node: Node) -> Node | int:
        return self.size(expression_of(value(node).shape[0]))

    def has_a_row_per_item(self, node: Node) -> bool:
        return expression_of(value(node).shape[0]) in self._item_counts

    def list_numbers(self, broadcast: Node) -> Node:
        """For each item of that call's lists, the number of its list counted from 1, or else 0."""
        lists = lists_of(broadcast)
        if lists not in self._numbers:
            given, add = arguments(broadcast), Before(broadcast)
            rows = self.rows_of(given["per_list"])
            is_small = isinstance(rows, int) and rows < torch.iinfo(torch.int32).max
            numbers = add.iota(rows, 1, torch.int32 if is_small else torch.int64)
            self._numbers[lists] = add(
                ops.broadcast.default, numbers, given["offsets"], given["size"], check=False
            )
        return self._numbers[lists]

    def first_members(self, tuples: Tuples, level: Node, member: int) -> Node:
        key = (tuples.call, level, member)
        if key not in self._first_members:
            self._first_members[key] = tuples.first_in_each(level, member)
        return self._first_members[key]
