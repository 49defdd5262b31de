"""Indexing: by row numbers, slices, masks, and ragged indices and masks."""

from __future__ import annotations

import operator
from typing import Any

import torch
from torch import Tensor

from . import _containers as c
from . import _line_up, _python_lists, _rows, _structure
from ._library import ops


def take(table: c.Column, index: Tensor | c.Masked | c.Ragged, *, check: bool = True) -> Any:
    """The rows of `table` at `index`, in its structure. A negative entry gives a missing item.

    An entry beyond the table raises IndexError; with `check=False` it gives a missing item too, and
    nothing is read back.
    """
    leaf = _rows.leaf_of(index)
    codes, present = _rows.values_of(leaf, "take's index"), _rows.valid_of(leaf)
    if check and isinstance(index, c.Ragged):
        present = _rows.used_items(
            _rows.lists_at(index, index.depth).offsets, codes.shape[0], present
        )
    if present is not None:
        codes = torch.where(_rows.align_left(present, codes.dim()), codes, -1)
    if isinstance(table, Tensor):
        return _rows.with_leaf(index, c.Masked(*ops.take.default(table, codes, check=check)))
    if codes.dim() != 1 and not isinstance(table, c.Masked):
        raise ValueError(
            f"an index into {type(table).__name__} must be 1-D, but is {codes.dim()}-D"
        )
    if check:
        # A row-less view serves the check; masking by its result keeps it in a traced graph.
        stand_in = codes.new_empty((table.rows, 0))
        codes = torch.where(ops.take.default(stand_in, codes)[1], codes, -1)
    return _rows.with_leaf(index, _rows.gather(table, codes, missing=True))


def _select_items(
    x: c.Ragged, chooser: c.Ragged, capacity: int | None
) -> tuple[Any, Tensor | None]:
    """`chooser` holds a mask or positions, for the lists at its own depth."""
    if isinstance(chooser.content, c.Ragged):
        if not isinstance(x.content, c.Ragged):
            raise IndexError("the index has more list levels than what it indexes")
        x, (inner,) = _line_up.line_up(x, [chooser])
        content, inner = _line_up.trim_operands([x.content, inner], x.offsets, always=True)
        content, needed = _select_items(content, inner, capacity)
        return c.Ragged(content, x.offsets, x.valid), needed
    if _rows.values_of(chooser.content, "an index").dtype == torch.bool:
        return _filter_items(x, chooser, capacity)

    chooser = _rows.hide(chooser, None if x.valid is chooser.valid else x.valid)
    positions, present = (
        _rows.values_of(chooser.content, "an index"),
        _rows.valid_of(chooser.content),
    )
    index = ops.locate_items.default(x.offsets, positions, chooser.offsets, present)
    content, needed = _rows.gather_sized(x.content, index, present is not None, False, capacity)
    return c.Ragged(content, chooser.offsets, chooser.valid), needed


def _filter_items(x: c.Ragged, mask: c.Ragged, capacity: int | None) -> tuple[Any, Tensor | None]:
    if _rows.values_of(mask.content, "a mask").dim() != 1:
        raise IndexError("a mask must have one entry per item, with no trailing dimensions")
    x, (keep,) = _line_up.line_up(x, [mask])
    if isinstance(keep, c.Masked):
        x = c.Ragged(_rows.hide(x.content, keep.valid), x.offsets, x.valid)
        keep = keep.values | ~keep.valid
    return _structure.keep_items(x, keep, capacity)


def select(x: Any, chooser: Any, *, capacity: int | None = None, check: bool = True) -> Any:
    """`x[chooser]`, for a mask or an index: a tensor or `Masked` for rows, a `Ragged` for items.

    `capacity` bounds the one size that would be read back: the entries that a mask keeps, or the
    items in the lists that an index picks.
    """
    if isinstance(chooser, c.Ragged):
        if not isinstance(x, c.Ragged):
            raise IndexError(f"a Ragged index needs lists, but got {type(x).__name__}")
        result, needed = _select_items(x, chooser, capacity)
    else:
        entries = _rows.values_of(chooser, "an index")
        if entries.dim() != 1:
            raise IndexError(f"a row index must be 1-D, but is {entries.dim()}-D")
        if entries.dtype == torch.bool:
            _rows.require_same_size(
                entries.shape[0], x.rows, "a row mask must have one entry per row", IndexError
            )
            rows = _rows.as_one_list(x)
            result, needed = _filter_items(rows, c.Ragged(chooser, rows.offsets), capacity)
        else:
            result, needed = _select_items(
                _rows.as_one_list(x), _rows.as_one_list(chooser), capacity
            )
        result = result.content
    if capacity is not None and needed is None:
        raise ValueError("this selection reads no size back, and takes no capacity")
    return _rows.bounded(result, needed, capacity, check)


