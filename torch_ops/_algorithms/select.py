"""Indexing: by fields, row numbers, slices, masks, and ragged indices and masks."""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch import Tensor

from .._columns.kind import AnyColumn, Kind, check_depth
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind, copy_ranges
from .._columns.rows import (
    entry_at,
    every_nth_row,
    hide,
    is_untyped,
    masked_by,
    narrowed,
    nesting,
    require_column,
    row_count,
    row_mask,
    slice_rows,
    take_rows,
    take_sized,
    valid_of,
    values_of,
    with_valid,
)
from .._columns.sizes import bounded, require_same_size
from .._columns.tensors import align_left, arange, both, used_items
from .._library import ops
from .elementwise import astype
from .fields import select_field, select_fields
from .levels import as_one_list, depth_of, leaf_of, lengths, lists_at, replace_at, with_leaf
from .line_up import line_up, trim_operands
from .missing import keep_items


def _as_index(index: Any) -> Any:
    leaf = leaf_of(index)
    is_open = is_untyped(leaf) and leaf.dtype != torch.bool
    return astype(index, torch.int64) if is_open else narrowed(index)


def _present_entries(index: Any) -> Tensor | None:
    """Which rows of the index's leaf are neither missing nor unused."""
    leaf = leaf_of(index)
    if not isinstance(index, RaggedKind):
        return valid_of(leaf)
    return used_items(lists_at(index, index.depth).offsets, row_count(leaf), valid_of(leaf))


def take(table: AnyColumn, index: Any, check: bool) -> Any:
    require_column("table", table)
    index = _as_index(index)
    if not isinstance(table, Tensor):
        check_depth(depth_of(index) + nesting(table))
    leaf = leaf_of(index)
    codes = values_of(leaf, "take's index")
    present = _present_entries(index) if check else valid_of(leaf)
    if present is not None:
        codes = torch.where(align_left(present, codes.dim()), codes, -1)
    if isinstance(table, Tensor):
        taken = (
            ops.take.default(table, codes) if check else ops.take.default(table, codes, check=False)
        )
        return with_leaf(index, MaskedKind._new(*taken))
    if codes.dim() != 1 and not isinstance(table, MaskedKind):
        raise ValueError(
            f"an index into {type(table).__name__} must be 1-D, but is {codes.dim()}-D"
        )
    if check:
        # A row-less view serves the check; masking by its result keeps it in a traced graph.
        stand_in = codes.new_empty((table.rows, 0))
        codes = torch.where(ops.take.default(stand_in, codes)[1], codes, -1)
    return with_leaf(index, take_rows(table, codes, missing=True))


def index_tensor(table: Tensor, key: Any) -> Any:
    """`table[key]`, where the key is a container or a tuple that starts with one."""
    if isinstance(key, tuple):
        if not isinstance(key[0], Kind) or not all(isinstance(k, (int, slice)) for k in key[1:]):
            raise IndexError(
                "a container must come first in a tensor's index, before only integers and slices"
            )
        table, key = table[(slice(None), *key[1:])], key[0]
    require_column("an indexed tensor", table)
    if not isinstance(key, RaggedKind):
        return select(table, key, None, True)
    key = _as_index(key)
    leaf = leaf_of(key)
    positions = values_of(leaf, "an index")
    if positions.dtype == torch.bool:
        raise IndexError("a Ragged mask needs lists, but got a tensor; see Ragged.broadcast")
    rows = select(table, with_valid(positions, _present_entries(key)), None, True)
    return with_leaf(key, with_valid(rows, valid_of(leaf)))


