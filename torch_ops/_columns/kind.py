"""What every kind of column knows about its own rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import torch
from torch import Tensor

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

    Every kind keeps one invariant: whatever lists lie in a missing row are empty.
    """

    _new: ClassVar[Callable[..., Any]]
    """The kind's public class, which adds the methods and sets this. All columns are made by it."""

    _family: ClassVar[str]
    """Columns of one family can be joined."""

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

    def _check_parts(self) -> None:
        raise NotImplementedError

    def _numbers(self, operation: str) -> Tensor:
        raise TypeError(f"{operation} needs numbers, but got {type(self).__name__}")

    def _row_mask(self) -> Tensor | None:
        return self.valid

    def _with_valid(self, valid: Tensor | None) -> Any:
        raise NotImplementedError

    def _emptied(self, keep: Tensor) -> Any:
        return self

    def _map_tensors(self, function: Callable[[Tensor], Tensor]) -> Any:
        raise NotImplementedError

    def _row_parts(self) -> list[Tensor]:
        raise NotImplementedError

    def _from_row_parts(self, parts: Iterator[Tensor], move: Move) -> Any:
        raise NotImplementedError

    def _slice(self, start: int, stop: int, valid: Tensor | None) -> Any:
        """`valid` is the result's mask."""
        raise NotImplementedError

    def _stepped(self, step: int) -> Any:
        """A view of every `step`th row, or None if the kind has no such view."""
        return None

    def _join(self, columns: Sequence[Any], valid: Tensor | None, packed: bool) -> Any:
        """`columns` are of this one's family, and `valid` is the result's mask."""
        raise NotImplementedError

    def _blank(self, count: int) -> Any:
        raise NotImplementedError

    def _narrowed(self) -> Any:
        return self

    def _compact(self) -> Any:
        raise NotImplementedError

    def _entry(self, row: int) -> Any:
        raise NotImplementedError

    def _to_python(self, as_bytes: bool) -> Any:
        """The rows, whatever the mask says."""
        raise NotImplementedError

    def _masked_by(self, valid: Tensor) -> Any:
        return self._with_valid(both(self.valid, valid))


AnyColumn: TypeAlias = Tensor | Kind
