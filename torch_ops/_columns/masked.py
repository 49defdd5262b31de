"""Numbers, some of which are missing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from .checks import check_mask, require_tensor
from .kind import Kind, Move
from .sizes import between


def masked_if(values: Tensor, valid: Tensor | None) -> Tensor | MaskedKind:
    return values if valid is None else MaskedKind._new(values, valid)


def join_numbers(columns: Sequence[Any], valid: Tensor | None) -> Tensor | MaskedKind:
    return masked_if(torch.cat([x if isinstance(x, Tensor) else x.values for x in columns]), valid)


class NumbersKind(Kind):
    """What the kinds share that wrap one tensor of numbers."""

    values: Tensor

    _family = "numbers"

    @property
    def rows(self) -> int:
        """The row count. Unlike `len`, it stays symbolic when traced."""
        if self.values.dim() == 0:
            raise TypeError("a 0-d Masked has no rows; use tolist() or fill_none()")
        return self.values.shape[0]

    @property
    def device(self) -> torch.device:
        """The device of the values and their mask."""
        return self.values.device

    @property
    def dtype(self) -> torch.dtype:
        """The dtype of the values."""
        return self.values.dtype

    @property
    def shape(self) -> torch.Size:
        """The shape of the values."""
        return self.values.shape

    def _holding(self, values: Tensor, valid: Tensor | None) -> Any:
        """A column of numbers that were moved or picked out of this one, and so share its type."""
        return masked_if(values, valid)

    def _dimensions(self) -> int:
        return self.values.dim()

    def _check_parts(self) -> None:
        require_tensor("values", self.values)

    def _numbers(self, operation: str) -> Tensor:
        return self.values

    def _with_valid(self, valid: Tensor | None) -> Tensor | NumbersKind:
        return self._holding(self.values, valid)

    def _map_tensors(self, function: Callable[[Tensor], Tensor]) -> NumbersKind:
        return self._holding(
            function(self.values), None if self.valid is None else function(self.valid)
        )

    def _row_parts(self) -> list[Tensor]:
        valid = self._row_mask()
        return [self.values] if valid is None else [self.values, valid]

    def _from_row_parts(self, parts: Iterator[Tensor], move: Move) -> NumbersKind:
        return self._holding(next(parts), None if self.valid is None else next(parts))

    def _slice(self, start: int, stop: int, valid: Tensor | None) -> NumbersKind:
        return self._holding(between(self.values, start, stop), valid)

    def _stepped(self, step: int) -> NumbersKind:
        return self._from_row_parts(iter([part[::step] for part in self._row_parts()]), Move(True))

    def _join(
        self, columns: Sequence[Any], valid: Tensor | None, packed: bool
    ) -> Tensor | NumbersKind:
        return join_numbers(columns, valid)

    def _blank(self, count: int) -> Tensor | NumbersKind:
        return self._holding(self.values.new_zeros((count, *self.shape[1:])), None)

    def _compact(self) -> NumbersKind:
        return self._map_tensors(lambda part: part.clone())

    def _entry(self, row: int) -> NumbersKind:
        return self._from_row_parts(iter([part[row] for part in self._row_parts()]), Move(True))

    def _to_python(self, as_bytes: bool) -> Any:
        return self.values.tolist()


@dataclass(frozen=True, eq=False, repr=False)
class MaskedKind(NumbersKind):
    values: Tensor
    valid: Tensor

    _new: ClassVar[type[MaskedKind]]

    def _check_parts(self) -> None:
        require_tensor("values", self.values)
        require_tensor("valid", self.valid)
        check_mask("valid", self.valid, tuple(self.shape[: self.valid.dim()]), self.device)

    def _row_mask(self) -> Tensor:
        # One flag stands for a whole vector in a row that was taken out of its column.
        return self.valid.expand(self.rows) if self.valid.dim() == 0 else self.valid
