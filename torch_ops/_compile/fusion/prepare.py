"""Mends what would break a chain, before a graph is cut into forward and backward."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

import torch
from torch.fx import Graph, Node
from torch.utils.checkpoint import CheckpointPolicy

from ..._library import ops
from ..nodes import (
    Before,
    arguments,
    aten,
    calls,
    calls_to,
    conjuncts,
    consumers,
    expression_of,
    is_pointwise,
    must_own_memory,
    replace_results,
    results,
    row_bytes,
    value,
)
from .copies import Copy
from .formulas import dense_reduction_of
from .itemwise import (
    Itemwise,
    call_of,
    dense_size,
    has_rows_of,
    has_same_rows,
    is_view,
    keeps_rows,
    lists_of,
)

_FEWEST_WORTH_NOT_SAVING = 4
"""Numbers in an item."""


def _separate_checks(graph: Graph) -> None:
    """A table with no columns serves the check of a `take`, so that the rows can be fused."""
    for node in calls_to(graph, ops.take.default):
        table, index, check = arguments(node).values()
        readers = [user for rows in results(node, 0) for user in consumers(rows)]
        is_in_chain = any(
            is_pointwise(x) or lists_of(x) or calls(x, ops.replace_hidden.default) for x in readers
        )
        if check and value(index).dim() == 1 and is_in_chain:
            add = Before(node)
            stand_in = add.full([add.size(table), 0], False, torch.bool)
            found = add.result(add(ops.take.default, stand_in, index), 1)
            rows = add(ops.take.default, table, add.fill_where_not(found, index, -1), check=False)
            replace_results(node, add.result(rows, 0), found)


def _share_visible_items(graph: Graph) -> None:
    first: dict[Any, Node] = {}
    for node in calls_to(graph, ops.visible_items.default):
        offsets, _, valid, check = arguments(node).values()
        key = (offsets, expression_of(value(node).shape[0]), valid, check)
        if first.setdefault(key, node) is not node and not must_own_memory(node):
            node.replace_all_uses_with(first[key])


def _gradients(graph: Graph) -> set[Node]:
    """The nodes that depend on a gradient from outside."""
    found: set[Node] = set()
    for node in graph.nodes:
        is_tangent = node.op == "placeholder" and node.name.startswith("tangents")
        if is_tangent or not found.isdisjoint(node.all_input_nodes):
            found.add(node)
    return found


def _works_row_by_row(node: Node, operand: Node) -> bool:
    if is_pointwise(node):
        is_aligned = has_rows_of(operand, node)
    elif is_view(node):
        is_aligned = has_same_rows(operand, node) and keeps_rows(node)
    else:
        is_aligned = dense_reduction_of(node) is not None
    return is_aligned and (value(node).is_floating_point() or value(node).dtype == torch.bool)


def _skips_hidden(node: Node, visible: Any) -> bool:
    """Whether it is an operator on lists that takes no item but the visible ones."""
    if lists_of(node) is None or "values" not in arguments(node):
        return False
    given = arguments(node)
    if calls(visible, ops.visible_items.default) and visible.args[0] is given["offsets"]:
        visible = arguments(visible)["item_valid"]
    return conjuncts(visible) <= conjuncts(given.get("item_valid"))


class _Spread(NamedTuple):
    """Where the values of a guard's hidden rows go, until a reducer or another guard skips them."""

    reached: set[Node]
    gradients: set[Node]
    """Those that read one."""
    stays_in_rows: bool


def _spread(guard: Node, gradients: set[Node]) -> _Spread:
    reached, pending, readers, stays_in_rows = {guard}, [guard], set(), True
    while pending:
        operand = pending.pop()
        for user in operand.users:
            is_done = user.op == "output" or calls(user, aten.sym_size.int, guard.target)
            if is_done or user in reached or _skips_hidden(user, guard.args[1]):
                continue
            if not _works_row_by_row(user, operand):
                stays_in_rows = False
            elif user in gradients:
                readers.add(user)
            else:
                reached.add(user)
                pending.append(user)
    return _Spread(reached, readers, stays_in_rows)


def _drop_guards(graph: Graph) -> None:
    """A hidden row matters only as a factor of a gradient of 0, which is selected instead."""
    gradients = _gradients(graph)
    spreads = {x: _spread(x, gradients) for x in calls_to(graph, ops.replace_hidden.default)}
    hidden_by: dict[Any, set[Node]] = defaultdict(set)
    for guard, spread in spreads.items():
        hidden_by[guard.args[1]] |= spread.reached
    for guard, spread in spreads.items():
        values, visible = arguments(guard).values()
        # A condition that is not hidden too may choose a real value for a hidden row.
        conditions = {x.args[0] for x in spread.reached if calls(x, aten.where.self)}
        is_contained = spread.stays_in_rows and conditions <= hidden_by[visible]
        is_float = all(value(x).is_floating_point() for x in (guard, *spread.gradients))
        can_alias = value(values).stride() == value(guard).stride() and not must_own_memory(guard)
        if not (is_contained and is_float and can_alias):
            continue
        for reader in sorted(spread.gradients):
            users = list(reader.users)
            selected = Before(reader.next, like=reader).fill_where_not(visible, reader, 0)
            for user in users:
                user.replace_input_with(reader, selected)
        guard.replace_all_uses_with(values)


def _compute_items_again(graph: Graph) -> None:
    """Has the backward pass gather and compute wide items anew, so that none are saved."""
    itemwise, gradients = Itemwise(graph), _gradients(graph)
    item_counts = {domain.lists.items for domain in itemwise.domains.values()}
    saved_in_place: dict[Node, set[Node]] = {}
    for node in graph.nodes:
        if node not in itemwise.nodes or node in gradients or not torch.is_tensor(value(node)):
            continue
        if value(node).dim() == 0 or expression_of(value(node).shape[0]) not in item_counts:
            continue
        call = call_of(node)
        is_of_structure = calls(call, ops.broadcast.default, ops.visible_items.default)
        is_wide = dense_size(node) >= _FEWEST_WORTH_NOT_SAVING
        if (
            (lists_of(call) and not is_of_structure)
            or Copy.of(node)
            or not (is_wide or is_of_structure)
        ):
            continue
        wide = [] if is_of_structure or call is not node else node.all_input_nodes
        wide = [x for x in wide if _is_wide_row(x, node)]
        sources = {source for x in wide for source in saved_in_place.get(x, {x})}
        if sum(map(row_bytes, sources)) <= row_bytes(node) and not itemwise.has_other_use(node):
            saved_in_place[node] = sources
            for marked in (node, call):
                marked.meta.setdefault("recompute", CheckpointPolicy.MUST_RECOMPUTE)
                marked.meta.setdefault("ac_graph_id", 0)


def _is_wide_row(operand: Node, node: Node) -> bool:
    is_tensor = torch.is_tensor(value(operand))
    return (
        is_tensor
        and has_same_rows(operand, node)
        and dense_size(operand) >= _FEWEST_WORTH_NOT_SAVING
    )


def prepare(graph: Graph) -> None:
    if not any(map(lists_of, graph.nodes)):
        return
    _separate_checks(graph)
    _share_visible_items(graph)
    _drop_guards(graph)
    graph.eliminate_dead_code()
    if _gradients(graph):
        _compute_items_again(graph)
