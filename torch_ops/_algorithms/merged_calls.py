"""torch's functions on lists that a view has merged into rows.

A result with as many rows as there are items keeps the lists. Otherwise a later `view(rows, -1)`
would cut it into equal parts, and so move items from one list into the next.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .._columns.kind import AnyColumn, Kind
from .._columns.merged import MergedLists
from .._columns.ragged import RaggedKind, visible_content
from .._columns.rows import dimensions, map_tensors, values_of
from .._columns.sizes import surely_equal
from .._columns.tensors import span
from . import torch_protocol
from .dense_dims import shape_of
from .levels import as_lists, column_at, leaf_of, merged_levels, replace_at

# With the names that `operator` has for some.
_BY_ITEM = torch_protocol.BY_ITEM.union("truediv floordiv mod and_ or_ xor invert".split())  # noqa: SIM905
_SIZED_BY_DATA = (
    "masked_select",
    "nonzero",
    "argwhere",
    "unique",
    "unique_consecutive",
    "bincount",
)
_ROWS_OF_FIRST = ("to", "type_as", "matmul", "mm")


def rank_of(x: MergedLists) -> int:
    return dimensions(leaf_of(x.lists))


def flat(x: Any) -> Any:
    """Any merged lists in an argument as the column of their items. That reads a size back."""
    if isinstance(x, (list, tuple)):
        return type(x)([flat(part) for part in x])
    return visible_content(merged_levels(x.lists)) if isinstance(x, MergedLists) else x


def works_on_lists(name: str, lead: MergedLists, operands: Sequence[Any]) -> bool:
    """Whether the lists can stand in for their items, which spares the read-back."""
    lists, rank = lead.lists, rank_of(lead)
    for place, x in enumerate(operands):
        if isinstance(x, MergedLists):
            # Only lists of one layout are known to pair their items as their flat forms do.
            is_like = x.lists is lists or (lists.depth == 1 and x.lists.offsets is lists.offsets)
            if not is_like or rank_of(x) != rank:
                return False
        elif isinstance(x, (Tensor, Kind)):
            is_weight = name in torch_protocol.WITH_WEIGHTS and place > 0
            if not (isinstance(x, Tensor) and (is_weight or x.dim() < rank)):
                return False
    return name in _BY_ITEM


def _holds_flags(x: MergedLists) -> bool:
    return values_of(leaf_of(x.lists), "an index").dtype == torch.bool


def _takes_all_rows(key: Any, rank: int) -> bool:
    first, *others = key if isinstance(key, tuple) else (key,)
    if first is ...:
        return sum([part is not None for part in others]) < rank
    return isinstance(first, slice) and first == slice(None)


def _names_the_rows(argument: object, rank: int) -> bool:
    dims = argument if isinstance(argument, (list, tuple)) else [argument]
    return any([type(dim) is int and dim in (0, -rank) for dim in dims])  # noqa: C419


def may_keep_rows(
    name: str, lead: MergedLists, items: int, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> bool:
    """False where the result could have a row for each of the `items` only by coincidence."""
    rank = rank_of(lead)
    if name in ("getitem", "__getitem__"):
        if isinstance(args[0], MergedLists):
            return _takes_all_rows(args[1], rank)
        first = args[1][0] if isinstance(args[1], tuple) else args[1]  # the key of a table
        return isinstance(first, MergedLists) and not _holds_flags(first)
    if name in _SIZED_BY_DATA or (name == "where" and len(args) + len(kwargs) == 1):
        return False
    if name in _ROWS_OF_FIRST:
        return len(args) > 0 and isinstance(args[0], MergedLists)
    widths = [size for size in shape_of(lead.lists)[1:] if size is not None]
    could_be_a_width = any([surely_equal(width, items) for width in widths])  # noqa: C419
    options = [*args[1:], *kwargs.values()]
    return not (could_be_a_width and any([_names_the_rows(x, rank) for x in options]))  # noqa: C419


def in_lists_of(lead: MergedLists, items: AnyColumn) -> RaggedKind:
    """A column with a row for each row of `flat(lead)`, in the lists of `lead`."""
    lists = lead.lists
    inner = as_lists(column_at(lists, lists.depth - 1))
    start, stop = span(merged_levels(lists).offsets).unbind()
    offsets = inner.offsets.clamp(start, stop) - start
    result = replace_at(lists, lists.depth, RaggedKind._new(items, offsets, inner.valid))
    return as_lists(map_tensors(result, lambda part: part.to(items.device)))
