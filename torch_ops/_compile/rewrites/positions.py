"""Positions that are in range by construction need no check, and so no read-back.

The operator that made them has checked their lists' offsets, or was told that they are right.
"""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch.fx import Graph, Node

from ..._library import ops
from .nodes import Before, arguments, aten, calls, calls_to, counts_from_zero, implies, source_of
from .offsets import TUPLES, is_bound


def _is_best_of_each(positions: Node, layout: Node, valid: Node | None) -> bool:
    """Whether they come from an arg reducer, one to a list, with its -1 masked."""

    def says_found(mask: Any) -> bool:
        return calls(mask, aten.ge.Scalar) and mask.args == (positions, 0)

    is_best = calls(positions, ops.argmin.default, ops.argmax.default)
    return is_best and counts_from_zero(layout) and implies(valid, says_found)


def _lists_copied(copy: Node) -> Node | None:
    """The offsets, if `copy_ranges` takes a part of each of their lists in turn."""
    starts, stops = arguments(copy)["starts"], arguments(copy)["stops"]
    offsets = starts.args[0] if starts.args else None
    choices = stops.args[1:] if calls(stops, aten.where.self) else [stops]
    stays_within = all(is_bound(end, offsets, 1) or is_bound(end, offsets, 0) for end in choices)
    return offsets if is_bound(starts, offsets, 0) and stays_within else None


def _before_copy(node: Any, copy: Node) -> Node | None:
    """The column of which the node is the copy."""
    if calls(node, operator.getitem) and source_of(node.args[0], 0, copy.target) is copy:
        return copy.args[0][node.args[1]]
    return None


def _lists_indexed(positions: Any, layout: Any, valid: Node | None) -> Node | None:
    """The offsets of the lists within which the valid positions surely lie.

    `layout` is the offsets of the positions themselves.
    """
    if _is_best_of_each(positions, layout, valid):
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
    if copy := source_of(layout, 1, ops.copy_ranges.default, ops.copy_ranges.capacity):
        earlier, earlier_layout = _before_copy(positions, copy), _lists_copied(copy)
        if earlier is not None and earlier_layout is not None:
            return _lists_indexed(earlier, earlier_layout, _before_copy(valid, copy))
    return None


def trust_positions(graph: Graph) -> None:
    for node in calls_to(graph, ops.locate_items.default):
        offsets, positions, layout, valid, _ = arguments(node).values()
        if _lists_indexed(positions, layout, valid) is not offsets:
            continue
        add = Before(node)
        if _is_best_of_each(positions, layout, valid):
            starts = add(aten.slice.Tensor, offsets, 0, 0, add.size(positions))
            index = add(aten.add.Tensor, add.cast(starts, torch.int64), positions)
            node.replace_all_uses_with(add.fill_where_not(valid, index, -1))
        else:
            node.update_kwarg("check", False)
