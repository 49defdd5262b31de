"""Lists of varying length."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor

from .._library import ops
from .checks import check_mask, require_device
from .kind import AnyColumn, Kind, Move, check_depth
from .rows import (
    blank_rows,
    compacted,
    dimensions,
    from_row_parts,
    join_rows,
    largest_buffer,
    map_tensors,
    narrowed,
    nesting,
    require_column,
    row_count,
    row_parts,
    slice_rows,
    to_python,
)
from .sizes import sized
from .tensors import both, joined_offsets, shifted, span
from .windows import can_read, is_slice, sliced_offsets, window_of


def copy_ranges(
    content: AnyColumn,
    starts: Tensor,
    stops: Tensor,
    distinct: bool,
    capacity: int | None = None,
    **part: int | None,
) -> tuple[AnyColumn, Tensor, Tensor | None]:
    """The lists `content[starts[i]:stops[i]]`: their content, their offsets and the room needed.

    `distinct` promises that they do not overlap. With that or a capacity, nothing is read back.
    A `start` and a `stop` slice each of them further, and then a `step`.
    """
    room = row_count(content) if distinct and capacity is None else capacity
    arguments = (row_parts(content), starts, stops)
    parts, offsets, needed = sized(ops.copy_ranges, arguments, room, disjoint=distinct, **part)
    return from_row_parts(content, iter(parts), Move(distinct)), offsets, needed


def visible_content(x: RaggedKind) -> AnyColumn:
    """The rows of the content that the lists hold: a view in eager, and a copy when traced."""
    if not torch.compiler.is_compiling():
        return slice_rows(x.content, *span(x.offsets).tolist())
    arguments = (row_parts(x.content), *span(x.offsets).split(1))
    parts, _, _ = sized(ops.copy_ranges, arguments, None, disjoint=True)
    return from_row_parts(x.content, iter(parts), Move(distinct=True))


def visible_items(x: RaggedKind, item_valid: Tensor | None = None) -> Tensor:
    """Which rows of the content some list holds, and are valid."""
    return ops.visible_items.default(x.offsets, row_count(x.content), item_valid, check=False)


def shows_every_item(x: RaggedKind) -> bool:
    """Whether the lists hold all the rows of the content. False where looking is not free."""
    if not (x.offsets.is_cpu and can_read(x.offsets)):
        return False
    return x.offsets[0].item() == 0 and x.offsets[-1].item() == row_count(x.content)


def hides_no_item(x: RaggedKind, keep: Tensor) -> bool:
    """Whether all lists that are not kept are empty. It reads back, and is false if it cannot."""
    return can_read(keep) and not ops.hides_items.default(x.offsets, keep, check=False).item()


def join_ranges(
    columns: Sequence[RaggedKind], starts: list[Tensor], stops: list[Tensor]
) -> tuple[AnyColumn, Tensor]:
    """Content and offsets of lists: range 0 of each column's content, then range 1 of each, ..."""
    sizes = [row_count(x.content) for x in columns]
    bounds = [torch.stack(shifted(part, sizes), 1).flatten() for part in (starts, stops)]
    return copy_ranges(join_rows([x.content for x in columns]), bounds[0], bounds[1], True)[:2]


