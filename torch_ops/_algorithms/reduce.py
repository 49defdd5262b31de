"""The reducers, along any axis, and the per-item operations that go with them."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.marks import KEPT_ITEM, KEPT_ROW, carry_marks, mark
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.rows import (
    family_of,
    hide,
    item_mask,
    map_tensors,
    row_count,
    take_rows,
    valid_of,
    values_of,
    with_valid,
)
from .._columns.sizes import bounded, size_from
from .._columns.tensors import align_left, pick, scalar_like, span, used_items
from .._library import ops
from .levels import (
    as_one_list,
    column_at,
    in_lists_of_one,
    leaf_of,
    lists_at,
    replace_at,
    resolve_axis,
    with_leaf,
)
from .line_up import parents, spread

_WITH_FOUND = ("min", "max", "ptp")
_POSITIONS = ("argmin", "argmax")

Options = dict[str, Any]


def reduce(
    x: Any,
    name: str,
    axis: int | None,
    keepdims: bool,
    width: int | None,
    check: bool,
    **options: Any,
) -> Any:
    """The operator `name`, with its `options`, along `axis` of lists or over a `Masked`'s rows."""
    level = None if axis is None else resolve_axis(x, axis)
    is_masked = isinstance(x, MaskedKind)
    if is_masked:
        x = x if x.values.dim() > 0 else map_tensors(x, lambda part: part.unsqueeze(0))
        x, level = as_one_list(x), None
    if level is not None and level < x.depth:
        if name == "sum" and x.depth == 1 and not options["skip_nan"]:
            return _sum_across(x, keepdims, width, check)
        return _reduce_outer(x, level, name, options, keepdims, width, check)
    if width is not None:
        raise ValueError(f"width is for outer and middle axes, but axis is {axis}")
    if level is None:
        result = _reduce_all(x, name, options, keepdims)
        return result.content if keepdims and is_masked else result
    return _reduce_last(x, name, options, keepdims)


def _kept(lists: RaggedKind, marks: int) -> RaggedKind:
    return RaggedKind.new(lists.content, mark(lists.offsets, marks))


def _reduce_lists(leaf: AnyColumn, offsets: Tensor, name: str, options: Options) -> Any:
    """One result per list: a tensor, or `Masked` for the reducers that can find nothing."""
    if name == "count" and family_of(leaf) != "numbers":
        leaf = with_valid(offsets.new_zeros(()).expand(row_count(leaf)), valid_of(leaf))
    values = values_of(leaf, name)
    if options.get("initial") is not None:
        options = {**options, "initial": scalar_like("initial", options["initial"], values)}
    result = getattr(ops, name).default(values, offsets, item_mask(leaf), **options, check=False)
    if name in _WITH_FOUND:
        result, found = carry_marks(values, result[0]), result[1]
    elif name in _POSITIONS:
        found = result >= 0
    else:
        return result
    if values.dim() > 1 and not options["skip_nan"]:
        # Only NaN can differ between an item's columns.
        found = found.flatten(1)[:, 0] if 0 not in values.shape[1:] else _has_items(leaf, offsets)
    return MaskedKind.new(result, found)


def _has_items(leaf: AnyColumn, offsets: Tensor) -> Tensor:
    used = used_items(offsets, row_count(leaf), valid_of(leaf))
    return ops.any.default(used, offsets, check=False)


def _takes_gradient(leaf: AnyColumn) -> bool:
    values = leaf.values if isinstance(leaf, MaskedKind) else leaf
    return isinstance(values, Tensor) and values.requires_grad and torch.is_grad_enabled()


def _reduce_last(x: RaggedKind, name: str, options: Options, keepdims: bool) -> Any:
    depth, lists = x.depth, x
    if depth > 1:
        # An unused list's result gets a gradient of 0, which its derivative could turn into NaN.
        lists = lists_at(x, depth) if _takes_gradient(leaf_of(x)) else column_at(x, depth - 1)
    result = _reduce_lists(lists.content, lists.offsets, name, options)
    result = _kept(in_lists_of_one(result), KEPT_ITEM) if keepdims else result
    return replace_at(x, depth, hide(result, lists.valid))


