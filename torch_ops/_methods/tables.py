"""The methods of records, and of lists of them, that go by the values of some fields."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Generic, TypeVar

from typing_extensions import Self

from .._algorithms import tables
from .._columns.kind import Kind

Lists = TypeVar("Lists")
"""`Ragged`, for the classes that come late enough to name it."""


class Tables(Kind, Generic[Lists]):
    """These take a `Record` for one table, and each innermost list of records for one of its own.

    The keys are fields of numbers or strings.
    """

    def sort_by(self, keys: str | Sequence[str], descending: bool | Sequence[bool] = False) -> Self:
        """The records in the order of the keys: stably, with NaN largest and missing keys last.

        >>> rows = Record.from_list([{"k": "b", "t": 1}, {"k": "a", "t": 2}, {"k": "b", "t": 3}])
        >>> rows.sort_by(["k", "t"], descending=[False, True])["t"]
        tensor([2, 3, 1])
        """
        return tables.sort_by(self, keys, descending)

    def group_by(self, keys: str | Sequence[str]) -> tuple[Self, Lists]:
        """The distinct keys, in the order of first appearance, and a list of records for each.

        A group keeps the order of its records. A missing key is a key, and so is NaN.

        >>> rows = Record.from_list([{"k": "b", "t": 1}, {"k": "a", "t": 2}, {"k": "b", "t": 3}])
        >>> keys, groups = rows.group_by("k")
        >>> keys["k"], groups["t"].tolist()
        (Strings(['b', 'a']), [[1, 3], [2]])
        """
        return tables.group_by(self, keys)
