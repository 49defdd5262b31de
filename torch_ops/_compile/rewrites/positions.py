"""Positions that are in range by construction need no check, and so no read-back.

The operator that made them has checked their lists' offsets, or was told that they are right.
"""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch.fx import Graph, Node

from ..._library import ops
from ..fusion.tuples import Tuples
from ..nodes import Before, arguments, aten, calls, calls_to, counts_from_zero, implies, source_of
from .offsets import TUPLES, hiding_copy


def is_best_of_each(positions: Node, layout: Node, valid: Node | None) -> bool:
    """Whether they come from an arg reducer, one to a list, with its -1 masked."""

    def says_found(mask: Any) -> bool:
        return calls(mask, aten.ge.Scalar) and mask.args == (positions, 0)

    is_best = calls(positions, ops.argmin.default, ops.argmax.default)
    return is_best and counts_from_zero(layout) and implies(valid, says_found)


def _before_copy(node: Any, copy: Node) -> Node | None:
    """The column of which the node is the copy."""
    if calls(node, operator.getitem) and source_of(node.args[0], 0, copy.target) is copy:
        return copy.args[0][node.args[1]]
    return None


def _lists_indexed(positions: Any, layout: Any, valid: Node | None) -> Node | None:
    """The offsets of the lists within which the valid positions surely lie.

    `layout` is the offsets of the positions themselves.
    """
    if is_best_of_each(positions, layout, valid):
        return arguments(positions)["offsets"]
    if calls(positions, ops.argsort.default) and arguments(positions)["offsets"] is layout:
        return layout
    if tuples := source_of(layout, 1, *TUPLES):
        members: Any = positions.args[0] if calls(positions, operator.getitem) else None
        if not calls(members, aten.unbind.int) or members.args[1:] != (1,):
            return None
        if source_of(members.args[0], 0, tuples.target) is not tuples:
            return None
        sources = tuples.args[0]
        return sources if isinstance(sources, Node) else sources[positions.args[1]]
    kept = source_of(layout, 1, ops.drop_none.default)
    if kept is not None and source_of(positions, 0, kept.target) is kept:
        return _lists_indexed(*kept.args[:3])
    copy, hiding = hiding_copy(layout)
    earlier = None if copy is None else _before_copy(positions, copy)
    if earlier is None:
        return None
    return _lists_indexed(earlier, hiding["offsets"], _before_copy(valid, copy))


def trust_positions(graph: Graph) -> None:
    for node in calls_to(graph, ops.locate_items.default):
        offsets, positions, layout, valid, _ = arguments(node).values()
        if _lists_indexed(positions, layout, valid) is not offsets:
            continue
        add = Before(node)
        # A generated kernel finds a tuple from its list and its position.
        if is_best_of_each(positions, layout, valid) and not Tuples.of(offsets, 1):
            starts = add(aten.slice.Tensor, offsets, 0, 0, add.size(positions))
            index = add(aten.add.Tensor, add.cast(starts, torch.int64), positions)
            node.replace_all_uses_with(add.fill_where_not(valid, index, -1))
        else:
            node.update_kwarg("check", False)
