"""Cutting lists into lists: windows, sessions and packs."""

from __future__ import annotations

import torch
from torch import Tensor

from .._columns.kind import AnyColumn, check_depth
from .._columns.ragged import RaggedKind, copy_ranges
from .._columns.rows import narrowed, nesting, require_column, row_count, valid_of, values_of
from .._columns.sizes import Bounded, bounded, size_from, sized
from .._columns.tensors import arange, both, span
from .._columns.untyped import is_untyped
from .._library import ops
from .inner_axes import as_integer
from .levels import depth_of, innermost, lengths, replace_at
from .line_up import keep_first, line_up
from .neighbours import has_neighbour


def as_size(size: int, name: str) -> int:
    size = as_integer(size, name)
    if size < 1:
        raise ValueError(f"{name} must be at least 1, but is {size}")
    return size


def _closed(begins: Tensor, is_used: Tensor, lists: RaggedKind) -> Tensor:
    """Offsets of pieces that fill the lists. Those that are not used come last, and are empty."""
    end = lists.offsets.narrow(0, lists.rows, 1).long()
    return torch.cat((torch.where(is_used, begins, end), end))


def _window_starts(lists: RaggedKind, size: int, step: int) -> tuple[Tensor, Tensor, Tensor]:
    """Where each window starts, which of those entries are used, and the windows of each list."""
    # The last one starts before the list's end, and the one before it does not reach that end.
    last = (lengths(lists) - 1) // step
    if step < size:
        last = torch.minimum(last, ((lengths(lists) - size - 1) // step + 1).clamp_min(0))
    offsets = ops.counts_to_offsets.default(last + 1, check=False)
    room = lists.rows + row_count(lists.content) // step
    numbers = ops.local_index.default(offsets, room, check=False)
    firsts = ops.broadcast.default(lists.starts, offsets, room, check=False)
    return firsts + numbers * step, numbers >= 0, offsets


def even_blocks(lists: RaggedKind, size: int) -> tuple[Tensor, Tensor]:
    """The offsets of blocks of `size` items within the lists, and the blocks of each list."""
    starts, is_used, offsets = _window_starts(lists, size, size)
    return _closed(starts, is_used, lists), offsets


def windows(
    x: RaggedKind, size: int, step: int, capacity: int | None, check: bool
) -> Bounded[AnyColumn]:
    size, step = as_size(size, "windows' size"), as_size(step, "windows' step")
    check_depth(nesting(x) + 1)
    x = narrowed(x)
    lists = innermost(x)
    if size == step and capacity is None:
        (inner, offsets), content, needed = even_blocks(lists, size), lists.content, None
    else:
        starts, is_used, offsets = _window_starts(lists, size, step)
        ends = ops.broadcast.default(lists.stops, offsets, starts.shape[0], check=False)
        starts = starts * is_used
        stops = starts + (ends - starts).clamp_max(size)
        try:
            content, inner, needed = copy_ranges(
                lists.content, starts, stops, step >= size, capacity
            )
        except RuntimeError as error:
            if "allocate" not in str(error) and "too large" not in str(error):
                raise
            raise MemoryError(
                f"windows of {size} items with a step of {step} hold "
                f"{int((stops - starts).sum()):,} items, which is more than fits in memory. Use a "
                "larger step, or rolling, which stores no window"
            ) from None
    result = RaggedKind._new(RaggedKind._new(content, inner), offsets, lists.valid)
    return bounded(replace_at(x, x.depth, result), needed, capacity, check)


def split_lists(
    lists: RaggedKind, flags: Tensor, capacity: int | None
) -> tuple[RaggedKind, Tensor | None]:
    """A new inner list begins at each flag, and at the first item of each list."""
    is_start = flags | ~has_neighbour(lists.offsets, flags.shape[0], 1)
    begins, offsets, needed = sized(ops.drop_none_index, (lists.offsets, is_start), capacity)
    inner = RaggedKind._new(lists.content, _closed(begins, begins >= 0, lists))
    return RaggedKind._new(inner, offsets, lists.valid), needed


def split_where(
    x: RaggedKind, starts: AnyColumn, capacity: int | None, check: bool
) -> Bounded[AnyColumn]:
    require_column("split_where's starts", starts)
    axis = depth_of(starts)
    if not 1 <= axis <= x.depth:
        raise ValueError(
            f"split_where's starts must be lists of flags, with at most {x.depth} list levels "
            f"here, but have {axis}"
        )
    check_depth(nesting(x) + 1)
    lined = line_up([x, starts], axis, meeting=keep_first, trim=True)
    items, marks = lined.contents
    flags = values_of(marks, "split_where's starts")
    if flags.dim() != 1 or (flags.dtype != torch.bool and not is_untyped(marks)):
        raise TypeError(
            f"split_where's starts must be one bool per item, but are {flags.dtype} of shape "
            f"{tuple(flags.shape[1:])}"
        )
    lists = lined.levels.pop()._holding(items)
    result, needed = split_lists(lists, both(flags.bool(), valid_of(marks)), capacity)
    return bounded(lined.wrap(result), needed, capacity, check)


def pack(x: RaggedKind, length: int) -> AnyColumn:
    if not isinstance(x, RaggedKind):
        raise TypeError(f"pack needs a Ragged, but got {type(x).__name__}")
    length = as_size(length, "pack's length")
    check_depth(nesting(x) + 1)
    x = narrowed(x)
    first, end = span(x.offsets).long().unbind()
    count = size_from((end - first - 1) // length + 1)
    packs = RaggedKind._new(x.content, torch.minimum(first + arange(count + 1, end) * length, end))
    return split_lists(packs, ~has_neighbour(x.offsets, row_count(x.content), 1), None)[0]