@dataclass(frozen=True, eq=False, repr=False)
class RaggedKind(Kind):
    content: AnyColumn
    offsets: Tensor
    valid: Tensor | None = None

    _new: ClassVar[type[RaggedKind]]
    _family = "lists"

    @property
    def rows(self) -> int:
        """The number of lists. Unlike `len`, it stays symbolic when traced."""
        return self.offsets.shape[0] - 1

    @property
    def device(self) -> torch.device:
        """The device of the content and the offsets."""
        return self.offsets.device

    # `narrow`, since Inductor cannot lower an open-ended slice of a size that depends on data.
    @property
    def starts(self) -> Tensor:
        """Where each list begins in `content`."""
        return self.offsets.narrow(0, 0, self.rows)

    @property
    def stops(self) -> Tensor:
        """Where each list ends in `content`."""
        return self.offsets.narrow(0, 1, self.rows)

    @property
    def depth(self) -> int:
        """The number of list levels, which is also the last axis. Lists in fields do not count."""
        return 1 + self.content.depth if isinstance(self.content, RaggedKind) else 1

    def _laid_out(self, content: AnyColumn, offsets: Tensor, valid: Tensor | None) -> RaggedKind:
        """The same lists in other tensors. Those that are present must be as long as before."""
        return RaggedKind._new(content, offsets, valid)

    def _picked(self, content: AnyColumn, offsets: Tensor, valid: Tensor | None) -> RaggedKind:
        """The same for any selection of the lists."""
        return RaggedKind._new(content, offsets, valid)

    def _holding(self, content: AnyColumn) -> RaggedKind:
        """The same lists of other items, which have as many rows."""
        return RaggedKind._new(content, self.offsets, self.valid)

    def _children(self) -> Iterable[AnyColumn]:
        return (self.content,)

    def _dimensions(self) -> int:
        return 1 + dimensions(self.content)

    def _check_parts(self) -> None:
        require_column("content", self.content)
        if not isinstance(self.content, Tensor):
            check_depth(nesting(self))
        require_device("offsets", self.offsets, self.content.device)
        ops.check_offsets.default(self.offsets, row_count(self.content))
        if self.valid is not None:
            check_mask("list_valid", self.valid, (self.rows,), self.device)

    def _with_valid(self, valid: Tensor | None) -> RaggedKind:
        if self.valid is None or valid is self.valid:
            return self._laid_out(self.content, self.offsets, valid)
        return RaggedKind._new(
            self.content, self.offsets, valid
        )  # no size holds for those revealed

    def _masked_by(self, valid: Tensor) -> RaggedKind:
        return self._laid_out(self.content, self.offsets, both(self.valid, valid))

    def _emptied(self, keep: Tensor) -> RaggedKind:
        if keep.is_cpu and hides_no_item(self, keep):
            return self
        size = row_count(self.content)
        starts, stops = ops.hide_lists.default(self.offsets, keep, size, check=False)
        content, offsets, _ = copy_ranges(self.content, starts, stops, True)
        return self._laid_out(content, offsets.narrow(0, 1, self.rows + 1), self.valid)

    def _map_tensors(self, function: Callable[[Tensor], Tensor]) -> RaggedKind:
        valid = None if self.valid is None else function(self.valid)
        return self._laid_out(map_tensors(self.content, function), function(self.offsets), valid)

    def _row_parts(self) -> list[Tensor]:
        # Side by side, so that both bounds of a row come in one read.
        if torch.compiler.is_compiling() or self.rows == 0:
            bounds = torch.stack((self.starts, self.stops), 1)
        else:
            bounds = self.offsets.unfold(0, 2, 1)
        return [bounds] if self.valid is None else [bounds, self.valid]

    def _from_row_parts(self, parts: Iterator[Tensor], move: Move) -> RaggedKind:
        starts, stops = next(parts).unbind(1)
        content, offsets, needed = copy_ranges(
            self.content, starts, stops, move.distinct, move.capacity
        )
        if move.capacity is not None and needed is not None:
            move.needed = needed if move.needed is None else torch.maximum(move.needed, needed)
        return self._picked(content, offsets, None if self.valid is None else next(parts))

    def _slice(self, start: int, stop: int, valid: Tensor | None) -> RaggedKind:
        return self._picked(self.content, sliced_offsets(self.offsets, start, stop), valid)

    def _join(self, columns: Sequence[Any], valid: Tensor | None, packed: bool) -> RaggedKind:
        if not packed:
            firsts = [x.offsets.narrow(0, 0, 1) for x in columns]
            lasts = [x.offsets.narrow(0, x.rows, 1) for x in columns]
            content, begins = join_ranges(columns, firsts, lasts)
            shifts = (begins[:-1] - torch.cat(firsts)).split(1)
            stops = [x.stops + shift for x, shift in zip(columns, shifts, strict=True)]
            return RaggedKind._new(content, torch.cat([begins[:1], *stops]), valid)
        sizes = [row_count(x.content) for x in columns]
        content = join_rows([x.content for x in columns], packed=True)
        return RaggedKind._new(content, joined_offsets([x.offsets for x in columns], sizes), valid)

    def _blank(self, count: int) -> RaggedKind:
        return RaggedKind._new(blank_rows(self.content, 0), self.offsets.new_zeros(count + 1))

    def _narrowed(self, uses: int) -> RaggedKind:
        if not is_slice(self.offsets):
            return self
        window = window_of(self.offsets, largest_buffer(self.content) * uses)
        if window is None:
            return self
        content = narrowed(slice_rows(self.content, window.start, window.stop), uses)
        return self._laid_out(content, window.offsets, self.valid)

    def _compact(self) -> RaggedKind:
        valid = None if self.valid is None else self.valid.clone()
        content = compacted(visible_content(self))
        return self._laid_out(content, self.offsets - self.offsets[0], valid)

    def _entry(self, row: int) -> AnyColumn:
        return visible_content(RaggedKind._new(self.content, self.offsets[row : row + 2]))

    def _to_python(self, as_bytes: bool) -> list[Any]:
        content = to_python(visible_content(self), as_bytes)
        bounds = pairwise((self.offsets - self.offsets[0]).tolist())
        return [content[start:stop] for start, stop in bounds]
