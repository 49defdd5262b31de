"""Rows that are gathered only to be reduced are pooled instead, and never written."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..._library import ops
from ..nodes import (
    Before,
    arguments,
    aten,
    calls,
    calls_to,
    consumers,
    implies,
    is_pointwise,
    replace_results,
    results,
    row_bytes,
    source_of,
    surely_same,
    value,
)
from .gathers import found_by, load, parents_of

_MODES = {ops.sum.default: "sum", ops.mean.default: "mean", ops.max.default: "max"}
_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
_NARROWEST_ROW = 16  # bytes. Narrower rows cost less to write than their ids do to read twice


def _is_gathered(rows: Any) -> bool:
    """Whether they are a gather's result that nothing else needs."""
    take = source_of(rows, 0, ops.take.default)
    is_flat = take is not None and value(take.args[1]).dim() == 1
    return (is_flat or calls(rows, ops.broadcast.default)) and len(consumers(rows)) == 1


def _gather(add: Before, rows: Node) -> tuple[Node, Node]:
    """The first table that the rows come from, and their ids in it: -1 for a row of zeros."""
    if take := source_of(rows, 0, ops.take.default):
        table, index, check = arguments(take).values()
        found = found_by(Before(take), table, index, check)
        replace_results(take, None, found)
        index = add.cast(index, torch.promote_types(value(index).dtype, torch.int32))
    else:
        table, index = arguments(rows)["per_list"], parents_of(add, rows)
        found = add(aten.ge.Scalar, index, 0)
    if not _is_gathered(table):
        return table, add.fill_where_not(found, index, -1)
    table, ids = _gather(add, table)
    return table, load(add, ids, index, found, -1)


def _rows_and_weights(values: Node) -> tuple[Any, Any]:
    """Weights have the dtype and the rank of the rows, and one number for each."""
    if calls(values, aten.mul.Tensor) and len(consumers(values)) == 1:
        for rows, weights in (values.args, values.args[::-1]):
            if not _is_gathered(rows) or not isinstance(weights, Node):
                continue
            table, scales = value(rows), value(weights)  # type: ignore[arg-type]
            wanted = (table.shape[0], *[1] * (table.dim() - 1))
            is_alike = getattr(scales, "dtype", None) == table.dtype and scales.dim() == table.dim()
            if is_alike and all(map(surely_same, scales.shape, wanted)):
                return rows, weights
    return (values if _is_gathered(values) else None), None


def _pool(node: Node, rows: Node, weights: Node | None) -> None:
    """`pool` skips an id of -1 and gives zeros for no ids, where a reducer meets a row of zeros
    and gives its identity. What that changes is worked out from one number per id.
    """
    add, mode, dtype, rank = Before(node), _MODES[node.target], value(rows).dtype, value(rows).dim()
    given, take = arguments(node), source_of(rows, 0, ops.take.default)
    skips_zeros = take and implies(given["item_valid"], results(take, 1).__contains__)
    table, ids = _gather(add, rows)
    offsets, valid = given["offsets"], arguments(node)["item_valid"]  # which `_gather` may replace
    found = add(aten.ge.Scalar, ids, 0)
    while weights is not None and value(weights).dim() > 1:
        weights = add(aten.select.int, weights, 1, 0)

    def per_list(reducer: Any, values: Node, mask: Node | None = valid) -> Node:
        result = add(reducer.default, values, offsets, mask, check=False)
        return add.align_left(add.result(result, 0) if reducer is ops.max else result, rank)

    def of_zeros(reducer: Any) -> Node:
        """A weight that is not finite makes NaN of a row of zeros."""
        zeros = add(aten.mul.Tensor, weights, 0) if weights else add.full(add.sizes(ids), 0, dtype)
        return per_list(reducer, zeros, add.both(valid, add(aten.logical_not.default, found)))

    result = add(ops.pool.default, table, ids, offsets, mode, weights, valid, check=False)
    if mode == "max":
        result = add.fill_where_not(per_list(ops.any, found), result, -math.inf)
        result = result if skips_zeros else add(aten.maximum.default, result, of_zeros(ops.max))
        has_items = add(aten.gt.Scalar, per_list(ops.count, found), 0)
        has_items = add(aten.clone.default, add(aten.expand.default, has_items, add.sizes(result)))
        replace_results(node, result, has_items)
        return
    if mode == "mean":
        wide = torch.promote_types(dtype, torch.float32)
        counts = [add.cast(per_list(count, found), wide) for count in (ops.sum, ops.count)]
        result = add.cast(add(aten.mul.Tensor, result, add(aten.div.Tensor, *counts)), dtype)
    if weights is not None and not skips_zeros:
        result = add(aten.add.Tensor, result, of_zeros(ops.sum))
    node.replace_all_uses_with(result)


def _is_computed(rows: Node) -> bool:
    """Whether they are computed item by item, and only put in another order, as gradients are."""
    table = (source_of(rows, 0, ops.take.default) or rows).all_input_nodes[0]
    if _is_gathered(table):
        return _is_computed(table)
    return is_pointwise(table) and surely_same(value(table).shape[0], value(rows).shape[0])


def pool_stored_tables(graph: Graph) -> None:
    """A generated kernel may yet spare the others their trip through memory."""
    pool_instead_of_gathering(graph, computed_too=False)


def pool_instead_of_gathering(graph: Graph, computed_too: bool = True) -> None:
    for node in calls_to(graph, *_MODES):
        given = arguments(node)
        has_options = given["check"] or given["skip_nan"] or given.get("initial") is not None
        if has_options or given["offsets"] is None or value(given["values"]).dtype not in _DTYPES:
            continue
        rows, weights = _rows_and_weights(given["values"])
        if rows is None or statically_known_true(row_bytes(rows) < _NARROWEST_ROW):
            continue
        if computed_too or not _is_computed(rows):
            _pool(node, rows, weights)