def _select_items(x: Any, chooser: Any, capacity: int | None) -> tuple[Any, Tensor | None]:
    """`chooser` holds a mask or positions, for the lists at its own depth."""
    if isinstance(chooser.content, RaggedKind):
        if not isinstance(x.content, RaggedKind):
            raise IndexError("the index has more list levels than what it indexes")
        x, contents = line_up(x, [x, chooser])
        content, inner = trim_operands(contents, x.offsets, always=True)
        content, needed = _select_items(content, inner, capacity)
        return RaggedKind._new(content, x.offsets, x.valid), needed
    if values_of(chooser.content, "an index").dtype == torch.bool:
        return _filter_items(x, chooser, capacity)

    require_same_size(chooser.rows, x.rows, "a Ragged index must have one list per row", IndexError)
    chooser = hide(chooser, x.valid)
    positions, present = values_of(chooser.content, "an index"), valid_of(chooser.content)
    index = ops.locate_items.default(x.offsets, positions, chooser.offsets, present)
    content, needed = take_sized(x.content, index, present is not None, False, capacity)
    return RaggedKind._new(content, chooser.offsets, chooser.valid), needed


def _filter_items(x: Any, mask: Any, capacity: int | None) -> tuple[Any, Tensor | None]:
    if values_of(mask.content, "a mask").dim() != 1:
        raise IndexError("a mask must have one entry per item, with no trailing dimensions")
    x, (keep,) = line_up(x, [mask])
    if isinstance(keep, MaskedKind):
        return keep_items(x, hide(x.content, keep.valid), keep.values | ~keep.valid, capacity)
    return keep_items(x, x.content, keep, capacity)


def _select_rows(x: Any, chooser: Any, entries: Tensor, capacity: int | None) -> tuple[Any, Any]:
    rows, count = as_one_list(x), entries.shape[0]
    if entries.dtype == torch.bool:
        require_same_size(count, row_count(x), "a row mask must have one entry per row", IndexError)
        kept, needed = _filter_items(rows, RaggedKind._new(chooser, rows.offsets), capacity)
        return kept.content, needed
    present = row_mask(chooser)
    index = ops.locate_items.default(rows.offsets, entries, as_one_list(entries).offsets, present)
    return take_sized(rows.content, index, present is not None, False, capacity)


def select(x: Any, chooser: Any, capacity: int | None, check: bool) -> Any:
    x, chooser = narrowed(x), _as_index(chooser)
    if isinstance(chooser, RaggedKind):
        if not isinstance(x, RaggedKind):
            raise IndexError(
                f"a Ragged index needs lists, but got {type(x).__name__}; to pick rows, use take"
            )
        result, needed = _select_items(x, chooser, capacity)
    else:
        entries = values_of(chooser, "an index")
        if entries.dim() != 1:
            raise IndexError(f"a row index must be 1-D, but is {entries.dim()}-D")
        result, needed = _select_rows(x, chooser, entries, capacity)
    if capacity is not None and needed is None:
        raise ValueError("this selection reads no size back, and takes no capacity")
    return bounded(result, needed, capacity, check)


def _slice_end(end: int | None, default: int, rows: int) -> int:
    # The builtins trace with static and with symbolic sizes, which torch.sym_min does not.
    if end is None:
        return default
    return max(rows + end, 0) if end < 0 else min(end, rows)


def _slice(x: Kind, rows: slice) -> Any:
    step = 1 if rows.step is None else rows.step
    if step <= 0:
        picked = range(x.rows)[rows]
        index = picked.start + picked.step * torch.arange(len(picked), device=x.device)
        return take_rows(narrowed(x), index, distinct=True)
    if rows.start is not None or rows.stop is not None:
        start = _slice_end(rows.start, 0, x.rows)
        x = slice_rows(x, start, max(start, _slice_end(rows.stop, x.rows, x.rows)))
    return x if step == 1 else every_nth_row(narrowed(x), step)


def _row(x: Kind, row: int) -> Any:
    if not -x.rows <= row < x.rows:
        raise IndexError(f"row {row} is out of range for {x.rows} rows")
    return entry_at(x, row % x.rows)


def _item_of_each(x: RaggedKind, position: int, used: Tensor | None) -> Any:
    positions = torch.full((x.rows,), position, device=x.device)
    one_each = arange(x.rows + 1, positions)
    index = ops.locate_items.default(x.offsets, positions, one_each, both(x.valid, used))
    return masked_by(take_rows(x.content, index), x.valid)


