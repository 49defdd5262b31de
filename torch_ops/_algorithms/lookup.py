"""Strings to codes, and comparisons of strings."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.rows import is_untyped, narrowed, row_count, valid_of, with_valid
from .._columns.sizes import require_same_size
from .._columns.strings import StringsKind, empty_strings, one_string
from .._columns.tensors import both
from .._library import ops
from .elementwise import as_operand, pointwise
from .levels import leaf_of, with_leaf
from .line_up import leader, line_up, prepared, trim_operands


def _holds_nothing(leaf: object) -> bool:
    """Numbers with no item present, which is how pandas and others store blank strings."""
    if not isinstance(leaf, (Tensor, MaskedKind)) or len(leaf.shape) != 1:
        return False
    if is_untyped(leaf) or torch.compiler.is_compiling():
        return is_untyped(leaf)
    return len(leaf) == 0 if isinstance(leaf, Tensor) else not leaf.valid.any()


def strings_of(column: object, name: str) -> StringsKind:
    """The strings of a column, under any list levels."""
    leaf = leaf_of(column)
    if isinstance(leaf, StringsKind):
        return leaf
    if not _holds_nothing(leaf):
        fields = f" of the fields {leaf.fields}" if hasattr(leaf, "fields") else ""
        raise TypeError(
            f"{name} must be Strings or a Ragged of them, but got {type(leaf).__name__}{fields}; "
            "see Strings.from_list and from_arrow"
        )
    return empty_strings(row_count(leaf), valid_of(leaf), leaf.device)


def narrowed_lists(column: Any) -> Any:
    """A lookup touches only the visible strings of a plain column, so that needs no read-back."""
    return column if isinstance(column, StringsKind) else narrowed(column)


def _categories(column: object) -> StringsKind:
    if not isinstance(column, StringsKind) and not is_untyped(column):
        raise TypeError(f"categories must be Strings, but are {type(column).__name__}")
    return strings_of(column, "categories")


def parts(strings: StringsKind, as_view: bool) -> tuple[Tensor, ...]:
    """A column as the arguments of an operator, or of its `.view` overload."""
    return (
        (strings.data, strings.starts, strings.stops) if as_view else (strings.data, strings.bounds)
    )


def index_in(queries: Any, categories: Any, unknown: int = -1, null: int = -1) -> Any:
    queries = narrowed_lists(queries)
    ours, theirs = strings_of(queries, "queries"), _categories(categories)
    view = ours.ends is not None or theirs.ends is not None
    codes = (ops.index_in.view if view else ops.index_in.default)(
        *parts(ours, view), *parts(theirs, view), ours.valid, theirs.valid,
        unknown=unknown, null=null, check=False,
    )  # fmt: skip
    return with_leaf(queries, codes)


def index_in_many(
    queries: Sequence[Any], categories: Any, unknown: int = -1, null: int = -1
) -> list[Any]:
    queries = [narrowed_lists(column) for column in queries]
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
    return [with_leaf(column, codes) for column, codes in zip(queries, results, strict=True)]


def _equal_rows(ours: StringsKind, theirs: StringsKind) -> Tensor:
    """Whatever their masks say. `theirs` may have one row for all."""
    view = ours.ends is not None or theirs.ends is not None
    equal = ops.equal_strings.view if view else ops.equal_strings.default
    return equal(*parts(ours, view), *parts(theirs, view), check=False)


def _equal_within_lists(operands: Sequence[Any]) -> Any:
    lead = leader(operands)
    if lead is None:
        ours, theirs = operands
        require_same_size(theirs.rows, ours.rows, "operands must have as many rows")
        return with_valid(_equal_rows(ours, theirs), both(ours.valid, theirs.valid))
    lead, contents = line_up(lead, operands)
    content = _equal_within_lists(trim_operands(contents, lead.offsets))
    return RaggedKind._new(content, lead.offsets, lead.valid)


def _equal_strings(x: Any, other: Any) -> Any:
    name = "what strings are compared with"
    if not isinstance(other, (str, bytes)):
        return _equal_within_lists(
            [with_leaf(y, strings_of(y, name)) for y in prepared((x, other))]
        )
    x = narrowed_lists(x)
    ours = strings_of(x, name)
    return with_leaf(x, with_valid(_equal_rows(ours, one_string(other, ours.device)), ours.valid))


def compare(function: Callable[[Any, Any], Any], x: Any, other: Any) -> Any:
    """`==` or `!=`, of numbers or of strings."""
    leaf = leaf_of(x)
    is_text = isinstance(leaf, StringsKind) or (
        isinstance(leaf_of(other), (str, bytes, StringsKind)) and is_untyped(leaf)
    )
    if not is_text:
        return pointwise(function, (x, as_operand(other)))
    equal = _equal_strings(x, other)
    if function is operator.eq:
        return equal
    flags = leaf_of(equal)
    return with_leaf(equal, with_valid(~with_valid(flags, None), valid_of(flags)))
