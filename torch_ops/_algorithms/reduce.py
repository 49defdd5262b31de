"""The reducers, along one list axis or along all of them."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind, visible_items
from .._columns.regular import ITEMS, ROWS, with_fixed
from .._columns.rows import (
    family_of,
    has_rows,
    hide,
    item_mask,
    map_tensors,
    masked_by,
    narrowed,
    row_count,
    take_rows,
    valid_of,
    values_of,
    with_values,
)
from .._columns.sizes import Bounded, bounded, size_from
from .._columns.tensors import align_left, pick, scalar_like
from .._columns.untyped import is_untyped
from .._columns.windows import longest_list
from .._library import ops
from .elementwise import takes_gradient
from .levels import (
    all_in_one_list,
    as_lists,
    as_one_list,
    column_at,
    kept_level,
    lists_at,
    replace_at,
    resolve_axis,
)
from .line_up import owners

_WITH_FOUND = ("min", "max", "ptp")
_POSITIONS = ("argmin", "argmax")
CAN_FIND_NOTHING = (*_WITH_FOUND, *_POSITIONS)


class Reducer(NamedTuple):
    name: str
    options: dict[str, Any]
    """The operator's keywords that differ from their defaults: each takes time to parse."""


def reduce(
    x: AnyColumn,
    reducer: Reducer,
    axis: int | None,
    keepdims: bool,
    width: int | None = None,
    check: bool = True,
) -> Bounded[AnyColumn]:
    """Along `axis` of lists, or over the rows of numbers."""
    x = narrowed(x)
    level = None if axis is None else resolve_axis(x, axis)
    if isinstance(x, RaggedKind) and level is not None and level < x.depth:
        if x.depth == 1:
            return _reduce_across(x, reducer, keepdims, width, check)
        return _reduce_outer(x, level, reducer, keepdims, width, check)
    if width is not None:
        raise ValueError(f"width is for outer and middle axes, but axis is {axis}")
    if isinstance(x, RaggedKind):
        return (reduce_all if level is None else reduce_last)(x, reducer, keepdims)
    rows = as_one_list(x if has_rows(x) else map_tensors(x, lambda part: part.unsqueeze(0)))
    return reduce_lists(rows, reducer) if keepdims else reduce_all(rows, reducer, False)


def floats_if_untyped(leaf: AnyColumn, operation: str) -> Tensor:
    """The numbers, for an operation that takes only floats."""
    values = values_of(leaf, operation)
    is_open = is_untyped(leaf) and not values.is_floating_point()
    return values.to(torch.get_default_dtype()) if is_open else values


def _operands(reducer: Reducer, leaf: AnyColumn) -> tuple[Tensor, dict[str, Any]]:
    name, options = reducer
    if isinstance(leaf, Tensor) and "initial" not in options:
        return leaf, options
    if name == "count" and family_of(leaf) != "numbers":
        return torch.zeros((), device=leaf.device).expand(row_count(leaf)), {}
    values = floats_if_untyped(leaf, name) if name == "logsumexp" else values_of(leaf, name)
    if "initial" in options:
        options = {**options, "initial": scalar_like("initial", options["initial"], values)}
    return values, options


def _where_found(leaf: AnyColumn, name: str, result: Tensor, found: Tensor) -> AnyColumn:
    return (
        with_values(leaf, result, found) if name in _WITH_FOUND else MaskedKind._new(result, found)
    )


def reduce_lists(lists: RaggedKind, reducer: Reducer) -> AnyColumn:
    """A result per list of one level, missing only where a reducer can find nothing and does."""
    leaf, offsets, name = lists.content, lists.offsets, reducer.name
    values, options = _operands(reducer, leaf)
    arguments = (values, offsets) if values is leaf else (values, offsets, item_mask(leaf))
    result = getattr(ops, name).default(*arguments, **options, check=False)
    if name not in CAN_FIND_NOTHING:
        return result
    result, found = result if name in _WITH_FOUND else (result, result >= 0)
    if values.dim() > 1 and "skip_nan" not in options:  # only NaN can differ between columns
        if 0 in values.shape[1:]:
            found = ops.any.default(visible_items(lists, valid_of(leaf)), offsets, check=False)
        while found.dim() > 1:
            found = found.select(1, 0)
    return _where_found(leaf, name, result, found)


