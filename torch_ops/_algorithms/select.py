"""Indexing: by fields, row numbers, slices, masks, ragged indices, and tuples of these."""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch import Tensor

from .._columns.kind import AnyColumn, Kind, check_depth
from .._columns.marks import KEPT_ITEM, KEPT_ROW, mark
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.record import RecordKind
from .._columns.rows import (
    entry_at,
    every_nth_row,
    family_of,
    has_rows,
    hide,
    is_untyped,
    map_tensors,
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
from .._columns.tensors import align_left, all_true, both, used_items
from .._library import ops
from .elementwise import astype
from .fields import select_field, select_fields
from .inner_axes import (
    SLICES,
    Bounds,
    has_bounds_per_list,
    index_dense,
    is_column,
    is_whole,
    item_of_each,
    most_items,
    repeated_for_each,
    slice_of_each,
    step_of,
)
from .levels import (
    as_one_list,
    depth_of,
    dimensions,
    in_lists_of_one,
    leaf_of,
    lists_at,
    resolve_axis,
    trimmed,
    with_leaf,
)
from .line_up import content_or_missing, line_up, trim_operands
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
    if entries.dtype == torch.bool:
        rows, count = as_one_list(x), entries.shape[0]
        require_same_size(count, row_count(x), "a row mask must have one entry per row", IndexError)
        kept, needed = _filter_items(rows, RaggedKind._new(chooser, rows.offsets), capacity)
        return kept.content, needed
    present = row_mask(chooser)
    index = ops.locate_rows.default(entries, row_count(x), present)
    return take_sized(with_valid(x, row_mask(x)), index, present is not None, False, capacity)


def _in_shape_of(x: Any, index: Any, capacity: int | None, check: bool) -> Any:
    """Rows of numbers by an index of any shape, which takes the place of their first dimension."""
    shape, valid = index.shape, valid_of(index)
    if valid is not None:
        valid = align_left(valid, len(shape)).expand(shape).flatten()
    rows = select(x, with_valid(values_of(index, "an index").flatten(), valid), capacity, check)
    return map_tensors(rows, lambda part: part.reshape((*shape, *part.shape[1:])))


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
        if entries.dim() != 1 and entries.dtype != torch.bool and family_of(x) == "numbers":
            return _in_shape_of(x, chooser, capacity, check)
        _require_one_dimension(entries)
        result, needed = _select_rows(x, chooser, entries, capacity)
    if capacity is not None and needed is None:
        raise ValueError("this selection reads no size back, and takes no capacity")
    return bounded(result, needed, capacity, check)


def _slice_end(end: int | None, default: int, rows: int, lowest: int = 0) -> int:
    # The builtins trace with static and with symbolic sizes, which torch.sym_min does not.
    if end is None:
        return default
    return max(rows + end, lowest) if end < 0 else min(end, rows + lowest)


def _slice(x: AnyColumn, key: slice) -> Any:
    if has_rows(key.start) or has_rows(key.stop):
        raise IndexError("a slice of rows takes integers; for a bound per list, write x[:, :n]")
    step, rows = step_of(key), row_count(x)
    if step < 0:
        start, stop = _slice_end(key.start, rows - 1, rows, -1), _slice_end(key.stop, -1, rows, -1)
        picked = torch.arange(max(start - stop - step - 1, 0) // -step, device=x.device)
        return take_rows(narrowed(x), start + step * picked, distinct=True)
    if isinstance(x, Tensor):
        return x[key]
    if key.start is not None or key.stop is not None:
        start = _slice_end(key.start, 0, rows)
        x = slice_rows(x, start, max(start, _slice_end(key.stop, rows, rows)))
    return x if step == 1 else every_nth_row(narrowed(x), step)


def _row(x: AnyColumn, row: int) -> Any:
    rows = row_count(x)
    if not -rows <= row < rows:
        raise IndexError(f"row {row} is out of range for {rows} rows")
    return entry_at(x, row % rows)


def _is_position(key: Any) -> bool:
    return key is not None and key is not ... and not isinstance(key, SLICES) and not has_rows(key)


def _with_bounds_of(lists: RaggedKind, key: Any) -> Any:
    """A key for a deeper axis, whose bounds then have a row for each item of `lists`."""
    if not has_bounds_per_list(key):
        return key
    start, stop = [
        content_or_missing(lists, end) if is_column(end) else end for end in (key.start, key.stop)
    ]
    return Bounds(start, stop, key.step)


def _below_rows(x: Any, keys: tuple[Any, ...], used: Tensor | None) -> Any:
    """The keys, for the axes from 1 on. Lists in rows that are not `used` may be too short."""
    if all(is_whole(key) for key in keys):
        return x
    key, rest = keys[0], keys[1:]
    if family_of(x) == "numbers":
        return index_dense(x, keys)
    if key is None:
        lists = in_lists_of_one(_below_rows(x, rest, used))
        return RaggedKind._new(lists.content, mark(lists.offsets, KEPT_ITEM))
    live = both(used, x.valid)
    if isinstance(x, RecordKind):
        return x._map_columns(lambda column: _below_rows(column, keys, live), x.valid)
    if _is_position(key):
        return _below_rows(item_of_each(x, key, used), rest, used)
    if isinstance(key, SLICES):
        lists = slice_of_each(x, key)
    else:
        chooser = repeated_for_each(x, _as_index(key), live)
        lists = with_valid(_select_items(x, chooser, None)[0], x.valid)
    if len(rest) == 0:
        return lists
    content, used_below = lists.content, None
    if any(key is not None and not isinstance(key, SLICES) for key in rest):
        per_list = all_true(lists.rows, x.device) if used is None else used
        used_below = ops.broadcast.default(per_list, lists.offsets, row_count(content), check=False)
    if any(has_bounds_per_list(key) for key in rest) and isinstance(content, RaggedKind):
        content = trimmed(content, lists.offsets)
    content = _below_rows(content, tuple([_with_bounds_of(lists, key) for key in rest]), used_below)
    return RaggedKind._new(content, lists.offsets, lists.valid)


def _whole_slices(count: int) -> list[slice]:
    return [slice(None) for _ in range(count)]  # Dynamo cannot multiply a list by a symbolic axis


def _spelled_out(x: Any, keys: list[Any]) -> list[Any]:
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
            _require_one_dimension(values_of(key, "an index"))
            arrays += 1
        is_first = False
    if arrays > 1:
        raise IndexError(
            f"an index can have one tensor or list, but has {arrays}; for a position per list, "
            "use a Ragged index"
        )
    if len(gaps) > 1:
        raise IndexError(f"an index can have one `...`, but has {len(gaps)}")
    axes = dimensions(x)
    if named > axes:
        raise IndexError(f"the index names axis {named - 1}, but the last is {axes - 1}")
    if len(gaps) == 0:
        return keys
    return [*keys[: gaps[0]], *_whole_slices(axes - named), *keys[gaps[0] + 1 :]]


def _by_axes(x: Any, keys: tuple[Any, ...]) -> Any:
    """`x` is a column, or what an integer took out of one."""
    if x is None or len(keys) == 0:
        return x
    if isinstance(x, dict):
        return {name: _by_axes(field, keys) for name, field in x.items()}
    key, rest = keys[0], keys[1:]
    if key is None:
        return _by_axes(_in_one_row(x), (slice(None), *rest))
    if _is_position(key):
        return _by_axes(getitem(x, key), rest)
    rows = x if is_whole(key) else getitem(x, key)
    if len(rest) == 0:
        return rows
    # A few items of each list of one level cost the same whatever buffer is behind them.
    is_cheap = nesting(rows) == 1 and depth_of(key) == 0 and most_items(rest[0]) is not None
    return _below_rows(
        rows if is_cheap else narrowed(rows), (*_whole_slices(depth_of(key)), *rest), None
    )


def slice_lists(x: RaggedKind, key: Bounds, axis: int) -> Any:
    return _by_axes(x, (*_whole_slices(resolve_axis(x, axis, 1)), key))


def _in_one_row(x: Any) -> Any:
    if isinstance(x, (Tensor, MaskedKind)):
        return map_tensors(x, lambda part: part.unsqueeze(0))
    if not isinstance(x, Kind):
        raise IndexError(f"None adds an axis to a column, but the other keys leave {x!r}")
    lists = as_one_list(x)
    return RaggedKind._new(lists.content, mark(lists.offsets, KEPT_ROW))


def _require_position(x: Any, key: Any) -> None:
    if isinstance(key, bool):  # what Dynamo can make of `x == number`, without calling __eq__
        raise TypeError("a bool is not an index; under torch.compile, compare with x.eq(number)")
    if not isinstance(key, int) and not hasattr(key, "__index__"):
        raise TypeError(f"{type(x).__name__} cannot be indexed with {type(key).__name__}")


def _require_one_dimension(entries: Tensor) -> None:
    if entries.dim() != 1:
        raise IndexError(f"a row index must be 1-D, but is {entries.dim()}-D")


def _names_fields(key: Any) -> bool:
    return isinstance(key, str) or (
        isinstance(key, list) and len(key) > 0 and all(isinstance(name, str) for name in key)
    )


def _by_tuple(x: Any, keys: tuple[Any, ...]) -> Any:
    # Fields commute with rows, and choosing them first leaves less to move.
    for key in keys:
        x = getitem(x, key) if _names_fields(key) else x
    others = [key for key in keys if not _names_fields(key)]
    return _by_axes(x, tuple(_spelled_out(x, others)))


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
    if key is None or key is ...:
        return _by_tuple(x, (key,))
    _require_position(x, key)
    return _row(x, operator.index(key))
