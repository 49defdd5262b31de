"""Strings to codes, for containers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _containers as c
from . import _rows
from ._library import ops


def _holds_nothing(leaf: object) -> bool:
    """Data with no item present cannot show its type, and is read in as numbers."""
    if (
        not isinstance(leaf, (Tensor, c.Masked))
        or len(leaf.shape) != 1
        or torch.compiler.is_compiling()
    ):
        return False
    return len(leaf) == 0 if isinstance(leaf, Tensor) else not leaf.valid.any()


def strings_of(column: object, name: str) -> c.Strings:
    """The strings of a column, under any list levels."""
    leaf = _rows.leaf_of(column)
    if _holds_nothing(leaf):
        nowhere = torch.zeros(_rows.rows(leaf) + 1, dtype=torch.int64, device=leaf.device)
        return c.Strings(nowhere.new_empty(0, dtype=torch.uint8), nowhere, _rows.valid_of(leaf))
    if not isinstance(leaf, c.Strings):
        raise TypeError(
            f"{name} must be Strings or a Ragged of them, but got {type(leaf).__name__}; "
            "see Strings.from_list and from_arrow"
        )
    return leaf


def _categories(column: object) -> c.Strings:
    if not isinstance(column, c.Strings):
        raise TypeError(f"categories must be Strings, but are {type(column).__name__}")
    return column


def parts(strings: c.Strings, as_view: bool) -> tuple[Tensor, ...]:
    """A column as the arguments of an operator, or of its `.view` overload."""
    return (
        (strings.data, strings.starts, strings.stops) if as_view else (strings.data, strings.bounds)
    )


def index_in(
    queries: c.Strings | c.Ragged | Sequence[c.Strings | c.Ragged],
    categories: c.Strings | Sequence[c.Strings],
    unknown: int = -1,
    null: int = -1,
) -> Any:
    """The row of `categories` that has each query's bytes; of duplicates, the last.

    A query that is not there gets `unknown` and a missing one gets `null`. Lists of columns give a
    list of results, from one launch if they are small.
    """
    if not isinstance(queries, (list, tuple)):
        ours, theirs = strings_of(queries, "queries"), _categories(categories)
        view = ours.ends is not None or theirs.ends is not None
        codes = (ops.index_in.view if view else ops.index_in.default)(
            *parts(ours, view), *parts(theirs, view), ours.valid, theirs.valid,
            unknown=unknown, null=null, check=False,
        )  # fmt: skip
        return _rows.with_leaf(queries, codes)

    columns = [strings_of(column, "queries") for column in queries]
    if not isinstance(categories, (list, tuple)) or len(categories) != len(columns):
        raise ValueError(f"{len(columns)} columns of queries need a list of as many categories")
    vocabs = [_categories(column) for column in categories]
    if len(columns) == 0:
        return []
    view = any(strings.ends is not None for strings in columns + vocabs)
    rows = [parts(a, view) + parts(b, view) for a, b in zip(columns, vocabs, strict=True)]
    results = (ops.index_in_many.view if view else ops.index_in_many.default)(
        *[list(argument) for argument in zip(*rows, strict=True)],
        [strings.valid for strings in columns],
        [strings.valid for strings in vocabs],
        unknown=unknown,
        null=null,
        check=False,
    )
    return [_rows.with_leaf(column, codes) for column, codes in zip(queries, results, strict=True)]
