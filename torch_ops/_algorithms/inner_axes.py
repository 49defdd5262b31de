"""Keys for the axes below the rows: positions and slices in lists, and in dense dimensions."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._columns.kind import AnyColumn, Kind
from .._columns.ragged import RaggedKind, copy_ranges
from .._columns.rows import (
    family_of,
    has_rows,
    is_column,
    map_tensors,
    masked_by,
    narrowed,
    row_count,
    take_rows,
    valid_of,
    values_of,
    with_values,
)
from .._columns.sizes import is_one, require_same_size
from .._columns.tensors import arange, both, flipped
from .._columns.untyped import is_untyped
from .._library import ops
from .levels import lists_at, replace_at, resolve_axis

_FARTHEST = 2**62
"""Beyond any list, yet safe to add to a position."""


@dataclass(frozen=True)
class Bounds:
    """A slice whose ends may be columns. Dynamo takes a tensor in a real slice for one number."""

    start: Any
    stop: Any
    step: Any


SLICES = (slice, Bounds)

Key: TypeAlias = Any
"""Whatever can stand between square brackets, or is one entry of a tuple there."""


def is_whole(key: object) -> bool:
    """Whether the key is `:`."""
    return isinstance(key, SLICES) and key.start is None and key.stop is None and step_of(key) == 1


def has_bounds_per_list(key: object) -> bool:
    return isinstance(key, SLICES) and (is_column(key.start) or is_column(key.stop))


def as_integer(key: Key, what: str) -> int:
    """A symbolic integer stays so."""
    if not isinstance(key, (int, torch.SymInt)) and not hasattr(key, "__index__"):
        raise TypeError(f"{what} must be an integer, but is {type(key).__name__}")
    if torch.compiler.is_compiling():
        return key
    return max(min(operator.index(key), _FARTHEST), -_FARTHEST)


def step_of(key: slice | Bounds) -> int:
    if key.step is None:
        return 1
    if has_rows(key.step):
        raise TypeError("a slice's step must be one integer for all lists, but is a column")
    step = as_integer(key.step, "a slice's step")
    if step == 0:
        raise ValueError("a slice's step must not be 0")
    return step


def most_items(key: Key) -> int | None:
    """How many items of a list a key can pick. Ends that count from the same side bound that."""
    if not isinstance(key, SLICES):
        return None if has_rows(key) or key is None else 1
    if has_bounds_per_list(key) or step_of(key) < 0:
        return None
    start = 0 if key.start is None else as_integer(key.start, "a slice's bound")
    if key.stop is None:
        return -start if start < 0 else None
    stop = as_integer(key.stop, "a slice's bound")
    if (start < 0 and stop < 0) or (start >= 0 and stop >= 0):
        return max(stop - start, 0)
    return None


def item_of_each(x: RaggedKind, position: int | Tensor, used: Tensor | None) -> AnyColumn:
    """Lists that are not `used` need not have that position."""
    if isinstance(position, Tensor):
        positions = position.to(x.device).expand(x.rows)
    else:
        positions = torch.full((x.rows,), position, device=x.device)
    one_each = arange(x.rows + 1, positions)
    index = ops.locate_items.default(x.offsets, positions, one_each, both(x.valid, used))
    return masked_by(take_rows(x.content, index), x.valid)


def _bound_per_list(bound: AnyColumn, rows: int) -> tuple[Tensor, Tensor | None]:
    """Its int64 numbers, and its mask."""
    values = None if family_of(bound) != "numbers" else values_of(bound, "a slice")
    if values is None or values.dim() > 1:
        raise IndexError("a slice's bound must have one number per list, but has more levels")
    is_integer = not (values.is_floating_point() or values.is_complex())
    if not is_untyped(bound) and (not is_integer or values.dtype == torch.bool):
        raise TypeError(f"a slice's bound must hold integers, but is {values.dtype}")
    if values.dim() == 1 and not is_one(values.shape[0]):
        message = "a slice's bound must have one entry per list"
        require_same_size(values.shape[0], rows, message, IndexError)
    valid = valid_of(bound)
    return values.long(), None if valid is None else valid.expand(rows)


def _edge(x: RaggedKind, bound: Key, step: int, default: Tensor) -> tuple[Tensor, Tensor | None]:
    """Where the bound cuts each list in the content, by Python's rules, and where it is present."""
    if bound is None:
        return default, None
    starts, stops, valid = x.starts.long(), x.stops.long(), None
    if is_column(bound):
        at, valid = _bound_per_list(bound, x.rows)
        edges = torch.where(at < 0, stops, starts) + at.clamp_max(_FARTHEST)
    else:
        end = as_integer(bound, "a slice's bound")
        edges = stops + max(end, -_FARTHEST) if end < 0 else starts + min(end, _FARTHEST)
    return (edges if step > 0 else edges + 1).clamp(starts, stops), valid


