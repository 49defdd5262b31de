"""The method that makes lists of any column."""

from __future__ import annotations

from typing import Generic, TypeVar

from .._algorithms import missing
from .._columns.kind import Kind

Lists = TypeVar("Lists")
"""`Ragged`, for the classes that come late enough to name it."""


class Singletons(Kind, Generic[Lists]):
    def singletons(self, axis: int = 0) -> Lists:
        """Each entry along `axis` as a list of one, or an empty list if it is missing.

        >>> Masked.from_list([1, None]).singletons().tolist()
        [[1], []]
        """
        return missing.singletons(self, axis)
