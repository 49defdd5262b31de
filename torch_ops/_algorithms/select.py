"""Selection by a column: a mask or an index, of rows or of items."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from .._columns.kind import AnyColumn, check_depth
from .._columns.masked import MaskedKind, masked_if
from .._columns.ragged import RaggedKind, visible_items
from .._columns.rows import (
    family_of,
    hide,
    item_mask,
    map_tensors,
    masked_by,
    narrowed,
    nesting,
    require_column,
    row_count,
    row_mask,
    take_rows,
    take_sized,
    valid_of,
    values_of,
    with_valid,
)
from .._columns.sizes import Bounded, bounded, require_same_size
from .._columns.tensors import align_left, both, per_cell, pick
from .._columns.untyped import UntypedKind
from .._library import ops
from .distributed_tables import require_whole
from .elementwise import pointwise
from .levels import as_lists, as_one_list, depth_of, in_lists_of_one, innermost, leaf_of, with_leaf
from .line_up import line_up, meet, meet_in_first
from .missing import keep_items
from .operands import astype

Selection = tuple[AnyColumn, Tensor | None]
"""With a capacity, a result and the room that it needs."""


_WIDE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)  # which torch cannot compare


def _signed(positions: Tensor) -> Tensor:
    """One that int64 cannot hold stays out of range, and does not count from the end."""
    signed = positions.long()
    return torch.where(signed < 0, 2**63 - 1, signed)


def as_index(index: AnyColumn) -> AnyColumn:
    leaf = leaf_of(index)
    is_open = isinstance(leaf, UntypedKind) and leaf.dtype != torch.bool
    if isinstance(leaf, (Tensor, MaskedKind)) and leaf.dtype in _WIDE_UNSIGNED:
        return pointwise(_signed, (index,))
    return astype(index, torch.int64) if is_open else narrowed(index)


def require_one_dimension(entries: Tensor) -> None:
    if entries.dim() != 1:
        raise IndexError(f"a row index must be 1-D, but is {entries.dim()}-D")


def _present_entries(index: AnyColumn) -> Tensor | None:
    """Which rows of the index's leaf are neither missing nor unused."""
    valid = valid_of(leaf_of(index))
    if not isinstance(index, RaggedKind):
        return valid
    if valid is None or valid.dim() == 1:
        return visible_items(innermost(index), valid)
    return both(valid, visible_items(innermost(index)))


def take(table: AnyColumn, index: AnyColumn, check: bool) -> AnyColumn:
    require_column("table", table)
    require_whole("take's table", table)
    index = as_index(index)
    leaf = leaf_of(index)
    codes = values_of(leaf, "take's index")
    present = _present_entries(index) if check else valid_of(leaf)
    if isinstance(table, Tensor):
        if present is not None:
            codes = torch.where(align_left(present, codes.dim()), codes, -1)
        options = {} if check else {"check": False}
        return with_leaf(index, MaskedKind._new(*ops.take.default(table, codes, **options)))
    check_depth(depth_of(index) + nesting(table))
    if codes.dim() != 1 and family_of(table) != "numbers":
        raise ValueError(
            f"an index into {type(table).__name__} must be 1-D, but is {codes.dim()}-D"
        )
    if check or present is not None:
        present = None if present is None else per_cell(present, codes).flatten()
        checked = ops.checked_index.default(codes.flatten(), table.rows, present, check=check)
        codes = checked if codes.dim() == 1 else checked.view(codes.shape)
    return with_leaf(index, take_rows(table, codes, missing=True))


def take_within(x: AnyColumn, positions: AnyColumn, axis: int, check: bool) -> AnyColumn:
    """`take` in each list along `axis`, at a list of positions or at one."""
    require_column("take's index", positions)
    if depth_of(positions) > axis:
        raise ValueError(
            f"take's index can have {axis} list levels here, but has {depth_of(positions)}"
        )
    outer = line_up([x, as_index(positions)], axis - 1, meeting=meet_in_first, trim=True)
    lists, chooser = as_lists(outer.contents[0]), outer.contents[1]
    require_same_size(row_count(chooser), lists.rows, "take's index must have an entry per list")
    if isinstance(chooser, RaggedKind):
        wanted = as_lists(hide(chooser, lists.valid))
    else:
        used = visible_items(outer.levels[-1], lists.valid) if outer.levels else lists.valid
        wanted = in_lists_of_one(masked_by(chooser, used))
    places = values_of(wanted.content, "take's index")
    present = both(item_mask(wanted.content), places >= 0)
    index = ops.locate_items.default(lists.offsets, places, wanted.offsets, present, check=check)
    items = take_rows(lists.content, index, missing=True)
    return outer.wrap(wanted._holding(items) if isinstance(chooser, RaggedKind) else items)