def _rising_ends(key: slice | Bounds, step: int) -> dict[str, int | None]:
    """The key as `[start:stop][::step]`, without the parts that say nothing."""
    start, stop = (
        None if end is None else as_integer(end, "a slice's bound") for end in (key.start, key.stop)
    )
    if step < 0:
        start, stop = (None if end is None else end + 1 or _FARTHEST for end in (stop, start))
    parts = {"start": start, "stop": stop, "step": None if step == 1 else step}
    return {name: part for name, part in parts.items() if part is not None}


def slice_of_each(x: RaggedKind, key: slice | Bounds) -> RaggedKind:
    """A list is missing where its bound is. Nothing is read back."""
    step, room, most = step_of(key), row_count(x.content), most_items(key)
    if key.start is None and key.stop is None and step in (1, -1):
        return x if step == 1 else _reversed_lists(x)
    room = room if most is None else min(room, x.rows * most)
    # The operator takes plain integers, which would fix ends that are symbolic.
    if not has_bounds_per_list(key) and not torch.compiler.is_compiling():
        ends = _rising_ends(key, step)
        content, offsets, _ = copy_ranges(x.content, x.starts, x.stops, True, int(room), **ends)
        return RaggedKind._new(content, offsets, x.valid)

    low, high = (key.start, key.stop) if step > 0 else (key.stop, key.start)
    starts, has_low = _edge(x, low, step, x.starts)
    stops, has_high = _edge(x, high, step, x.stops)
    has_bounds = both(has_low, has_high)
    stops = stops if has_bounds is None else torch.where(has_bounds, stops, starts)
    content, offsets, _ = copy_ranges(x.content, starts, stops, True, room, step=step)
    return RaggedKind._new(content, offsets, both(x.valid, has_bounds))


def _reversed_lists(x: RaggedKind) -> RaggedKind:
    """With the same offsets, so that the result lines up with `x` at no cost."""
    # The unused rows before the first list count as one more, which keeps the others in place.
    starts = torch.cat((x.offsets.new_zeros(1), x.starts))
    content, _, _ = copy_ranges(x.content, starts, x.offsets, True, step=-1)
    return x._holding(content)


def flip(x: AnyColumn, axis: int) -> AnyColumn:
    x, rows = narrowed(x), row_count(x)
    axis = resolve_axis(x, axis)
    if axis == 0:
        return take_rows(x, rows - 1 - torch.arange(rows, device=x.device), distinct=True)
    return replace_at(x, axis, _reversed_lists(lists_at(x, axis)))


def _along(part: Tensor, dim: int, key: Key) -> Tensor:
    if isinstance(key, slice) and step_of(key) < 0:
        start, stop = (None if end is None else -1 - end for end in (key.start, key.stop))
        part, key = flipped(part, dim), slice(start, stop, -step_of(key))
    return part[(*[slice(None)] * dim, key)]


def index_dense(x: AnyColumn, keys: tuple[Key, ...]) -> AnyColumn:
    """The keys, for the dimensions of numbers after their first."""
    values, valid, dim = values_of(x, "an index"), valid_of(x), 1
    for key in keys:
        if isinstance(key, Kind) or has_bounds_per_list(key):
            raise IndexError(
                f"a dense dimension takes an integer, a tensor or a slice of integers, not {key}"
            )
        result = _along(values, dim, key)
        valid = valid if valid is None or valid.dim() <= dim else _along(valid, dim, key)
        values, dim = result, dim + 1 + min(result.dim() - values.dim(), 0)
    return with_values(x, values, valid)


def repeated_for_each(x: RaggedKind, key: AnyColumn, live: Tensor | None) -> RaggedKind:
    """The 1-D `key` as a list for each of those of `x`, and missing where `live` is false."""
    counts = torch.full((x.rows,), row_count(key), device=x.device)
    offsets = ops.counts_to_offsets.default(counts if live is None else counts * live, check=False)
    return RaggedKind._new(map_tensors(key, lambda part: part.repeat(x.rows)), offsets, live)