def reduce_last(x: RaggedKind, reducer: Reducer, keepdims: bool) -> AnyColumn:
    depth, lists = x.depth, x
    if depth > 1:
        # An unused list's result gets a gradient of 0, which its derivative could turn into NaN.
        lists = lists_at(x, depth) if takes_gradient(x) else as_lists(column_at(x, depth - 1))
    result = reduce_lists(lists, reducer)
    if keepdims:
        result = kept_lists(result, lists)
    elif reducer.name not in CAN_FIND_NOTHING:  # which do not in a missing list, as it is empty
        result = masked_by(result, lists.valid)
    return result if depth == 1 else replace_at(x, depth, result)


def kept_lists(per_list: AnyColumn, lists: RaggedKind) -> AnyColumn:
    """A result per list as `keepdims` leaves it, in place of `lists`."""
    kept = kept_level(per_list)
    return hide(with_fixed(kept, ROWS, ITEMS) if ROWS in lists._fixed_axes else kept, lists.valid)


def reduce_all(x: RaggedKind, reducer: Reducer, keepdims: bool) -> AnyColumn:
    result = reduce_lists(all_in_one_list(x), reducer)
    if not keepdims:
        return map_tensors(result, lambda part: part[0])
    for _ in range(x.depth):
        result = kept_level(result)
    return with_fixed(as_lists(result), ROWS, ITEMS)


def _reduce_across(
    x: RaggedKind, reducer: Reducer, keepdims: bool, width: int | None, check: bool
) -> Bounded[AnyColumn]:
    """Axis 0 of one list level has an operator of its own, which needs no sort."""
    values, options = _operands(reducer, x.content)
    valid, name = item_mask(x.content), reducer.name
    arguments = (x.offsets, longest_list(x.offsets) if width is None else width)
    result, found = ops.reduce_across.default(
        values, *arguments, name, valid, **options, check=False
    )
    if name in CAN_FIND_NOTHING:
        if 0 in values.shape[1:]:
            flat = x.offsets.new_empty(1).expand(values.shape[0])
            found = ops.reduce_across.default(flat, *arguments, "count", valid, check=False)[0] > 0
        elif values.dim() > 1 and "skip_nan" not in options:
            found = found.flatten(1)[:, 0]
        result = _where_found(x.content, name, result, found)
    result = with_fixed(as_one_list(result), ROWS) if keepdims else result
    needed = None if width is None else ops.max_length.default(x.offsets, check=False)
    return bounded(result, needed, width, check)


def _reduce_outer(
    x: RaggedKind, axis: int, reducer: Reducer, keepdims: bool, width: int | None, check: bool
) -> Bounded[AnyColumn]:
    """Follows each item down to its slot in the result, then reduces the items of each slot."""
    groups = as_one_list(x) if axis == 0 else lists_at(x, axis)
    content = groups.content
    slots, slot_count = owners(groups), groups.rows
    row_numbers = None
    if reducer.name in _POSITIONS:
        row_numbers = ops.local_index.default(groups.offsets, row_count(content), check=False)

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
    result = reduce_lists(RaggedKind._new(take_rows(content, order), offsets), reducer)
    if row_numbers is not None:
        local = values_of(result, reducer.name)
        starts = align_left(offsets.narrow(0, 0, slot_count), local.dim())
        picked = pick(row_numbers, pick(order, torch.where(local >= 0, starts + local, -1)))
        result = with_values(result, torch.where(local >= 0, picked, -1), valid_of(result))

    for merged in reversed(levels[1:] if axis == 0 and not keepdims else levels):
        result = RaggedKind._new(result, merged)
    if axis > 0:
        result = kept_lists(result, groups) if keepdims else hide(result, groups.valid)
        result = replace_at(x, axis, result)
    elif keepdims:
        result = with_fixed(as_lists(result), ROWS)
    return bounded(result, needed, width, check)
