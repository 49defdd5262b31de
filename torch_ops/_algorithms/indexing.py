"""`x[key]`: by fields, row numbers, slices, columns, and tuples of these."""

from __future__ import annotations

import operator

import numpy as np
import torch
from torch import Tensor

from .._columns.kind import AnyColumn, Entry, Kind, check_depth
from .._columns.ragged import RaggedKind
from .._columns.record import RecordKind
from .._columns.regular import ROWS, with_fixed
from .._columns.rows import (
    dimensions,
    entry_at,
    every_nth_row,
    family_of,
    has_rows,
    is_column,
    map_tensors,
    narrowed,
    nesting,
    row_count,
    slice_rows,
    take_rows,
    valid_of,
    values_of,
    with_valid,
)
from .._columns.tensors import all_true, both
from .._library import ops
from .dims import refuse_half_of_pair
from .fields import select_field, select_fields
from .inner_axes import (
    SLICES,
    Bounds,
    Key,
    has_bounds_per_list,
    index_dense,
    is_whole,
    item_of_each,
    most_items,
    repeated_for_each,
    slice_of_each,
    step_of,
)
from .levels import as_lists, as_one_list, depth_of, kept_level, resolve_axis, trimmed
from .line_up import content_or_missing
from .select import as_index, cells_at, chosen, require_one_dimension, rows_at, select_items


def index_tensor(table: Tensor, key: Key) -> AnyColumn:
    """`table[key]`, where the key is a container or a tuple that starts with columns."""
    if not isinstance(key, tuple):
        return rows_at(table, key)
    columns = [part for part in key if has_rows(part)]
    rest = key[len(columns) :]
    if not all(isinstance(part, (int, slice)) for part in rest):
        raise IndexError(
            "containers must come first in a tensor's index, before only integers and slices"
        )
    table = table[(*_whole_slices(len(columns)), *rest)]
    return rows_at(table, columns[0]) if len(columns) == 1 else cells_at(table, columns)


def _slice_end(end: int | None, default: int, rows: int, lowest: int = 0) -> int:
    # The builtins trace with static and with symbolic sizes, which torch.sym_min does not.
    if end is None:
        return default
    return max(rows + end, lowest) if end < 0 else min(end, rows + lowest)


