"""What every kind of column knows about its own rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias, TypeVar

import torch
from torch import Tensor
from typing_extensions import Self

from .tensors import both

MAX_DEPTH = 32
"""The most levels of lists and records that a column can have."""


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"lists and records can be nested at most {MAX_DEPTH} deep")


@dataclass
class Move:
    """What the lists within some moved rows must know to move their own items."""

    distinct: bool
    """No row was taken twice. The items then fit in a buffer of the input's size."""
    capacity: int | None = None
    """For the items of the outermost lists. With it, or if `distinct`, no size is read back."""
    needed: Tensor | None = None
    """Set by the move, if there is a capacity: the most room that any such lists need."""


class Kind:
    """A column other than a plain tensor.

    Code outside this package calls the underscored methods through `rows.py`, whose functions
    take plain tensors too and have the contracts. Constructors check nothing, since pytree calls
    them with things other than tensors.

    Every kind keeps one invariant: whatever lists lie in a missing row are empty. Each also has
    `_new`, its public class, which adds the methods and makes all its columns.
    """

    _family: ClassVar[str]
    """Columns of one family can be joined."""

    _fixed_axes: tuple[int, ...] = ()
    """Of axis 0 and axis 1, those whose size is fixed at 1: see `RegularKind`."""

    _half_of_pair: str | None = None
    """The method that made this column, if torch's method of that name gives positions too."""

    valid: Tensor | None

    @property
    def rows(self) -> int:
        """The row count. Unlike `len`, it stays symbolic when traced."""
        raise NotImplementedError

    @property
    def device(self) -> torch.device:
        """The device that holds all the column's tensors."""
        raise NotImplementedError

    def _children(self) -> Iterable[AnyColumn]:
        return ()

    def _dimensions(self) -> int:
        return 1

    def _check_parts(self) -> None:
        raise NotImplementedError

    def _numbers(self, operation: str) -> Tensor:
        raise TypeError(f"{operation} needs numbers, but got {type(self).__name__}")

    def _row_mask(self) -> Tensor | None:
        return self.valid

    def _with_valid(self, valid: Tensor | None) -> AnyColumn:
        raise NotImplementedError

    def _emptied(self, keep: Tensor) -> Self:
        return self

    def _map_tensors(self, function: Callable[[Tensor], Tensor]) -> Self:
        raise NotImplementedError

    def _row_parts(self) -> list[Tensor]:
        raise NotImplementedError

    def _from_row_parts(self, parts: Iterator[Tensor], move: Move) -> Self:
        raise NotImplementedError

    def _slice(self, start: int, stop: int, valid: Tensor | None) -> Self:
        """`valid` is the result's mask."""
        raise NotImplementedError

    def _stepped(self, step: int) -> Self | None:
        """A view of every `step`th row, or None if the kind has no such view."""
        return None

    def _join(self, columns: Sequence[Any], valid: Tensor | None, packed: bool) -> AnyColumn:
        """`columns` are of this one's family, and `valid` is the result's mask."""
        raise NotImplementedError

    def _blank(self, count: int) -> AnyColumn:
        raise NotImplementedError

    def _narrowed(self, uses: int) -> Self:
        return self

    def _compact(self) -> Self:
        raise NotImplementedError

    def _entry(self, row: int) -> Entry:
        raise NotImplementedError

    def _to_python(self, as_bytes: bool) -> Any:
        """The rows, whatever the mask says."""
        raise NotImplementedError

    def _masked_by(self, valid: Tensor) -> AnyColumn:
        return self._with_valid(both(self.valid, valid))


AnyColumn: TypeAlias = Tensor | Kind

SameKind = TypeVar("SameKind", bound=AnyColumn)
"""For a function whose result is of the kind that it was given."""

Entry: TypeAlias = "AnyColumn | str | bytes | dict[str, Entry] | None"
"""One row, taken out of its column."""