def cells_at(table: Tensor, keys: Sequence[AnyColumn]) -> AnyColumn:
    """`table[i, j]`, where the keys line up as the operands of `+` do."""
    if table.dim() < len(keys):
        raise IndexError(f"a {table.dim()}-D tensor cannot take {len(keys)} indices")
    lined = line_up([as_index(key) for key in keys], trim=True)
    present = visible_items(lined.levels[-1]) if lined.levels else None
    valid, cell = None, None
    for key in lined.contents:
        valid = both(valid, item_mask(key))
    for size, key in zip(table.shape, lined.contents, strict=False):
        positions = values_of(key, "an index")
        require_one_dimension(positions)
        row = ops.locate_rows.default(positions, size, both(present, valid))
        cell = row if cell is None else cell * size + row  # which stays negative for -1
    assert cell is not None
    return lined.wrap(masked_if(pick(table.flatten(0, len(keys) - 1), cell), valid))


def rows_at(table: Tensor, key: AnyColumn) -> AnyColumn:
    """`table[key]`, in the structure of the key."""
    require_column("an indexed tensor", table)
    require_whole("an indexed tensor", table)
    if not isinstance(key, RaggedKind):
        return chosen(table, key, None)[0]
    key = as_index(key)
    leaf = leaf_of(key)
    positions = values_of(leaf, "an index")
    if positions.dtype == torch.bool:
        raise IndexError("a Ragged mask needs lists, but got a tensor; see Ragged.broadcast")
    rows, _ = chosen(table, masked_if(positions, _present_entries(key)), None)
    return with_leaf(key, with_valid(rows, valid_of(leaf)))


def select_items(x: RaggedKind, chooser: RaggedKind, capacity: int | None) -> Selection:
    """`chooser` holds a mask or positions, for the lists at its own depth."""
    if chooser.depth > x.depth:
        raise IndexError("the index has more list levels than what it indexes")
    if chooser.depth == 1:
        return _select_in_lists(x, chooser, capacity)
    outer = line_up([x, chooser], chooser.depth - 1, meeting=meet_in_first, trim=True)
    content, needed = _select_in_lists(outer.contents[0], outer.contents[1], capacity)
    return outer.wrap(content), needed


def _select_in_lists(x: RaggedKind, chooser: RaggedKind, capacity: int | None) -> Selection:
    if values_of(chooser.content, "an index").dtype == torch.bool:
        return _filter_items(x, chooser, capacity)
    require_same_size(chooser.rows, x.rows, "a Ragged index must have one list per row", IndexError)
    chooser = as_lists(hide(chooser, x.valid))
    positions, present = values_of(chooser.content, "an index"), valid_of(chooser.content)
    index = ops.locate_items.default(x.offsets, positions, chooser.offsets, present)
    content, needed = take_sized(x.content, index, present is not None, False, capacity)
    return chooser._picked(content, chooser.offsets, chooser.valid), needed


def _filter_items(
    x: RaggedKind, mask: RaggedKind, capacity: int | None
) -> tuple[RaggedKind, Tensor | None]:
    if values_of(mask.content, "a mask").dim() != 1:
        raise IndexError("a mask must have one entry per item, with no trailing dimensions")
    x, (keep,) = meet(x, [mask])
    flags, present = values_of(keep, "a mask"), valid_of(keep)
    if present is None:
        return keep_items(x, x.content, flags, capacity)
    return keep_items(x, hide(x.content, present), flags | ~present, capacity)


def _select_rows(
    x: AnyColumn, chooser: AnyColumn, entries: Tensor, capacity: int | None
) -> Selection:
    if entries.dtype == torch.bool:
        rows, count = as_one_list(x), entries.shape[0]
        require_same_size(count, row_count(x), "a row mask must have one entry per row", IndexError)
        kept, needed = _filter_items(rows, rows._holding(chooser), capacity)
        return kept.content, needed
    present = row_mask(chooser)
    index = ops.locate_rows.default(entries, row_count(x), present)
    return take_sized(with_valid(x, row_mask(x)), index, present is not None, False, capacity)


def _in_shape_of(x: AnyColumn, index: AnyColumn, entries: Tensor) -> Selection:
    """Rows of numbers by an index of any shape, which takes the place of their first dimension."""
    valid = valid_of(index)
    flat = masked_if(
        entries.flatten(), None if valid is None else per_cell(valid, entries).flatten()
    )
    rows, _ = chosen(x, flat, None)
    return map_tensors(rows, lambda part: part.reshape((*entries.shape, *part.shape[1:]))), None


def chosen(x: AnyColumn, chooser: AnyColumn, capacity: int | None) -> Selection:
    x, chooser = narrowed(x), as_index(chooser)
    if isinstance(chooser, RaggedKind):
        if not isinstance(x, RaggedKind):
            raise IndexError(
                f"a Ragged index needs lists, but got {type(x).__name__}; to pick rows, use take"
            )
        return select_items(x, chooser, capacity)
    entries = values_of(chooser, "an index")
    if entries.dim() != 1 and entries.dtype != torch.bool and family_of(x) == "numbers":
        return _in_shape_of(x, chooser, entries)
    require_one_dimension(entries)
    return _select_rows(x, chooser, entries, capacity)


def select(
    x: AnyColumn, chooser: AnyColumn, capacity: int | None, check: bool
) -> Bounded[AnyColumn]:
    result, needed = chosen(x, chooser, capacity)
    if capacity is not None and needed is None:
        raise ValueError("this selection reads no size back, and takes no capacity")
    return bounded(result, needed, capacity, check)
