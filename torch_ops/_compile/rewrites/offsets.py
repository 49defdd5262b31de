"""Offsets that are equal by construction are not computed again, nor compared."""

from __future__ import annotations

from typing import Any

from torch.fx import Graph, Node

from ..._library import ops
from .nodes import (
    Before,
    arguments,
    aten,
    calls,
    calls_to,
    must_own_memory,
    source_of,
    surely_same,
    value,
)

FILTERS = (ops.drop_none.default, ops.drop_none_index.default)
TUPLES = (ops.argcombinations.default, ops.argcartesian.default)
_TUPLE_INDICES = {
    ops.combination_index.default: ops.argcombinations.default,
    ops.cartesian_index.default: ops.argcartesian.default,
}


def is_bound(node: Any, offsets: Any, first: int) -> bool:
    """Whether it is the starts of all the lists, or with `first` 1 their stops."""
    if not calls(node, aten.slice.Tensor):
        return False
    given = arguments(node)
    is_slice = given["self"] is offsets and (given["start"], given["step"]) == (first, 1)
    return is_slice and surely_same(value(node).shape[0] + 1, value(offsets).shape[0])


def _maker_of(offsets: Any) -> Node | None:
    """The call whose int64 offsets these are, from 0 to the size of its first result."""
    return source_of(offsets, 1, *FILTERS, *TUPLES, *_TUPLE_INDICES)


def _recipe(maker: Node) -> Any:
    """The arguments that decide its offsets."""
    given = arguments(maker)
    if calls(maker, *FILTERS):
        return given["offsets"], given["item_valid"]
    return _TUPLE_INDICES.get(maker.target, maker.target), maker.args


def equate_offsets(graph: Graph) -> None:
    for node in calls_to(graph, ops.counts_to_offsets.default):
        counts: Any = node.args[0]
        if calls(counts, aten.sub.Tensor) and not counts.kwargs and not must_own_memory(node):
            stops, starts = counts.args
            offsets = starts.args[0] if calls(starts, aten.slice.Tensor) else None
            if _maker_of(offsets) and is_bound(starts, offsets, 0) and is_bound(stops, offsets, 1):
                node.replace_all_uses_with(offsets)  # type: ignore[arg-type]
    for node in calls_to(graph, ops.match_items.default):
        offsets, other, size, valid, _ = arguments(node).values()
        ours, theirs = _maker_of(offsets), _maker_of(other)
        if ours is None or theirs is None or valid is not None or _recipe(ours) != _recipe(theirs):
            continue
        if surely_same(value(node).shape[0], value(ours)[0].shape[0]):
            node.replace_all_uses_with(Before(node).iota(size))