def _most_items(key: Any) -> int | None:
    """How many items of a list a key can pick. Ends that count from the same side bound that."""
    if not isinstance(key, slice):
        return 1
    start = 0 if key.start is None else key.start
    if key.stop is None:
        return -start if start < 0 else None
    if (start < 0 and key.stop < 0) or (start >= 0 and key.stop >= 0):
        return max(key.stop - start, 0)
    return None


def _slice_of_each(x: RaggedKind, key: slice) -> RaggedKind:
    if key.step not in (None, 1):
        raise IndexError(f"a slice within lists must have step 1, but has {key.step}")
    start, stop, room = 0 if key.start is None else key.start, key.stop, row_count(x.content)
    most = _most_items(key)
    room = room if most is None else min(room, x.rows * most)
    if not torch.compiler.is_compiling():
        ends = {"start": _as_int64(start), "stop": None if stop is None else _as_int64(stop)}
        content, offsets, _ = copy_ranges(x.content, x.starts, x.stops, True, int(room), **ends)
        return RaggedKind._new(content, offsets, x.valid)

    # The operator takes plain integers, which would fix ends that are symbolic.
    def end(at: int) -> Tensor:
        return x.starts + ((counts + at).clamp_min(0) if at < 0 else counts.clamp_max(at))

    counts = lengths(x)
    stops = x.stops if stop is None else end(stop)
    return RaggedKind._new(*copy_ranges(x.content, end(start), stops, True, room)[:2], x.valid)


def _as_int64(end: int) -> int:
    return max(min(operator.index(end), 2**63 - 1), -(2**63))


def _within_lists(x: RaggedKind, axis: int, key: Any) -> Any:
    x = x if nesting(x) == 1 and _most_items(key) is not None else narrowed(x)
    if axis > x.depth:
        raise IndexError(f"the index names axis {axis}, but the last is {x.depth}")
    lists = lists_at(x, axis)
    if isinstance(key, slice):
        return replace_at(x, axis, _slice_of_each(lists, key))
    used = used_items(lists_at(x, axis - 1).offsets, lists.rows) if axis > 1 else None
    return replace_at(x, axis, _item_of_each(lists, operator.index(key), used))


def _names_fields(key: Any) -> bool:
    return isinstance(key, str) or (
        isinstance(key, list) and len(key) > 0 and all(isinstance(name, str) for name in key)
    )


def _by_tuple(x: Any, keys: tuple[Any, ...]) -> Any:
    # Fields commute with rows, and choosing them first leaves less to move.
    for key in keys:
        x = getitem(x, key) if _names_fields(key) else x
    others = [key for key in keys if not _names_fields(key)]
    if len(others) < len(keys) and len(others) < 2:
        return x[others[0]] if others else x
    if not isinstance(x, RaggedKind) or len(others) != 2:
        raise IndexError("a tuple index must be `[rows, items]`, on a Ragged")
    rows, items = others
    picked = getitem(x, rows)
    if isinstance(rows, int) or getattr(rows, "ndim", None) == 0:
        return None if picked is None else picked[items]
    # A Ragged index stands for as many axes as it has.
    return _within_lists(picked, depth_of(rows) + 1, items)


def getitem(x: Any, key: Any) -> Any:
    """`x[key]`, for a key in which lists of numbers have become columns."""
    if isinstance(key, Kind) or (isinstance(key, Tensor) and key.dim() > 0):
        return select(x, key, None, True)
    if isinstance(key, slice):
        return _slice(x, key)
    if _names_fields(key):
        return select_field(x, key) if isinstance(key, str) else select_fields(x, key)
    if isinstance(key, tuple):
        return _by_tuple(x, key)
    if isinstance(key, bool):  # what Dynamo can make of `x == number`, without calling __eq__
        raise TypeError("a bool is not an index; under torch.compile, compare with x.eq(number)")
    if not isinstance(key, int) and not hasattr(key, "__index__"):
        raise TypeError(f"{type(x).__name__} cannot be indexed with {type(key).__name__}")
    return _row(x, operator.index(key))
