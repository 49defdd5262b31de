"""The public class for strings."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, overload

from torch import Tensor

from .._algorithms import distinct, factories, indexing, missing, sort
from .._algorithms.compare import compare
from .._columns.sizes import bounded
from .._columns.strings import StringsKind
from .._interop import constants, python_lists
from .._interop.host import Device
from .masked import Masked, Rows
from .selectable import Selectable


@dataclass(frozen=True, eq=False, repr=False)
class Strings(Selectable[Tensor | Masked], StringsKind):
    """Byte strings in `data`. `bounds` holds offsets or, in a view, the starts that go with `ends`.

    Equality is on bytes. Slicing and indexing give views, which move no bytes. The constructor
    checks nothing: use a factory.

    >>> Strings.from_list(["red", None, "green"])[::2]
    Strings(['red', 'green'])
    """

    @staticmethod
    def from_offsets(data: Tensor, offsets: Tensor, valid: Tensor | None = None) -> Strings:
        """String i is `data[offsets[i]:offsets[i + 1]]`, and missing where `valid` is false."""
        return factories.strings_from_offsets(data, offsets, valid)

    @staticmethod
    def from_ranges(
        data: Tensor, starts: Tensor, stops: Tensor, valid: Tensor | None = None
    ) -> Strings:
        """String i is `data[starts[i]:stops[i]]`. Strings may overlap and come in any order."""
        return factories.strings_from_ranges(data, starts, stops, valid)

    @staticmethod
    def from_list(items: Iterable[str | bytes | None], *, device: Device = None) -> Strings:
        """A `str` is stored as UTF-8. None, NaN and pandas' NA are missing."""
        return python_lists.strings_from_list(items, device)

    @overload
    def __getitem__(self, key: int) -> str | bytes | None: ...
    @overload
    def __getitem__(self, key: Rows) -> Strings: ...
    def __getitem__(self, key: int | Rows) -> Strings | str | bytes | None:
        """One string by its number, or a view of the rows of a slice, mask or index."""
        return indexing.getitem(self, python_lists.as_key(key, self))

    def eq(self, other: str | bytes | Strings) -> Tensor | Masked:
        """`self == other`, which is missing where either is.

        >>> (Strings.from_list(["a", None, "b"]) == "a").tolist()
        [True, None, False]
        """
        return compare(operator.eq, self, other)

    def ne(self, other: str | bytes | Strings) -> Tensor | Masked:
        """`self != other`, which is missing where either is."""
        return compare(operator.ne, self, other)

    __eq__ = eq  # type: ignore[assignment]
    __ne__ = ne  # type: ignore[assignment]
    __hash__ = object.__hash__

    def isin(self, values: Strings | Sequence[str | bytes | None]) -> Tensor | Masked:
        """Whether each string is among `values`. It is missing for a missing one.

        >>> Strings.from_list(["a", None, "b"]).isin(["b", "c"]).tolist()
        [False, None, True]
        """
        return distinct.isin(self, constants.as_values(values, self))

    def is_none(self, axis: int = 0) -> Tensor:
        """True where a string is missing."""
        return missing.is_none(self, axis)

    def fill_none(self, value: str | bytes, axis: int = -1) -> Strings:
        """`value` wherever a string is missing.

        >>> Strings.from_list(["a", None]).fill_none("?")
        Strings(['a', '?'])
        """
        return missing.fill_none(self, value, axis)

    @overload
    def unique(self, *, capacity: int, check: Literal[False]) -> tuple[Unique, Tensor]: ...
    @overload
    def unique(self, *, capacity: int | None = None, check: bool = True) -> Unique: ...
    def unique(
        self, *, capacity: int | None = None, check: bool = True
    ) -> Unique | tuple[Unique, Tensor]:
        """The distinct strings. Within a `capacity`, the rows beyond them are missing.

        >>> Strings.from_list(["b", "a", None, "b"]).unique()
        Unique(strings=Strings(['b', 'a']), counts=tensor([2, 1]), inverse=tensor([ 0,  1, -1,  0]))
        """
        strings, counts, inverse, needed = sort.unique_strings(self, capacity)
        return bounded(Unique(strings, counts, inverse), needed, capacity, check)

    def argsort(self) -> Tensor:
        """The stable order by bytes, with missing strings last.

        >>> Strings.from_list([None, "b", "a"]).argsort()
        tensor([2, 1, 0])
        """
        return sort.argsort_strings(self)


class Unique(NamedTuple):
    """What `Strings.unique` returns.

    `strings` is a view of the distinct strings in order of first appearance, and `counts` says how
    often each occurs. `inverse` has each row's place in `strings`, or -1 for a missing one.
    """

    strings: Strings
    counts: Tensor
    inverse: Tensor