def _reduce_all(x: RaggedKind, name: str, options: Options, keepdims: bool) -> Any:
    ends = span(x.offsets)
    content = x.content
    while isinstance(content, RaggedKind):
        ends = ops.flatten_offsets.default(ends, content.offsets, check=False)
        content = content.content
    result = _reduce_lists(content, ends, name, options)
    if not keepdims:
        return map_tensors(result, lambda part: part[0])
    for _ in range(x.depth):
        result = _kept(in_lists_of_one(result), KEPT_ITEM)
    return _kept(result, KEPT_ITEM | KEPT_ROW)


def _sum_across(x: RaggedKind, keepdims: bool, width: int | None, check: bool) -> Any:
    """The commonest outer reduction has an operator of its own, which mostly needs no sort."""
    values = values_of(x.content, "sum")
    lengths = x.stops - x.starts
    longest = ops.max.default(lengths, None, initial=lengths.new_zeros(()), check=False)[0].long()
    size = size_from(longest) if width is None else width
    result = ops.sum_across.default(values, x.offsets, size, item_mask(x.content), check=False)
    result = _kept(as_one_list(result), KEPT_ROW) if keepdims else result
    return bounded(result, longest, width, check)


def _reduce_outer(
    x: RaggedKind,
    axis: int,
    name: str,
    options: Options,
    keepdims: bool,
    width: int | None,
    check: bool,
) -> Any:
    """Follows each item down to its slot in the result, then reduces the items of each slot."""
    groups = as_one_list(x) if axis == 0 else lists_at(x, axis)
    content: Any = groups.content
    slots, slot_count = parents(groups), groups.rows
    row_numbers = None
    if name in _POSITIONS:
        row_numbers = ops.local_index.default(groups.offsets, content.rows, check=False)

    levels, needed = [], None
    while isinstance(content, RaggedKind):
        size = row_count(content.content)
        slots, merged, longest = ops.align_lists.default(
            content.offsets, slots, slot_count, size, width, check=False
        )
        slot_count = size_from(merged[-1]) if width is None else slot_count * width
        needed = longest if needed is None else torch.maximum(needed, longest)
        if row_numbers is not None:
            row_numbers = ops.broadcast.default(row_numbers, content.offsets, size, check=False)
        levels.append(merged)
        content = content.content

    order, offsets = ops.group_index.default(slots, slot_count)
    result = _reduce_lists(take_rows(content, order), offsets, name, options)
    if row_numbers is not None:
        local = result.values
        starts = align_left(offsets.narrow(0, 0, slot_count), local.dim())
        picked = pick(row_numbers, pick(order, torch.where(local >= 0, starts + local, -1)))
        result = MaskedKind.new(torch.where(local >= 0, picked, -1), result.valid)

    for merged in reversed(levels[1:] if axis == 0 and not keepdims else levels):
        result = RaggedKind.new(result, merged)
    if axis > 0:
        result = _kept(in_lists_of_one(result), KEPT_ITEM) if keepdims else result
        result = replace_at(x, axis, hide(result, groups.valid))
    elif keepdims:
        result = _kept(result, KEPT_ROW)
    return bounded(result, needed, width, check)


def along_last(x: Any, axis: int, name: str, **options: bool) -> Any:
    """The operator `name`, which gives each item a new value from those of its list."""
    if resolve_axis(x, axis) != x.depth:
        raise ValueError(f"{name} works along the last axis only, but axis is {axis}")
    lists = lists_at(x, x.depth)
    values, valid = values_of(lists.content, name), item_mask(lists.content)
    result = getattr(ops, name).default(values, lists.offsets, valid, **options, check=False)
    return with_leaf(x, with_valid(carry_marks(values, result), valid))


def broadcast(x: Any, per_list: AnyColumn) -> Any:
    values_of(per_list, "broadcast")
    content = spread(x, per_list)
    if isinstance(x.content, RaggedKind):
        content = broadcast(x.content, content)
    return RaggedKind.new(content, x.offsets, x.valid)
