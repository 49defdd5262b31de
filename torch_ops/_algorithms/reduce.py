"""The reducers, along any axis, and the per-item operations that go with them."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.marks import KEPT_ITEM, KEPT_ROW, carry_marks, mark, mark_false_only_if_empty
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.rows import (
    family_of,
    hide,
    is_untyped,
    item_mask,
    map_tensors,
    masked_by,
    narrowed,
    row_count,
    take_rows,
    valid_of,
    values_of,
    with_valid,
)
from .._columns.sizes import bounded, size_from
from .._columns.tensors import align_left, pick, scalar_like, used_items
from .._columns.windows import longest_list
from .._library import ops
from .levels import (
    all_in_one_list,
    as_one_list,
    axis_or_dim,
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
_ONLY_OF_FLOATS = ("softmax", "log_softmax", "logsumexp")
_CAN_FIND_NOTHING = (*_WITH_FOUND, *_POSITIONS)

Options = dict[str, Any]


def reduce(
    x: Any,
    name: str,
    axis: int | None,
    keepdims: bool,
    width: int | None,
    check: bool,
    skip_nan: bool = False,
    initial: Any = None,
    correction: float = 1,
    dim: int | None = None,
) -> Any:
    """The operator `name` along `axis` of lists, or over the rows of a `Masked`."""
    axis = axis if dim is None else axis_or_dim(x, name, axis, dim, None)
    # An operator takes about half a microsecond to parse each keyword.
    options: Options = {"skip_nan": True} if skip_nan else {}
    if initial is not None:
        options["initial"] = initial
    if correction != 1:
        options["correction"] = correction
    x = narrowed(x)
    if axis == -1 and width is None and isinstance(x, RaggedKind):
        return _reduce_last(x, name, options, keepdims)
    level = None if axis is None else resolve_axis(x, axis)
    is_masked = isinstance(x, MaskedKind)
    if is_masked:
        x = x if x.values.dim() > 0 else map_tensors(x, lambda part: part.unsqueeze(0))
        x, level = as_one_list(x), None
    if level is not None and level < x.depth:
        if x.depth == 1:
            return _reduce_across(x, name, options, keepdims, width, check)
        return _reduce_outer(x, level, name, options, keepdims, width, check)
    if width is not None:
        raise ValueError(f"width is for outer and middle axes, but axis is {axis}")
    if level is None:
        result = _reduce_all(x, name, options, keepdims)
        return result.content if keepdims and is_masked else result
    return _reduce_last(x, name, options, keepdims)


def _kept(lists: RaggedKind, marks: int) -> RaggedKind:
    return RaggedKind._new(lists.content, mark(lists.offsets, marks))


def _values_for(name: str, leaf: AnyColumn) -> Tensor:
    values = values_of(leaf, name)
    if name in _ONLY_OF_FLOATS and is_untyped(leaf) and not values.is_floating_point():
        return carry_marks(values, values.to(torch.get_default_dtype()))
    return values


def _operands(name: str, leaf: AnyColumn, options: Options) -> tuple[Tensor, Options]:
    if name == "count" and family_of(leaf) != "numbers":
        return torch.zeros((), device=leaf.device).expand(row_count(leaf)), {}
    is_plain = isinstance(leaf, Tensor) and name not in _ONLY_OF_FLOATS
    values: Any = leaf if is_plain else _values_for(name, leaf)
    if "initial" in options:
        options = {**options, "initial": scalar_like("initial", options["initial"], values)}
    return values, options


def _reduce_lists(leaf: AnyColumn, offsets: Tensor, name: str, options: Options) -> Any:
    """One result per list: a tensor, or `Masked` for the reducers that can find nothing."""
    values, options = _operands(name, leaf, options)
    arguments = (values, offsets) if values is leaf else (values, offsets, item_mask(leaf))
    result = getattr(ops, name).default(*arguments, **options, check=False)
    if name in _WITH_FOUND:
        result, found = result
        result = carry_marks(values, result)
    elif name in _POSITIONS:
        found = result >= 0
    else:
        return result
    if values.dim() > 1 and "skip_nan" not in options:
        # Only NaN can differ between an item's columns.
        found = found.flatten(1)[:, 0] if 0 not in values.shape[1:] else _has_items(leaf, offsets)
    return MaskedKind._new(result, found)


def _has_items(leaf: AnyColumn, offsets: Tensor) -> Tensor:
    used = used_items(offsets, row_count(leaf), valid_of(leaf))
    return ops.any.default(used, offsets, check=False)


def _takes_gradient(leaf: AnyColumn) -> bool:
    values = leaf.values if isinstance(leaf, MaskedKind) else leaf
    return isinstance(values, Tensor) and values.requires_grad and torch.is_grad_enabled()


def _reduce_last(x: RaggedKind, name: str, options: Options, keepdims: bool) -> Any:
    depth, lists = 1, x
    if isinstance(x.content, RaggedKind):
        depth = x.depth
        # An unused list's result gets a gradient of 0, which its derivative could turn into NaN.
        lists = lists_at(x, depth) if _takes_gradient(leaf_of(x)) else column_at(x, depth - 1)
    result = _reduce_lists(lists.content, lists.offsets, name, options)
    if keepdims:
        result = hide(_kept(in_lists_of_one(result), KEPT_ITEM), lists.valid)
    else:
        result = result if lists.valid is None else masked_by(result, lists.valid)
        if name in _CAN_FIND_NOTHING and "skip_nan" not in options:
            result = missing_only_if_empty(result, lists)
    return result if depth == 1 else replace_at(x, depth, result)


def missing_only_if_empty(per_list: Any, lists: RaggedKind) -> Any:
    """For a result with a new mask that is true wherever a list has an item present.

    It spares `x - x.max(axis=-1)` a copy of `x` without the items of the lists that it hides.
    """
    if not isinstance(lists.content, Tensor):
        return per_list
    valid = mark_false_only_if_empty(per_list.valid, lists.offsets)
    return per_list if valid is per_list.valid else with_valid(per_list, valid)


def _reduce_all(x: RaggedKind, name: str, options: Options, keepdims: bool) -> Any:
    items = all_in_one_list(x)
    result = _reduce_lists(items.content, items.offsets, name, options)
    if not keepdims:
        return map_tensors(result, lambda part: part[0])
    for _ in range(x.depth):
        result = _kept(in_lists_of_one(result), KEPT_ITEM)
    return _kept(result, KEPT_ITEM | KEPT_ROW)


def _reduce_across(
    x: RaggedKind, name: str, options: Options, keepdims: bool, width: int | None, check: bool
) -> Any:
    """Axis 0 of one list level has an operator of its own, which needs no sort."""
    values, options = _operands(name, x.content, options)
    valid = item_mask(x.content)
    arguments = (x.offsets, longest_list(x.offsets) if width is None else width)
    result, found = ops.reduce_across.default(
        values, *arguments, name, valid, **options, check=False
    )
    if name in _CAN_FIND_NOTHING:
        if 0 in values.shape[1:]:
            flat = x.offsets.new_empty(1).expand(values.shape[0])
            found = ops.reduce_across.default(flat, *arguments, "count", valid, check=False)[0] > 0
        elif values.dim() > 1 and "skip_nan" not in options:
            found = found.flatten(1)[:, 0]
        result = MaskedKind._new(
            carry_marks(values, result) if name in _WITH_FOUND else result, found
        )
    result = _kept(as_one_list(result), KEPT_ROW) if keepdims else result
    needed = None if width is None else ops.max_length.default(x.offsets, check=False)
    return bounded(result, needed, width, check)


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
        result = MaskedKind._new(torch.where(local >= 0, picked, -1), result.valid)

    for merged in reversed(levels[1:] if axis == 0 and not keepdims else levels):
        result = RaggedKind._new(result, merged)
    if axis > 0:
        result = _kept(in_lists_of_one(result), KEPT_ITEM) if keepdims else result
        result = replace_at(x, axis, hide(result, groups.valid))
    elif keepdims:
        result = _kept(result, KEPT_ROW)
    return bounded(result, needed, width, check)


def _log_softmax(values: Tensor, offsets: Tensor, valid: Tensor | None, check: bool) -> Tensor:
    """Each list's peak goes first, since a large one would round the logarithm away."""
    if not values.is_floating_point():
        raise TypeError(f"log_softmax needs real floating-point numbers, but got {values.dtype}")

    def less(items: Tensor, per_list: Tensor) -> Tensor:
        return items - ops.broadcast.default(per_list, offsets, items.shape[0], valid, check=check)

    wide = values.to(torch.promote_types(values.dtype, torch.float32))
    shifted = less(wide, ops.max.default(wide.detach(), offsets, valid, check=check)[0])
    result = less(shifted, ops.logsumexp.default(shifted, offsets, valid, check=check))
    return result if torch.is_autocast_enabled(values.device.type) else result.to(values.dtype)


def along_last(x: Any, axis: int, name: str, **options: bool) -> Any:
    """The operator `name`, which gives each item a new value from those of its list."""
    if resolve_axis(x, axis) != x.depth:
        raise ValueError(f"{name} works along the last axis only, but axis is {axis}")
    x = narrowed(x)
    lists = lists_at(x, x.depth)
    values, valid = _values_for(name, lists.content), item_mask(lists.content)
    function = _log_softmax if name == "log_softmax" else getattr(ops, name).default
    result = function(values, lists.offsets, valid, **options, check=False)
    return with_leaf(x, with_valid(carry_marks(values, result), valid))


def broadcast(x: Any, per_list: AnyColumn) -> Any:
    values_of(per_list, "broadcast")
    x = narrowed(x)
    content = spread(x, per_list)
    if isinstance(x.content, RaggedKind):
        content = broadcast(x.content, content)
    return RaggedKind._new(content, x.offsets, x.valid)
