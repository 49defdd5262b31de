"""Offsets that are equal by construction are not computed again, nor compared."""

from __future__ import annotations

from typing import Any

from torch.fx import Graph, Node

from ..._library import ops
from ..nodes import (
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


def hiding_copy(lists: Any) -> tuple[Any, dict[str, Any]]:
    """For the offsets of lists that `hide_lists` left: its copy, and its own arguments."""
    if not calls(lists, aten.slice.Tensor):
        return None, {}
    given = arguments(lists)
    copy = source_of(given["self"], 1, ops.copy_ranges.capacity)
    ranges = {} if copy is None else arguments(copy)
    hiding = source_of(ranges.get("starts"), 0, ops.hide_lists.default)
    if hiding is None or source_of(ranges["stops"], 1, hiding.target) is not hiding:
        return None, {}
    offsets, _, size, check = arguments(hiding).values()
    size = value(size) if isinstance(size, Node) else size
    is_whole = (ranges["start"], ranges["stop"], ranges["step"]) == (0, None, 1) and all(
        surely_same(part.shape[0], size)
        for part in (value(ranges["columns"][0]), value(copy)[0][0])
    )
    is_inner = (given["start"], given["step"]) == (1, 1)
    has_all_lists = surely_same(value(lists).shape[0], value(offsets).shape[0])
    is_plain = is_whole and is_inner and has_all_lists and not check
    return (copy, arguments(hiding)) if is_plain else (None, {})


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
    for node in calls_to(graph, ops.packed_offsets.default):
        offsets, keep, _ = arguments(node).values()
        if _maker_of(offsets) and keep is None and not must_own_memory(node):
            node.replace_all_uses_with(offsets)
    for node in calls_to(graph, ops.match_items.default):
        offsets, other, size, valid, _ = arguments(node).values()
        ours, theirs = _maker_of(offsets), _maker_of(other)
        if ours is None or theirs is None or valid is not None or _recipe(ours) != _recipe(theirs):
            continue
        if surely_same(value(node).shape[0], value(ours)[0].shape[0]):
            node.replace_all_uses_with(Before(node).iota(size))