def _slice(x: AnyColumn, key: slice) -> AnyColumn:
    if has_rows(key.start) or has_rows(key.stop):
        raise IndexError("a slice of rows takes integers; for a bound per list, write x[:, :n]")
    step, rows = step_of(key), row_count(x)
    if step < 0:
        start, stop = _slice_end(key.start, rows - 1, rows, -1), _slice_end(key.stop, -1, rows, -1)
        picked = torch.arange(max(start - stop - step - 1, 0) // -step, device=x.device)
        return take_rows(narrowed(x), start + step * picked, distinct=True)
    if key.start is not None or key.stop is not None:
        start = _slice_end(key.start, 0, rows)
        # In this form a trace can tell that the count is not negative, and needs no guard for it.
        x = slice_rows(x, start, start + max(_slice_end(key.stop, rows, rows) - start, 0))
    return x if step == 1 else every_nth_row(narrowed(x), step)


def _row(x: AnyColumn, row: int) -> Entry:
    if isinstance(x, Kind) and -2 <= row < 2:
        refuse_half_of_pair(x)
    rows = row_count(x)
    if not -rows <= row < rows:
        raise IndexError(f"row {row} is out of range for {rows} rows")
    return entry_at(x, row % rows)


def _is_position(key: Key) -> bool:
    return key is not None and key is not ... and not isinstance(key, SLICES) and not has_rows(key)


def _with_bounds_of(lists: RaggedKind, key: Key) -> Key:
    """A key for a deeper axis, whose bounds then have a row for each item of `lists`."""
    if not has_bounds_per_list(key):
        return key
    start, stop = [
        content_or_missing(lists, end) if is_column(end) else end for end in (key.start, key.stop)
    ]
    return Bounds(start, stop, key.step)


def _below_rows(x: AnyColumn, keys: tuple[Key, ...], used: Tensor | None) -> AnyColumn:
    """The keys, for the axes from 1 on. Lists in rows that are not `used` may be too short."""
    if all(is_whole(key) for key in keys):
        return x
    key, rest = keys[0], keys[1:]
    if family_of(x) == "numbers":
        return index_dense(x, keys)
    if key is None:
        return kept_level(_below_rows(x, rest, used))
    live = both(used, valid_of(x))
    if isinstance(x, RecordKind):
        return x._map_columns(lambda column: _below_rows(column, keys, live), x.valid)
    x = as_lists(x)
    if _is_position(key):
        return _below_rows(item_of_each(x, key, used), rest, used)
    if isinstance(key, SLICES):
        lists = slice_of_each(x, key)
    else:
        chooser = repeated_for_each(x, as_index(key), live)
        lists = as_lists(with_valid(select_items(x, chooser, None)[0], x.valid))
    if len(rest) == 0:
        return lists
    content, used_below = lists.content, None
    if any(key is not None and not isinstance(key, SLICES) for key in rest):
        per_list = all_true(lists.rows, x.device) if used is None else used
        used_below = ops.broadcast.default(per_list, lists.offsets, row_count(content), check=False)
    if any(has_bounds_per_list(key) for key in rest) and isinstance(content, RaggedKind):
        content = trimmed(content, lists.offsets)
    content = _below_rows(content, tuple([_with_bounds_of(lists, key) for key in rest]), used_below)
    return lists._holding(content)


def _whole_slices(count: int) -> list[slice]:
    return [slice(None) for _ in range(count)]  # Dynamo cannot multiply a list by a symbolic axis


def _spelled_out(x: AnyColumn, keys: list[Key]) -> list[Key]:
    """Checks the keys of a tuple, and puts whole slices in place of `...`."""
    named, gaps, arrays, is_first = 0, [], 0, True
    for place, key in enumerate(keys):
        if key is ...:
            gaps.append(place)
        elif key is not None:
            named += 1 + depth_of(key)  # a Ragged index stands for as many axes as it has
        if _is_position(key):
            _require_position(x, key)
            continue
        if isinstance(key, RaggedKind) and not is_first:
            raise IndexError("only integers can come before a Ragged index")
        if has_rows(key) and not isinstance(key, RaggedKind):
            require_one_dimension(values_of(key, "an index"))
            arrays += 1
        is_first = False
    if arrays > 1:
        raise IndexError(
            f"an index can have one tensor or list, but has {arrays}; for a position per list, "
            "use a Ragged index"
        )
    if len(gaps) > 1:
        raise IndexError(f"an index can have one `...`, but has {len(gaps)}")
    added = len([key for key in keys if key is None])
    if added > 0 and family_of(x) != "numbers":
        check_depth(nesting(x) + added)
    axes = dimensions(x)
    if named > axes:
        raise IndexError(f"the index names axis {named - 1}, but the last is {axes - 1}")
    if len(gaps) == 0:
        return keys
    return [*keys[: gaps[0]], *_whole_slices(axes - named), *keys[gaps[0] + 1 :]]


def _by_axes(x: Entry, keys: tuple[Key, ...]) -> Entry:
    """`x` is a column, or what an integer took out of one."""
    if x is None or len(keys) == 0:
        return x
    if isinstance(x, dict):
        return {name: _by_axes(field, keys) for name, field in x.items()}
    if isinstance(x, (str, bytes)):
        raise IndexError(f"None adds an axis to a column, but the other keys leave {x!r}")
    key, rest = keys[0], keys[1:]
    if key is None:
        return _by_axes(_in_one_row(x), (slice(None), *rest))
    if _is_position(key):
        return _by_axes(getitem(x, key), rest)
    rows = x if is_whole(key) else _rows(x, key)
    if len(rest) == 0:
        return rows
    # A few items of each list of one level cost the same whatever buffer is behind them.
    is_cheap = nesting(rows) == 1 and depth_of(key) == 0 and most_items(rest[0]) is not None
    return _below_rows(
        rows if is_cheap else narrowed(rows), (*_whole_slices(depth_of(key)), *rest), None
    )


def slice_lists(x: RaggedKind, key: Bounds, axis: int) -> Entry:
    return _by_axes(x, (*_whole_slices(resolve_axis(x, axis, 1)), key))


def _in_one_row(x: AnyColumn) -> AnyColumn:
    if family_of(x) == "numbers":
        return map_tensors(x, lambda part: part.unsqueeze(0))
    return with_fixed(as_one_list(x), ROWS)


def _require_position(x: AnyColumn, key: Key) -> None:
    if isinstance(key, (bool, np.bool_)) or (isinstance(key, Tensor) and key.dtype == torch.bool):
        raise TypeError(f"an index must be a row number or a mask with a row each, but is {key!r}")
    if not isinstance(key, int) and not hasattr(key, "__index__"):
        raise TypeError(f"{type(x).__name__} cannot be indexed with {type(key).__name__}")


def _names_fields(key: Key) -> bool:
    return isinstance(key, str) or (
        isinstance(key, list) and len(key) > 0 and all(isinstance(name, str) for name in key)
    )


def _fields(x: AnyColumn, key: str | list[str]) -> AnyColumn:
    return select_field(x, key) if isinstance(key, str) else select_fields(x, key)


def _rows(x: AnyColumn, key: slice | AnyColumn) -> AnyColumn:
    return _slice(x, key) if isinstance(key, slice) else chosen(x, key, None)[0]


def _by_tuple(x: AnyColumn, keys: tuple[Key, ...]) -> Entry:
    # Fields commute with rows, and choosing them first leaves less to move.
    for key in keys:
        x = _fields(x, key) if _names_fields(key) else x
    others = [key for key in keys if not _names_fields(key)]
    return _by_axes(x, tuple(_spelled_out(x, others)))


def getitem(x: AnyColumn, key: Key) -> Entry:
    """`x[key]`, for a key in which lists of numbers have become columns."""
    if isinstance(key, (Kind, slice)) or (isinstance(key, Tensor) and key.dim() > 0):
        return _rows(x, key)
    if _names_fields(key):
        return _fields(x, key)
    if isinstance(key, tuple):
        return _by_tuple(x, key)
    if key is None or key is ...:
        return _by_tuple(x, (key,))
    _require_position(x, key)
    return _row(x, operator.index(key))
