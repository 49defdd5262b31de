"""The methods of the containers whose kind no selection of rows can change."""

from __future__ import annotations

from typing import Generic, Literal, TypeVar, overload

from torch import Tensor
from typing_extensions import Self

from .._algorithms import missing, select
from .._columns.kind import AnyColumn
from .container import Container

Chooser = TypeVar("Chooser", bound=AnyColumn)
"""A mask or an index."""


class Selectable(Container, Generic[Chooser]):
    @overload
    def select(
        self, chooser: Chooser, *, capacity: int, check: Literal[False]
    ) -> tuple[Self, Tensor]: ...
    @overload
    def select(
        self, chooser: Chooser, *, capacity: int | None = None, check: bool = True
    ) -> Self: ...
    def select(
        self, chooser: Chooser, *, capacity: int | None = None, check: bool = True
    ) -> Self | tuple[Self, Tensor]:
        """`self[chooser]`: a tensor or `Masked` chooses rows, and a `Ragged` chooses items.

        `capacity` bounds the one size that would be read back: the entries that a mask keeps, or
        the items in the lists that an index picks.

        >>> x = Ragged.from_list([[1, -2], [3]])
        >>> x.select(x > 0, capacity=4).tolist()
        [[1], [3]]
        """
        return select.select(self, chooser, capacity, check)

    @overload
    def drop_none(
        self, axis: int | None = None, *, capacity: int, check: Literal[False]
    ) -> tuple[Self, Tensor]: ...
    @overload
    def drop_none(
        self, axis: int | None = None, *, capacity: int | None = None, check: bool = True
    ) -> Self: ...
    def drop_none(
        self, axis: int | None = None, *, capacity: int | None = None, check: bool = True
    ) -> Self | tuple[Self, Tensor]:
        """Removes what is missing along `axis`, or at every level. NaN is not missing.

        A record stays even if its fields are missing. With every level, `capacity` counts the
        innermost items, and the rows cannot be missing: their number would have to be read back.

        >>> Ragged.from_list([[1, None], None]).drop_none().tolist()
        [[1]]
        """
        return missing.drop_none(self, axis, capacity, check)
