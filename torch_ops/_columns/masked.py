"""Numbers, some of which are missing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .checks import check_mask, require_tensor
from .kind import Kind, Move
from .marks import UNTYPED, carry_marks, has_mark


def masked_if(values: Tensor, valid: Tensor | None) -> Any:
    return values if valid is None else MaskedKind._new(values, valid)


def join_numbers(columns: Sequence[Any], valid: Tensor | None) -> Any:
    parts = [x if isinstance(x, Tensor) else x.values for x in columns]
    # Missing dense rows may have a shape but no dtype.
    is_open = [
        part is not x and has_mark(part, UNTYPED) for part, x in zip(parts, columns, strict=True)
    ]
    if any(is_open) and not all(is_open):
        dtype = parts[is_open.index(False)].dtype
        parts = [
            part.to(dtype) if cast else part for part, cast in zip(parts, is_open, strict=True)
        ]
    return masked_if(torch.cat(parts), valid)


@dataclass(frozen=True, eq=False, repr=False)
class MaskedKind(Kind):
    values: Tensor
    valid: Tensor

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

    def _check_parts(self) -> None:
        require_tensor("values", self.values)
        require_tensor("valid", self.valid)
        check_mask("valid", self.valid, tuple(self.shape[: self.valid.dim()]), self.device)

    def _numbers(self, operation: str) -> Tensor:
        return self.values

    def _row_mask(self) -> Tensor:
        # One flag stands for a whole vector in a row that was taken out of its column.
        return self.valid.expand(self.rows) if self.valid.dim() == 0 else self.valid

    def _with_valid(self, valid: Tensor | None) -> Any:
        return masked_if(self.values, valid)

    def _map_tensors(self, function: Callable[[Tensor], Tensor]) -> Any:
        return MaskedKind._new(function(self.values), function(self.valid))

    def _row_parts(self) -> list[Tensor]:
        return [self.values, self._row_mask()]

    def _from_row_parts(self, parts: Iterator[Tensor], move: Move) -> Any:
        return MaskedKind._new(carry_marks(self.values, next(parts)), next(parts))

    def _slice(self, start: int, stop: int, valid: Tensor | None) -> Any:
        return MaskedKind._new(carry_marks(self.values, self.values[start:stop]), valid)

    def _stepped(self, step: int) -> Any:
        values = carry_marks(self.values, self.values[::step])
        return MaskedKind._new(values, self._row_mask()[::step])

    def _join(self, columns: Sequence[Any], valid: Tensor | None, packed: bool) -> Any:
        return join_numbers(columns, valid)

    def _blank(self, count: int) -> Any:
        return self.values.new_zeros((count, *self.shape[1:]))

    def _compact(self) -> Any:
        return MaskedKind._new(carry_marks(self.values, self.values.clone()), self.valid.clone())

    def _entry(self, row: int) -> Any:
        return MaskedKind._new(carry_marks(self.values, self.values[row]), self._row_mask()[row])

    def _to_python(self, as_bytes: bool) -> Any:
        return self.values.tolist()
