"""Columns that have no value, and whose type nobody told: they take the type that they meet.

Data with no items, or with only nulls, gives these. Their `values` are placeholders, in whose dtype
they compute while they are alone.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from .masked import MaskedKind, NumbersKind


def untyped_of(values: Tensor, valid: Tensor | None) -> UntypedKind:
    return EmptyKind._new(values) if valid is None else NullsKind._new(values, valid)


def untyped(
    count: int | None, device: torch.device | str = "cpu", dtype: torch.dtype | None = None
) -> UntypedKind:
    """`count` missing rows of no type; for None, no rows and no mask."""
    values = torch.zeros(0 if count is None else count, dtype=dtype, device=device)
    return untyped_of(values, None if count is None else values.bool())


def is_untyped(x: object) -> bool:
    """Whether the column can still become anything. With dense dimensions it must be numbers."""
    return isinstance(x, UntypedKind) and x.values.dim() == 1


class UntypedKind(NumbersKind):
    def _holding(self, values: Tensor, valid: Tensor | None) -> UntypedKind:
        return untyped_of(values, valid)


@dataclass(frozen=True, eq=False, repr=False)
class EmptyKind(UntypedKind):
    """No items. Any rows that it has are spare room, which no list holds."""

    values: Tensor

    _new: ClassVar[type[EmptyKind]]
    valid = None

    def _entry(self, row: int) -> Tensor:  # type: ignore[override]
        return self.values[row]


@dataclass(frozen=True, eq=False, repr=False)
class NullsKind(UntypedKind, MaskedKind):
    """Only missing items."""

    _new: ClassVar[type[NullsKind]]
