"""The reducers of `Ragged`, along any axis, and the per-item operations that go with them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import _containers as c
from . import _rows
from ._library import ops

_WITH_FOUND = ("min", "max", "ptp")
_POSITIONS = ("argmin", "argmax")
_OPTIONS = {
    "min": ("skip_nan", "initial"),
    "max": ("skip_nan", "initial"),
    "var": ("skip_nan", "correction"),
    "std": ("skip_nan", "correction"),
    "count_nonzero": (),
    "any": (),
    "all": (),
}


def _reducer(name: str) -> Callable[..., Any]:
    """The method for the operator `name`."""
    allowed = _OPTIONS.get(name, ("skip_nan",))

    def method(
        x: Any,
        axis: int | None = None,
        *,
        keepdims: bool = False,
        width: int | None = None,
        check: bool = True,
        **options: Any,
    ) -> Any:
        for option in options:
            if option not in allowed:
                raise TypeError(f"{name}() got an unexpected keyword argument {option!r}")
        level = None if axis is None else _rows.resolve_axis(x, axis)
        is_masked = isinstance(x, c.Masked)
        if is_masked:
            x, level = _rows.as_one_list(_with_rows(x)), None
        if name == "sum" and level == 0 and x.depth == 1 and not options.get("skip_nan", False):
            return _sum_across(x, keepdims, width, check)
        if level is not None and level < x.depth:
            return _reduce_outer(x, level, name, options, keepdims, width, check)
        if width is not None:
            raise ValueError(f"width is for outer and middle axes, but axis is {axis}")
        if level is None:
            result = _reduce_all(x, name, options, keepdims)
            return result.content if keepdims and is_masked else result
        return _reduce_last(x, name, options, keepdims)

    method.__name__ = name
    method.__qualname__ = f"Reducers.{name}"
    method.__doc__ = (
        f"The {name} along `axis`, or of all items. Options: {', '.join(allowed) or 'none'}."
        "\n\n`width` fixes the length of merged lists on an outer or middle axis, in place of a "
        "read-back. Longer ones raise; with `check=False` the result is `(result, needed)`."
    )
    return method


def _with_rows(x: c.Masked) -> c.Masked:
    return x if x.values.dim() > 0 else _rows.map_tensors(x, lambda part: part.unsqueeze(0))


def scalar_like(name: str, value: Any, like: Tensor) -> Tensor:
    """`value` as a tensor of the dtype and device of `like`, which must be able to hold it."""
    dtype = like.dtype
    if isinstance(value, Tensor):
        if value.dtype == dtype or (dtype.is_floating_point and not value.is_complex()):
            return value.to(like.device, dtype)
        if value.dim() > 0:  # narrowing could wrap, and looking would read back
            raise ValueError(f"{name} must fit in {dtype}, but is {value.dtype}")
    if isinstance(value, (Tensor, np.generic)):
        value = value.item()
    if isinstance(value, (str, bytes, list, tuple)) or value is None:
        raise TypeError(f"{name} must be a number or a tensor, but is {value!r}")
    if dtype.is_complex:
        fits = True
    elif isinstance(value, complex):
        fits = False
    elif dtype.is_floating_point:
        fits = not torch.finfo(dtype).max < abs(value) < math.inf
    else:
        low, high = (
            (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
        )
        fits = low <= value <= high and value == int(value)
    if not fits:
        raise ValueError(f"{name} must fit in {dtype}, but is {value}")
    return torch.full((), value, dtype=dtype, device=like.device)


def _reduce_lists(leaf: c.Column, offsets: Tensor, name: str, options: dict[str, Any]) -> Any:
    """One result per list: a tensor, or `Masked` for the reducers that can find nothing."""
    if name == "count" and isinstance(leaf, c.Strings):
        leaf = _rows.with_valid(leaf.starts, leaf.valid)
    values = _rows.values_of(leaf, name)
    if options.get("initial") is not None:
        options = {**options, "initial": scalar_like("initial", options["initial"], values)}
    result = getattr(ops, name).default(
        values, offsets, _rows.item_mask(leaf), **options, check=False
    )
    if name in _WITH_FOUND:
        result, found = result
    elif name in _POSITIONS:
        found = result >= 0
    else:
        return result
    if values.dim() > 1 and not options.get("skip_nan", False):
        # Only NaN can differ between an item's columns.
        found = found.flatten(1)[:, 0] if 0 not in values.shape[1:] else _has_items(leaf, offsets)
    return c.Masked(result, found)


def _has_items(leaf: c.Column, offsets: Tensor) -> Tensor:
    return ops.any.default(
        _rows.used_items(offsets, _rows.rows(leaf), _rows.valid_of(leaf)), offsets, check=False
    )


def _in_lists_of_one(column: c.Column) -> c.Ragged:
    return c.Ragged(column, torch.arange(_rows.rows(column) + 1, device=column.device))


def _reduce_last(x: c.Ragged, name: str, options: dict[str, Any], keepdims: bool) -> Any:
    if isinstance(x.content, c.Ragged):
        return c.Ragged(_reduce_last(x.content, name, options, keepdims), x.offsets, x.valid)
    result = _reduce_lists(x.content, x.offsets, name, options)
    return _rows.hide(_in_lists_of_one(result) if keepdims else result, x.valid)


def _reduce_all(x: c.Ragged, name: str, options: dict[str, Any], keepdims: bool) -> Any:
    ends = _rows.span(x.offsets)
    content = x.content
    while isinstance(content, c.Ragged):
        ends = ops.flatten_offsets.default(ends, content.offsets, check=False)
        content = content.content
    result = _reduce_lists(content, ends, name, options)
    if not keepdims:
        return _rows.map_tensors(result, lambda part: part[0])
    for _ in range(x.depth):
        result = _in_lists_of_one(result)
    return result


def _sum_across(x: c.Ragged, keepdims: bool, width: int | None, check: bool) -> Any:
    """The commonest outer reduction has an operator of its own, which mostly needs no sort."""
    values = _rows.values_of(x.content, "sum")
    lengths = x.stops - x.starts
    longest = ops.max.default(lengths, None, initial=lengths.new_zeros(()), check=False)[0].long()
    size = _rows.size_from(longest) if width is None else width
    result = ops.sum_across.default(
        values, x.offsets, size, _rows.item_mask(x.content), check=False
    )
    return _rows.bounded(_rows.as_one_list(result) if keepdims else result, longest, width, check)


def _reduce_outer(
    x: c.Ragged,
    axis: int,
    name: str,
    options: dict[str, Any],
    keepdims: bool,
    width: int | None,
    check: bool,
) -> Any:
    """Follows each item down to its slot in the result, then reduces the items of each slot."""
    groups = _rows.as_one_list(x) if axis == 0 else _rows.lists_at(x, axis)
    content: Any = groups.content
    slot_count = groups.rows
    slots = ops.broadcast.default(
        _rows.arange(slot_count, x.offsets) + 1, groups.offsets, content.rows, check=False
    )
    slots = slots - 1
    row_numbers = None
    if name in _POSITIONS:
        row_numbers = ops.local_index.default(groups.offsets, content.rows, check=False)

    levels, needed = [], None
    while isinstance(content, c.Ragged):
        size = _rows.rows(content.content)
        slots, merged, longest = ops.align_lists.default(
            content.offsets, slots, slot_count, size, width, check=False
        )
        slot_count = _rows.size_from(merged[-1]) if width is None else slot_count * width
        needed = longest if needed is None else torch.maximum(needed, longest)
        if row_numbers is not None:
            row_numbers = ops.broadcast.default(row_numbers, content.offsets, size, check=False)
        levels.append(merged)
        content = content.content

    order, offsets = ops.group_index.default(slots, slot_count)
    result = _reduce_lists(_rows.gather(content, order), offsets, name, options)
    if row_numbers is not None:
        local = result.values
        at = torch.where(
            local >= 0, _rows.align_left(offsets.narrow(0, 0, slot_count), local.dim()) + local, -1
        )
        picked = _rows.gather(row_numbers, _rows.gather(order, at))
        result = c.Masked(torch.where(local >= 0, picked, -1), result.valid)

    for merged in reversed(levels[1:] if axis == 0 and not keepdims else levels):
        result = c.Ragged(result, merged)
    if axis > 0:
        result = _in_lists_of_one(result) if keepdims else result
        result = _rows.replace_at(x, axis, _rows.hide(result, groups.valid))
    return _rows.bounded(result, needed, width, check)


def _along_last(x: c.Ragged, axis: int, name: str, **options: bool) -> c.Ragged:
    if _rows.resolve_axis(x, axis) != x.depth:
        raise ValueError(f"{name} works along the last axis only, but axis is {axis}")
    lists = _rows.lists_at(x, x.depth)
    values, valid = _rows.values_of(lists.content, name), _rows.item_mask(lists.content)
    result = getattr(ops, name).default(values, lists.offsets, valid, **options, check=False)
    return _rows.with_leaf(x, _rows.with_valid(result, valid))


def softmax(x: c.Ragged, axis: int = -1) -> c.Ragged:
    """The softmax within each innermost list. Missing items take no part and stay missing."""
    return _along_last(x, axis, "softmax")


def cumsum(x: c.Ragged, axis: int = -1, *, reverse: bool = False) -> c.Ragged:
    """Running sums within each innermost list. Missing items add nothing and stay missing."""
    return _along_last(x, axis, "cumsum", reverse=reverse)


def broadcast(x: c.Ragged, per_list: Tensor | c.Masked) -> c.Ragged:
    """Lists like those of `x`, in which every item is the entry of `per_list` for its row."""
    _rows.values_of(per_list, "broadcast")
    size = _rows.rows(x.content)
    spread = _rows.map_tensors(
        per_list, lambda part: ops.broadcast.default(part, x.offsets, size, check=False)
    )
    content = broadcast(x.content, spread) if isinstance(x.content, c.Ragged) else spread
    return c.Ragged(content, x.offsets, x.valid)


class Reducers:
    """A `Masked` reduces over its rows, as one list."""

    sum = _reducer("sum")
    prod = _reducer("prod")
    mean = _reducer("mean")
    var = _reducer("var")
    std = _reducer("std")
    logsumexp = _reducer("logsumexp")
    min = _reducer("min")
    max = _reducer("max")
    ptp = _reducer("ptp")
    argmin = _reducer("argmin")
    argmax = _reducer("argmax")
    count = _reducer("count")
    count_nonzero = _reducer("count_nonzero")
    any = _reducer("any")
    all = _reducer("all")
