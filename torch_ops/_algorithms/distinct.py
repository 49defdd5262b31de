"""Equal items within lists: first appearances, runs and membership."""

from __future__ import annotations

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.ragged import RaggedKind
from .._columns.rows import (
    dimensions,
    family_of,
    hide,
    narrowed,
    require_column,
    row_count,
    valid_of,
    values_of,
    with_valid,
)
from .._columns.sizes import require_same_size
from .._columns.strings import StringsKind
from .._columns.tensors import both, pick
from .._columns.untyped import is_untyped
from .._library import ops
from .levels import as_lists, depth_of, innermost, leaf_of, merged_levels, replace_at, with_leaf
from .line_up import line_up
from .lookup import find, matched
from .missing import keep_items
from .search import places_in
from .sort import single_numbers, unique_strings


def _common_floats(ours: Tensor, theirs: Tensor) -> torch.dtype | None:
    has_floats = ours.is_floating_point() or theirs.is_floating_point()
    return torch.promote_types(ours.dtype, theirs.dtype) if has_floats else None


def _keys(leaf: AnyColumn, operation: str) -> Tensor:
    """Numbers that are equal where the items are."""
    if isinstance(leaf, StringsKind):
        return unique_strings(leaf, leaf.rows)[2]
    return single_numbers(leaf, operation, "strings or ")


def unique(x: RaggedKind, return_counts: bool) -> AnyColumn | tuple[AnyColumn, AnyColumn]:
    x = narrowed(x)
    lists = innermost(x)
    keys, valid = _keys(lists.content, "unique"), valid_of(lists.content)
    size = keys.shape[0]
    # The sort is stable, so each run starts with a first appearance. Unused items go to slot 0.
    order = ops.sort_index.default(keys, lists.offsets, valid, check=False)
    starts = ops.run_starts.default(pick(keys, order), lists.offsets, check=False)
    is_first = starts.new_zeros(size + 1).scatter(0, order + 1, starts).narrow(0, 1, size)
    is_first = both(is_first, valid)
    kept, _ = keep_items(lists, with_valid(lists.content, None), is_first, size)
    result = replace_at(x, x.depth, kept)
    if not return_counts:
        return result
    smaller, not_greater = places_in(keys, lists.offsets, valid, (False, True))
    counts = torch.where(keys != keys, 1, not_greater - smaller)
    return result, with_leaf(result, keep_items(lists, counts, is_first, size)[0].content)


def run_lengths(x: RaggedKind) -> AnyColumn:
    x = narrowed(x)
    lists = innermost(x)
    keys = _keys(lists.content, "run_lengths")
    starts = ops.run_starts.default(keys, lists.offsets, valid_of(lists.content), check=False)
    size, end = keys.shape[0], lists.offsets.narrow(0, lists.rows, 1)
    begins, offsets, _ = ops.drop_none_index.capacity(lists.offsets, starts, size, check=False)
    # Lists lie end to end, so a run ends where the next begins, even in another list.
    edges = torch.cat((torch.where(begins >= 0, begins, end), end))
    counts = edges.narrow(0, 1, size) - edges.narrow(0, 0, size)
    return replace_at(x, x.depth, RaggedKind._new(counts, offsets, lists.valid))


def _as_integers(items: AnyColumn, values: AnyColumn) -> tuple[AnyColumn, AnyColumn]:
    """Keys that are equal where the numbers are."""
    ours, theirs = (single_numbers(x, "isin", "strings or ").detach() for x in (items, values))
    valid, floats = valid_of(values), _common_floats(ours, theirs)
    if floats is not None:
        # The items are the many, so they stay as they are: the values gain the other zero.
        bits = {2: torch.int16, 4: torch.int32, 8: torch.int64}[floats.itemsize]
        theirs = theirs.to(floats)
        valid = both(valid, ~theirs.isnan())
        valid = torch.cat((valid, valid & (theirs == 0)))
        ours, theirs = ours.to(floats).view(bits), theirs.view(bits)
        theirs = torch.cat((theirs, theirs ^ torch.iinfo(bits).min))
    return with_valid(ours, valid_of(items)), with_valid(theirs, valid)


def _places(items: AnyColumn, values: AnyColumn) -> Tensor:
    """For each item -1 if no value equals it, or a number that equal strings or integers share."""
    if is_untyped(items) or is_untyped(values):
        return torch.full((row_count(items),), -1, device=items.device)
    if family_of(items) != family_of(values):
        raise TypeError(f"isin cannot look for {family_of(items)} among {family_of(values)}")
    if family_of(items) != "strings":
        items, values = _as_integers(items, values)
    return find(*matched(items, values), None, -1, -1)


def _comparable(items: AnyColumn, values: AnyColumn) -> tuple[Tensor, Tensor, Tensor | None]:
    """Numbers of one dtype for both, equal where they are; and which of `values` count."""
    if all(family_of(x) == "numbers" and not is_untyped(x) for x in (items, values)):
        ours, theirs = (
            single_numbers(items, "isin", "strings or "),
            single_numbers(values, "isin", "strings or "),
        )
        dtype = ours.dtype if ours.dtype == theirs.dtype else _common_floats(ours, theirs)
        if dtype is not None:
            return ours.to(dtype), theirs.to(dtype), valid_of(values)
    places = _places(values, values)
    return _places(items, values), places, places >= 0


def isin(x: AnyColumn, values: AnyColumn) -> AnyColumn:
    require_column("isin's values", values)
    if values.device != x.device:
        raise ValueError(f"isin's values must be on {x.device}, but are on {values.device}")
    depth = depth_of(values)
    if depth > depth_of(x):
        raise ValueError(
            f"isin's values can have {depth_of(x)} list levels here, but have {depth}: flatten them"
        )
    if depth == 0:
        x = narrowed(x)
        leaf = leaf_of(x)
        if family_of(leaf) != "numbers" or dimensions(leaf) == 1:
            return with_leaf(x, with_valid(_places(leaf, values) >= 0, valid_of(leaf)))
        cells = values_of(leaf, "isin")
        found = (_places(cells.flatten(), values) >= 0).view(cells.shape)
        return with_leaf(x, with_valid(found, valid_of(leaf)))
    outer = line_up([x, values], depth - 1, trim=True)
    lists, allowed = [as_lists(column) for column in outer.contents]
    require_same_size(allowed.rows, lists.rows, "isin's values must have one list per list")
    lists = as_lists(hide(lists, allowed.valid))
    leaf, offsets = leaf_of(lists), merged_levels(lists).offsets
    items, members, valid = _comparable(leaf, allowed.content)
    found = ops.isin_lists.default(items, offsets, members, allowed.offsets, valid, check=False)
    return outer.wrap(with_leaf(lists, with_valid(found, valid_of(leaf))))
