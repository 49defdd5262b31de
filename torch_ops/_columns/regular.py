"""Lists with a size that is fixed at 1, as `keepdims=True` leaves them. They broadcast."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from .kind import AnyColumn
from .ragged import RaggedKind

ROWS, ITEMS = 0, 1


@dataclass(frozen=True, eq=False, repr=False)
class RegularKind(RaggedKind):
    """With `ROWS` fixed there is one list. With `ITEMS` fixed, each present list has one item."""

    _fixed_axes: tuple[int, ...] = (ITEMS,)

    _new: ClassVar[type[RegularKind]]

    def _laid_out(self, content: AnyColumn, offsets: Tensor, valid: Tensor | None) -> RaggedKind:
        return RegularKind._new(content, offsets, valid, self._fixed_axes)

    def _holding(self, content: AnyColumn) -> RaggedKind:
        return self._laid_out(content, self.offsets, self.valid)

    def _picked(self, content: AnyColumn, offsets: Tensor, valid: Tensor | None) -> RaggedKind:
        kind = RegularKind if ITEMS in self._fixed_axes else RaggedKind
        return kind._new(content, offsets, valid)

    def _join(self, columns: Sequence[Any], valid: Tensor | None, packed: bool) -> RaggedKind:
        joined = RaggedKind._join(self, columns, valid, packed)
        are_fixed = all([ITEMS in x._fixed_axes for x in columns])  # noqa: C419
        return with_fixed(joined, ITEMS) if are_fixed else joined


def with_fixed(x: RaggedKind, *axes: int) -> RegularKind:
    """For lists whose size along these axes is 1 whatever the data."""
    return RegularKind._new(x.content, x.offsets, x.valid, axes)
