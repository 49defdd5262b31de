"""Gathers and broadcasts become loads that Inductor fuses into the arithmetic around them."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..._library import ops
from ..nodes import (
    LOAD,
    Before,
    arguments,
    aten,
    calls,
    calls_to,
    consumers,
    counts_from_zero,
    is_pointwise,
    replace_results,
    row_bytes,
    surely_same,
    value,
)
from .costs import feeds_costly_functions, is_costly_to_compute, is_on_cpu
from .cpu_loops import through_int16

# Those for which Inductor makes kernels on both devices.
KERNEL_DTYPES = (
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.float16, torch.bfloat16, torch.float32, torch.float64),
)
_VECTOR_BYTES = 32


def _columns_of(table: Any) -> list[Node]:
    """Those that were joined side by side only to be taken from, as the bounds of lists are."""
    if not calls(table, aten.cat.default) or table.args[1:] != (1,):
        return []
    parts = table.args[0]
    is_plain = all(
        _can_load_from(part) and value(part).dtype == value(table).dtype for part in parts
    )
    return parts if is_plain and len(consumers(table)) == 1 else []


def load(add: Before, table: Node, index: Node, found: Node, fill: int = 0) -> Node:
    if columns := _columns_of(table):
        return add(
            aten.cat.default,
            [load(add, part, index, found, fill) for part in columns],
            value(index).dim(),
        )
    sizes = [*add.sizes(index), *add.sizes(table)[1:]]
    found = through_int16(add, found) if _needs_scalar_loop(table) else found
    mask = add(aten.expand.default, add.align_left(found, len(sizes)), sizes)
    return add(LOAD, table, mask, [index], fill)


def found_by(add: Before, table: Node, index: Node, check: bool) -> Node:
    """The second result of `take`. A table with no columns serves its check."""
    if check:
        stand_in = add.full([add.size(table), 0], False, torch.bool)
        return add.result(add(ops.take.default, stand_in, index), 1)
    wide = add.cast(index, torch.int64)
    return add.both(add(aten.ge.Scalar, wide, 0), add(aten.lt.Scalar, wide, add.size(table)))


def _parent_dtype(per_list: Node) -> torch.dtype:
    is_small = statically_known_true(value(per_list).shape[0] < torch.iinfo(torch.int32).max)
    return torch.int32 if is_small else torch.int64


def parents_of(add: Before, broadcast: Node) -> Node:
    """The index with which `take` gives the same as the broadcast."""
    per_list, offsets, size, valid, check = arguments(broadcast).values()
    numbers = add.iota(add.size(per_list), 1, _parent_dtype(per_list))
    spread = add(ops.broadcast.default, numbers, offsets, size, check=check)
    parents = add(aten.sub.Tensor, spread, 1)
    return parents if valid is None else add.fill_where_not(valid, parents, -1)


def _is_fused_into(node: Node) -> bool:
    return any(
        is_pointwise(user) or calls(user, LOAD, aten.sum.dim_IntList) for user in consumers(node)
    )


def _can_load_from(table: Node) -> bool:
    has_numbers = not any(surely_same(size, 0) for size in value(table).shape)
    # A fused load computes its element anew, for however many entries name it.
    return has_numbers and value(table).dtype in KERNEL_DTYPES and not is_costly_to_compute(table)


def _needs_scalar_loop(table: Node) -> bool:
    """Wider rows are loaded a vector at a time."""
    return is_on_cpu(table) and not statically_known_true(row_bytes(table) >= _VECTOR_BYTES)


def _load_pays(table: Node, gather: Node) -> bool:
    """A scalar loop would cost functions such as `exp` more than fusing saves."""
    is_spoilt = _needs_scalar_loop(table) and feeds_costly_functions(gather)
    return _can_load_from(table) and not is_spoilt


def items_between(add: Before, offsets: Node, size: Any) -> Node:
    """Which of `size` items lie between the first offset and the last."""
    items = add.iota(size)
    start, stop = (add.cast(add(aten.select.int, offsets, 0, end), torch.int64) for end in (0, -1))
    return add.both(add(aten.ge.Tensor, items, start), add(aten.lt.Tensor, items, stop))


def _inline_one_list(node: Node) -> None:
    per_list, offsets, size, valid, _ = arguments(node).values()
    add = Before(node)
    used = items_between(add, offsets, size)
    rows = add(aten.expand.default, per_list, [size, *add.sizes(per_list)[1:]])
    node.replace_all_uses_with(add.fill_where_not(add.both(used, valid), rows, 0))


def inline_broadcasts(graph: Graph) -> None:
    """Each item's list goes through memory in place of the values, where that is fewer bytes."""
    alike: dict[Any, list[Node]] = defaultdict(list)
    for node in calls_to(graph, ops.broadcast.default):
        per_list, offsets, size, _, check = arguments(node).values()
        if not _is_fused_into(node) or not _can_load_from(per_list):
            continue
        if surely_same(value(per_list).shape[0], 1) and not check:
            _inline_one_list(node)
        elif _load_pays(per_list, node):
            alike[offsets, size].append(node)
    for nodes in alike.values():
        index_bytes = _parent_dtype(arguments(nodes[0])["per_list"]).itemsize
        # One number is not worth a load that has to wait for another.
        most = index_bytes if len(nodes) > 1 else torch.int64.itemsize
        if statically_known_true(sum(map(row_bytes, nodes)) <= most):
            continue
        for node in nodes:  # `share_equal_work` leaves one of their equal indices
            add = Before(node)
            parents = parents_of(add, node)
            found = add(aten.ge.Scalar, parents, 0)
            node.replace_all_uses_with(load(add, arguments(node)["per_list"], parents, found))


def inline_takes(graph: Graph) -> None:
    for node in reversed(calls_to(graph, ops.take.default)):  # a table may be another's result
        table, index, check = arguments(node).values()
        is_computed = is_pointwise(index) or counts_from_zero(index)
        is_made_for_it = is_pointwise(table) or _columns_of(table)
        saves_a_pass = _is_fused_into(node) or is_made_for_it or (is_computed and not check)
        if not saves_a_pass or not _load_pays(table, node):
            continue
        add = Before(node)
        found = found_by(add, table, index, check)
        replace_results(node, load(add, table, add.cast(index, torch.int64), found), found)