def _slice_end(end: int | None, default: int, rows: int) -> int:
    if end is None:
        return default
    return torch.sym_max(rows + end, 0) if end < 0 else torch.sym_min(end, rows)


def _slice(x: Any, rows: slice) -> Any:
    step = 1 if rows.step is None else rows.step
    if step <= 0:
        picked = range(x.rows)[rows]
        index = picked.start + picked.step * torch.arange(len(picked), device=x.device)
        return _rows.gather(x, index, distinct=True)
    start = _slice_end(rows.start, 0, x.rows)
    x = _rows.slice_rows(x, start, torch.sym_max(start, _slice_end(rows.stop, x.rows, x.rows)))
    if step == 1:
        return x
    # Inductor cannot lower a stepped slice of a size that depends on data.
    if isinstance(x, c.Ragged) or torch.compiler.is_compiling():
        index = step * torch.arange((x.rows + step - 1) // step, device=x.device)
        return _rows.gather(x, index, distinct=True)
    valid = None if x.valid is None else x.valid[::step]
    if isinstance(x, c.Strings):
        return c.Strings(x.data, x.starts[::step], valid, x.stops[::step])
    return _rows.with_valid(x.values[::step], valid)


def _row(x: Any, row: int) -> Any:
    if not -x.rows <= row < x.rows:
        raise IndexError(f"row {row} is out of range for {x.rows} rows")
    row %= x.rows
    if isinstance(x, c.Masked):
        return c.Masked(x.values[row], x.valid[row] if x.valid.dim() > 0 else x.valid)
    if x.valid is not None and not x.valid[row]:
        return None
    one = _rows.slice_rows(x, row, row + 1)
    return one.tolist()[0] if isinstance(x, c.Strings) else _rows.visible_content(one)


def _within_lists(x: c.Ragged, key: int | slice) -> Any:
    lengths = _structure.lengths(x)
    if not isinstance(key, slice):
        positions = _rows.with_valid(torch.full_like(lengths, operator.index(key)), x.valid)
        one_each = _rows.arange(x.rows + 1, lengths)
        return select(c.Ragged(x.content, x.offsets), c.Ragged(positions, one_each)).content
    if key.step not in (None, 1):
        raise IndexError(f"a slice within lists must have step 1, but has {key.step}")

    def end(at: int) -> Tensor:
        return (lengths + at).clamp_min(0) if at < 0 else lengths.clamp_max(at)

    starts = x.starts + end(key.start or 0)
    stops = x.starts + (lengths if key.stop is None else end(key.stop))
    index, offsets, _ = _rows.sized(ops.expand_ranges, (starts, stops), _rows.rows(x.content))
    return c.Ragged(_rows.gather(x.content, index, distinct=True), offsets, x.valid)


def getitem(x: Any, key: Any) -> Any:
    if isinstance(key, slice):
        return _slice(x, key)
    if isinstance(key, tuple):
        if isinstance(x, c.Ragged) and len(key) == 2:
            picked = getitem(x, key[0])
            if isinstance(key[0], int) or getattr(key[0], "ndim", None) == 0:
                return None if picked is None else picked[key[1]]
            return _within_lists(picked, key[1])
        raise IndexError("a tuple index must be `[rows, items]`, on a Ragged")
    if isinstance(key, list) or (hasattr(key, "__array_interface__") and key.ndim > 0):
        listed = key if isinstance(key, list) else key.tolist()
        key = _python_lists.column_from_list(listed).to(x.device)
        if _rows.rows(_rows.leaf_of(key)) == 0:
            key = _rows.with_leaf(key, torch.empty(0, dtype=torch.int64, device=x.device))
    if isinstance(key, (c.Masked, c.Ragged)) or (isinstance(key, Tensor) and key.dim() > 0):
        return select(x, key)
    if isinstance(key, bool):  # what Dynamo can make of `x == number`, without calling __eq__
        raise TypeError("a bool is not an index; under torch.compile, compare with x.eq(number)")
    if not hasattr(key, "__index__"):
        raise TypeError(f"{type(x).__name__} cannot be indexed with {type(key).__name__}")
    return _row(x, operator.index(key))
