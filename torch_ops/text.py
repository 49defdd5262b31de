"""Splitting, cleaning and parsing UTF-8 text, in `Strings` or in a `Ragged` of them at any depth.

A missing string gives a missing result. Positions and lengths count code points, and a byte that is
not UTF-8 counts as one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, TypeAlias, TypeVar, overload

import torch
from torch import Tensor

from ._algorithms import normalization as _steps
from ._algorithms import text as _text
from ._methods.masked import Masked
from ._methods.nested import Ragged
from ._methods.strings import Strings

__all__ = [
    "char_ngrams",
    "concat",
    "contains",
    "ends_with",
    "join",
    "length",
    "lower",
    "ngrams",
    "normalize",
    "parse",
    "replace",
    "slice",
    "split",
    "starts_with",
    "strip",
    "strip_accents",
    "upper",
]

_Text = TypeVar("_Text", Strings, Ragged)
_Form: TypeAlias = Literal["NFC", "NFD", "NFKC", "NFKD"]
_Patterns: TypeAlias = str | bytes | Sequence[str | bytes]


@overload
def split(
    x: Strings | Ragged,
    separator: str | bytes | None = None,
    max_splits: int = -1,
    *,
    capacity: int,
    check: Literal[False],
) -> tuple[Ragged, Tensor]: ...
@overload
def split(
    x: Strings | Ragged,
    separator: str | bytes | None = None,
    max_splits: int = -1,
    *,
    capacity: int | None = None,
    check: bool = True,
) -> Ragged: ...
def split(
    x: Strings | Ragged,
    separator: str | bytes | None = None,
    max_splits: int = -1,
    *,
    capacity: int | None = None,
    check: bool = True,
) -> Ragged | tuple[Ragged, Tensor]:
    """A list of fields for each string, as `str.split` gives. They are views of its bytes.

    With no separator, fields are the runs of characters that are not spaces. A `capacity` counts
    fields.

    >>> text.split(Strings.from_list(["Drama|Comedy", "", None]), "|").tolist()
    [['Drama', 'Comedy'], [''], None]
    """
    return _text.split(x, separator, max_splits, capacity, check)


def strip(x: _Text, characters: str | bytes | None = None) -> _Text:
    """A view of each string without these characters at either end; by default, without spaces.

    >>> text.strip(Strings.from_list(["(Up)", "¿Qué?"]), "()¿?")
    Strings(['Up', 'Qué'])
    """
    return _text.strip(x, characters)


def slice(x: _Text, start: int | None = None, stop: int | None = None) -> _Text:
    """A view of `string[start:stop]` for each string.

    >>> text.slice(Strings.from_list(["mañana", "y"]), -4, -1)
    Strings(['ñan', ''])
    """
    return _text.sliced(x, start, stop)


@overload
def length(x: Strings) -> Tensor | Masked: ...
@overload
def length(x: Ragged) -> Ragged: ...
def length(x: Strings | Ragged) -> Tensor | Masked | Ragged:
    """The number of code points in each string.

    >>> text.length(Strings.from_list(["mañana", ""]))
    tensor([6, 0])
    """
    return _text.length(x)


@overload
def lower(x: _Text, *, capacity: int, check: Literal[False]) -> tuple[_Text, Tensor]: ...
@overload
def lower(x: _Text, *, capacity: int | None = None, check: bool = True) -> _Text: ...
def lower(
    x: _Text, *, capacity: int | None = None, check: bool = True
) -> _Text | tuple[_Text, Tensor]:
    """Each code point in lower case, whatever stands around it. A `capacity` counts bytes.

    >>> text.lower(Strings.from_list(["Ça VA"]))
    Strings(['ça va'])
    """
    return _text.change_case(x, "lower", capacity, check)


@overload
def upper(x: _Text, *, capacity: int, check: Literal[False]) -> tuple[_Text, Tensor]: ...
@overload
def upper(x: _Text, *, capacity: int | None = None, check: bool = True) -> _Text: ...
def upper(
    x: _Text, *, capacity: int | None = None, check: bool = True
) -> _Text | tuple[_Text, Tensor]:
    """Each code point in upper case, and never as several. A `capacity` counts bytes.

    >>> text.upper(Strings.from_list(["Straße"]))
    Strings(['STRAẞE'])
    """
    return _text.change_case(x, "upper", capacity, check)


@overload
def normalize(
    x: _Text, form: _Form, *, capacity: int, check: Literal[False]
) -> tuple[_Text, Tensor]: ...
@overload
def normalize(
    x: _Text, form: _Form, *, capacity: int | None = None, check: bool = True
) -> _Text: ...
def normalize(
    x: _Text, form: _Form, *, capacity: int | None = None, check: bool = True
) -> _Text | tuple[_Text, Tensor]:
    """Each string in one of Unicode's four normal forms. A `capacity` counts bytes.

    >>> text.normalize(Strings.from_list(["ﬁn ²"]), "NFKC")
    Strings(['fin 2'])
    """
    if form not in _steps.FORMS:
        raise ValueError(f"form of text.normalize must be NFC, NFD, NFKC or NFKD, but is {form!r}")
    return _text.normalize(x, "normalize", _steps.FORMS[form], capacity, check)


@overload
def strip_accents(x: _Text, *, capacity: int, check: Literal[False]) -> tuple[_Text, Tensor]: ...
@overload
def strip_accents(x: _Text, *, capacity: int | None = None, check: bool = True) -> _Text: ...
def strip_accents(
    x: _Text, *, capacity: int | None = None, check: bool = True
) -> _Text | tuple[_Text, Tensor]:
    """Each string in NFD, without its nonspacing marks. A `capacity` counts bytes.

    >>> text.strip_accents(Strings.from_list(["Crème brûlée", "Søren"]))
    Strings(['Creme brulee', 'Søren'])
    """
    return _text.normalize(x, "strip_accents", _steps.NFD | _steps.STRIP_ACCENTS, capacity, check)


def replace(x: _Text, old: str | bytes, new: str | bytes) -> _Text:
    """Each string with `new` wherever it has `old`, as `str.replace` gives it.

    >>> text.replace(Strings.from_list(["a<br>b<br>", None]), "<br>", " ")
    Strings(['a b ', None])
    """
    return _text.replace(x, old, new)


@overload
def concat(parts: Sequence[Strings | str | bytes]) -> Strings: ...
@overload
def concat(parts: Sequence[Strings | Ragged | str | bytes]) -> Strings | Ragged: ...
def concat(parts: Sequence[Strings | Ragged | str | bytes]) -> Strings | Ragged:
    """The parts end to end, row by row. Columns broadcast, and it is missing if one of them is.

    >>> text.concat(["query: ", Strings.from_list(["rain", None]), "?"])
    Strings(['query: rain?', None])
    """
    return _text.concat(parts)


@overload
def char_ngrams(
    x: Strings | Ragged, n: int, *, capacity: int, check: Literal[False]
) -> tuple[Ragged, Tensor]: ...
@overload
def char_ngrams(
    x: Strings | Ragged, n: int, *, capacity: int | None = None, check: bool = True
) -> Ragged: ...
def char_ngrams(
    x: Strings | Ragged, n: int, *, capacity: int | None = None, check: bool = True
) -> Ragged | tuple[Ragged, Tensor]:
    """Each run of `n` code points in each string, as a view. A `capacity` counts the runs.

    >>> text.char_ngrams(Strings.from_list(["niño", "no"]), 3).tolist()
    [['niñ', 'iño'], []]
    """
    return _text.char_ngrams(x, n, capacity, check)


@overload
def contains(x: Strings, s: _Patterns) -> Tensor | Masked: ...
@overload
def contains(x: Ragged, s: _Patterns) -> Ragged: ...
def contains(x: Strings | Ragged, s: _Patterns) -> Tensor | Masked | Ragged:
    """Whether `s`, or any of several, occurs in each string. They are taken literally.

    >>> text.contains(Strings.from_list(["a.b", "ab", None]), ".").tolist()
    [True, False, None]
    >>> text.contains(Strings.from_list(["hail", "sun", "snowy"]), ["snow", "hail"])
    tensor([ True, False,  True])
    """
    if isinstance(s, (list, tuple)):
        return _text.contains_any(x, s)
    return _text.search(x, s, "contains")


@overload
def starts_with(x: Strings, s: str | bytes) -> Tensor | Masked: ...
@overload
def starts_with(x: Ragged, s: str | bytes) -> Ragged: ...
def starts_with(x: Strings | Ragged, s: str | bytes) -> Tensor | Masked | Ragged:
    """Whether each string begins with `s`.

    >>> text.starts_with(Strings.from_list(["The Ring", "Thelma"]), "The ")
    tensor([ True, False])
    """
    return _text.search(x, s, "starts_with")


@overload
def ends_with(x: Strings, s: str | bytes) -> Tensor | Masked: ...
@overload
def ends_with(x: Ragged, s: str | bytes) -> Ragged: ...
def ends_with(x: Strings | Ragged, s: str | bytes) -> Tensor | Masked | Ragged:
    """Whether each string ends with `s`.

    >>> text.ends_with(Strings.from_list(["a.png", "png"]), ".png")
    tensor([ True, False])
    """
    return _text.search(x, s, "ends_with")


@overload
def join(
    lists: Ragged, separator: str | bytes, *, capacity: int, check: Literal[False]
) -> tuple[Strings | Ragged, Tensor]: ...
@overload
def join(
    lists: Ragged, separator: str | bytes, *, capacity: int | None = None, check: bool = True
) -> Strings | Ragged: ...
def join(
    lists: Ragged, separator: str | bytes, *, capacity: int | None = None, check: bool = True
) -> Strings | Ragged | tuple[Strings | Ragged, Tensor]:
    """One string for each innermost list. Missing strings are skipped.

    A `capacity` counts the bytes of all the strings, and a separator for each.

    >>> text.join(Ragged.from_list([["a", None, "b"], [], None]), ", ")
    Strings(['a, b', '', None])
    """
    return _text.join(lists, separator, capacity, check)


@overload
def ngrams(
    lists: Ragged, n: int, separator: str | bytes, *, capacity: int, check: Literal[False]
) -> tuple[Ragged, Tensor]: ...
@overload
def ngrams(
    lists: Ragged,
    n: int,
    separator: str | bytes,
    *,
    capacity: int | None = None,
    check: bool = True,
) -> Ragged: ...
def ngrams(
    lists: Ragged,
    n: int,
    separator: str | bytes,
    *,
    capacity: int | None = None,
    check: bool = True,
) -> Ragged | tuple[Ragged, Tensor]:
    """Each run of `n` strings in an innermost list, joined. It is missing if one of them is.

    They overlap in one buffer, so a `capacity` counts as in `join`, whatever `n` is.

    >>> text.ngrams(Ragged.from_list([["to", "be", "or"], ["not"]]), 2, " ").tolist()
    [['to be', 'be or'], []]
    """
    return _text.ngrams(lists, n, separator, capacity, check)


@overload
def parse(x: Strings, dtype: torch.dtype, *, strict: bool = True) -> Masked: ...
@overload
def parse(x: Ragged, dtype: torch.dtype, *, strict: bool = True) -> Ragged: ...
def parse(x: Strings | Ragged, dtype: torch.dtype, *, strict: bool = True) -> Masked | Ragged:
    """The number that each string spells. A blank string gives a missing value.

    Other text, or an integer that the dtype cannot hold, raises an error that names its row. With
    `strict=False` it is missing too, and nothing is read back. Floats are correctly rounded, and
    may be `inf` or `nan`.

    >>> text.parse(Strings.from_list([" -12 ", ""]), torch.int8).tolist()
    [-12, None]
    >>> text.parse(Strings.from_list(["7", "1.5", "300"]), torch.int8, strict=False).tolist()
    [7, None, None]
    """
    return _text.parse(x, dtype, strict)
