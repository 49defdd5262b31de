"""Reducers over a window that ends at each item, at a cost that does not grow with the window.

The lists are cut into blocks so that a window reaches back to the start of its own. It is then a
running value from there, joined with one from the end of the block in which it begins. Nothing is
subtracted, so neither NaN nor a rounding error outlives its windows.

A window of very few items joins shifts instead, which are fewer passes and fuse when compiled.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.ragged import RaggedKind
from .._columns.rows import (
    item_mask,
    masked_by,
    narrowed,
    require_column,
    row_count,
    values_of,
    with_valid,
)
from .._columns.sizes import is_surely_at_most
from .._columns.tensors import align_left, all_true, both, fill_where_not, pick, python_numbers
from .._library import ops
from .levels import as_lists, depth_of, last_lists, with_leaf
from .line_up import beside
from .neighbours import has_neighbour
from .regroup import as_size, even_blocks, split_lists
from .sort import single_numbers

_REDUCERS = ("sum", "mean", "min", "max", "count")
_MOST_SHIFTED = 5
_JOINS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "sum": torch.add,
    "min": torch.minimum,
    "max": torch.maximum,
}


class _Windows(NamedTuple):
    blocks: Tensor
    at_start: Callable[[Tensor], Tensor]
    """For each item, the entry of its window's first item."""
    spans_two: Tensor
    middle: Tensor | None = None
    """The last item of a whole block between those two, or -1."""

    def reduce(self, name: str, values: Tensor) -> Tensor:
        running, join = getattr(ops, "cum" + name).default, _JOINS[name]
        own = running(values, self.blocks, check=False)
        earlier = self.at_start(running(values, self.blocks, reverse=True, check=False))
        if self.middle is not None:
            earlier = fill_where_not(
                self.middle >= 0, join(earlier, pick(own, self.middle)), earlier
            )
        return fill_where_not(self.spans_two, join(own, earlier), own)


class _Shifts(NamedTuple):
    offsets: Tensor
    size: int

    def reduce(self, name: str, values: Tensor) -> Tensor:
        total = values.clone() if self.size == 1 else values
        for n in range(1, self.size):
            joined = _JOINS[name](total, ops.shift.default(values, self.offsets, n, check=False))
            if name != "sum":  # for which the 0 before a list's start does no harm
                is_inside = has_neighbour(self.offsets, values.shape[0], n)
                joined = fill_where_not(is_inside, joined, total)
            total = joined
        return total


def _by_count(lists: RaggedKind, size: int) -> _Windows | _Shifts:
    if is_surely_at_most(size, _MOST_SHIFTED):
        return _Shifts(lists.offsets, size)

    def at_start(per_item: Tensor) -> Tensor:
        return ops.shift.default(per_item, lists.offsets, size - 1, check=False)

    blocks, _ = even_blocks(lists, size)
    return _Windows(blocks, at_start, at_start(has_neighbour(blocks, row_count(lists.content), 1)))


def _by_time(lists: RaggedKind, size: float, by: AnyColumn) -> _Windows:
    times, valid, offsets = single_numbers(by, "rolling's by"), item_mask(by), lists.offsets
    if times.is_floating_point():
        times, lowest = times.double(), -math.inf
    else:
        times, lowest, size = times.long(), -(2**63), min(math.ceil(size), 2**63 - 1)
    if valid is not None:  # a missing time is the latest before it, which keeps the order
        filled = torch.where(valid, times, lowest)
        times = torch.where(valid, times, ops.cummax.default(filled, offsets, check=False))
    earliest = times - size if times.is_floating_point() else times.clamp_min(lowest + size) - size
    try:
        first = ops.searchsorted.default(
            earliest, offsets, times, offsets, right=True, check_order=True, check=False
        )
    except RuntimeError as error:
        if "must be sorted" not in str(error):
            raise
        raise ValueError(f"rolling's by must not fall within a list: {error}") from None
    first = first + ops.broadcast.default(lists.starts, offsets, times.shape[0], check=False)
    # Rounding could leave a window of floats just short of the start of a block of its own size.
    periods = times // (0.75 * size if times.is_floating_point() else size)
    changes = periods != ops.shift.default(periods, offsets, 1, check=False)
    blocks = as_lists(split_lists(lists, changes, None)[0].content)
    starts = ops.broadcast.default(blocks.starts, blocks.offsets, times.shape[0], check=False)
    middle = None
    if times.is_floating_point():
        middle = torch.where(first < pick(starts, starts - 1), starts - 1, -1)
    return _Windows(blocks.offsets, lambda per_item: pick(per_item, first), first < starts, middle)


def _identity(name: str, dtype: torch.dtype) -> float:
    if name not in ("min", "max"):
        return 0
    if dtype.is_floating_point:
        return math.inf if name == "min" else -math.inf
    return torch.iinfo(dtype).max if name == "min" else torch.iinfo(dtype).min


def _reduced(
    name: str, leaf: AnyColumn, valid: Tensor | None, windows: _Windows | _Shifts
) -> AnyColumn:
    def counts() -> Tensor:
        counted = all_true(row_count(leaf), leaf.device) if valid is None else valid
        return windows.reduce("sum", counted.long())

    if name == "count":
        return counts()
    values = values_of(leaf, f"a rolling {name}")
    if values.dtype == torch.uint64 and name != "mean":
        raise TypeError(f"a rolling {name} needs numbers that fit in int64, but got uint64")
    is_inexact = values.is_floating_point() or values.is_complex()
    whole = torch.float64 if name == "mean" else torch.int64
    wide = values.to(torch.promote_types(values.dtype, torch.float32) if is_inexact else whole)
    wide = wide if valid is None else fill_where_not(valid, wide, _identity(name, wide.dtype))
    if name in ("min", "max"):
        found = None if valid is None else counts() > 0
        return with_valid(windows.reduce(name, wide).to(values.dtype), found)
    result = windows.reduce("sum", wide)
    if name == "mean":  # NaN for no items, with no NaN in the gradient
        count = align_left(counts(), result.dim())
        result = torch.where(count > 0, result / count.clamp_min(1), torch.nan)
    return result.to(values.dtype) if is_inexact else result


def rolling(x: AnyColumn, name: str, size: float, by: AnyColumn | None) -> AnyColumn:
    if name not in _REDUCERS:
        raise ValueError(f"rolling's reducer must be one of {_REDUCERS}, but is {name!r}")
    if by is None:
        x = narrowed(x)
        lists = last_lists(x)
        windows = _by_count(lists, as_size(size, "rolling's size"))  # type: ignore[arg-type]
        return with_leaf(x, _reduced(name, lists.content, item_mask(lists.content), windows))
    require_column("rolling's by", by)
    if depth_of(by) != depth_of(x):
        raise ValueError(
            f"rolling's by must have a time for each item, in {depth_of(x)} list levels"
        )
    size = python_numbers("rolling's size", size)
    if not isinstance(size, (int, float, torch.SymInt, torch.SymFloat)):
        raise TypeError(f"rolling's size must be a number, but is {type(size).__name__}")
    if not 0 < size < math.inf:
        raise ValueError(f"rolling's size must be positive and finite, but is {size}")
    x, by = beside(x, by, "rolling's by")
    lists = last_lists(x)
    valid = both(item_mask(lists.content), item_mask(by))
    result = _reduced(name, lists.content, valid, _by_time(lists, size, by))
    return with_leaf(x, masked_by(result, item_mask(by)))
