"""The operators that hide items and lists: dropped if they hide nothing, or else inlined."""

from __future__ import annotations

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
    must_own_memory,
    prims,
    results,
    source_of,
    value,
)
from .gathers import KERNEL_DTYPES, items_between
from .offsets import hiding_copy

_WITH_FOUND = (ops.min.default, ops.max.default, ops.ptp.default)


def _holds_wherever_items_are(keep: Any, offsets: Node) -> bool:
    """Whether it says that a reducer found an item in these lists, and no item could be skipped."""
    while calls(keep, aten.select.int) and keep.args[1] > 0:
        keep = keep.args[0]
    reducer = source_of(keep, 1, *_WITH_FOUND)
    if calls(keep, aten.ge.Scalar) and keep.args[1] == 0:
        is_position = calls(keep.args[0], ops.argmin.default, ops.argmax.default)
        reducer = keep.args[0] if is_position else None
    given = {} if reducer is None else arguments(reducer)
    return given.get("offsets") is offsets and given["item_valid"] is None and not given["skip_nan"]


def _stand_in(old: Node, new: Node) -> None:
    add = Before(old)
    new = add.cast(new, value(old).dtype)
    old.replace_all_uses_with(add(aten.clone.default, new) if must_own_memory(old) else new)


def _before_widening(offsets: Any) -> Node:
    is_widened = calls(offsets, prims.convert_element_type.default, aten.clone.default)
    is_exact = is_widened and value(offsets).dtype == torch.int64
    return _before_widening(offsets.args[0]) if is_exact else offsets


def skip_hiding_empty_lists(graph: Graph) -> None:
    """As in `x - x.max(axis=-1)`, whose result then has the very offsets of `x`."""
    for lists in calls_to(graph, aten.slice.Tensor):
        copy, hiding = hiding_copy(lists)
        if copy is None or not _holds_wherever_items_are(hiding["keep"], hiding["offsets"]):
            continue
        columns = arguments(copy)["columns"]
        if not all(value(column).dim() == 1 or value(column).is_contiguous() for column in columns):
            continue  # a later view may need the copy's layout
        _stand_in(lists, hiding["offsets"])
        for place, column in enumerate(columns):
            for copied in [node for whole in results(copy, 0) for node in results(whole, place)]:
                _stand_in(copied, column)
    for node in calls_to(graph, ops.match_items.default):
        offsets, other, size, valid, _ = arguments(node).values()
        offsets = _before_widening(offsets)
        if offsets is _before_widening(other) and _holds_wherever_items_are(valid, offsets):
            add = Before(node)
            visible = items_between(add, offsets, size)
            node.replace_all_uses_with(add.fill_where_not(visible, add.iota(size), -1))


def inline_hidden_items(graph: Graph) -> None:
    """Arithmetic in their place fuses with the kernels around it."""
    for node in calls_to(graph, ops.replace_hidden.default):
        values, visible = arguments(node).values()
        add, dtype = Before(node), value(values).dtype
        if dtype not in KERNEL_DTYPES:
            continue
        first = add(ops.argmax.default, visible, None, check=False)
        real, has_real = (
            add.result(add(ops.take.default, part, first, check=False), 0)
            for part in (values, visible)
        )
        stand_in = add.fill_where_not(has_real, real, 1)
        mask = add.align_left(visible, value(values).dim())
        node.replace_all_uses_with(add(aten.where.self, mask, values, stand_in))
    for node in calls_to(graph, ops.visible_items.default):
        offsets, size, valid, check = arguments(node).values()
        if not check:
            add = Before(node)
            node.replace_all_uses_with(add.both(items_between(add, offsets, size), valid))
