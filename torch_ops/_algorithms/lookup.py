"""Keys to codes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.strings import StringsKind
from .._columns.untyped import is_untyped
from .._library import ops
from .keys import (
    Keys,
    described,
    integer_parts,
    is_integers,
    keys_of,
    narrowed_lists,
    string_parts,
)
from .levels import with_leaf


def find(queries: Keys, keys: Keys, index: Tensor | None, unknown: int, null: int) -> Tensor:
    """The row of `keys` for each of `queries`, of the same sort. Without an index it builds one."""
    if not isinstance(keys, StringsKind) or not isinstance(queries, StringsKind):
        (ours, valid), (theirs, keys_valid) = integer_parts(queries), integer_parts(keys)
        if index is None:
            return ops.index_in_integers.default(
                ours, theirs, valid, keys_valid, unknown=unknown, null=null
            )
        return ops.lookup_integers.default(
            ours, theirs, index, valid, keys_valid, unknown=unknown, null=null
        )
    view = queries.ends is not None or keys.ends is not None
    if index is None:
        packet, rest = ops.index_in, (queries.valid, keys.valid)
    else:
        packet, rest = ops.lookup, (index, queries.valid)
    return (packet.view if view else packet.default)(
        *string_parts(queries, view),
        *string_parts(keys, view),
        *rest,
        unknown=unknown,
        null=null,
        check=False,
    )


def find_many(
    requests: Sequence[tuple[Any, Any, Tensor | None]], unknown: int, null: int
) -> list[Tensor]:
    """`find` of each (queries, keys, index). The columns of strings share one call."""
    shared = [request for request in requests if isinstance(request[1], StringsKind)]
    is_indexed = all(index is not None for _, _, index in shared)
    view = any(a.ends is not None or b.ends is not None for a, b, _ in shared)
    rows = [
        string_parts(a, view)
        + string_parts(b, view)
        + ((index, a.valid) if is_indexed else (a.valid, b.valid))
        for a, b, index in shared
    ]
    arguments = [list(argument) for argument in zip(*rows, strict=True)]
    packet = ops.lookup_many if is_indexed else ops.index_in_many
    many = packet.view if view else packet.default
    found = iter(many(*arguments, unknown=unknown, null=null, check=False) if shared else [])
    return [
        next(found) if isinstance(keys, StringsKind) else find(queries, keys, index, unknown, null)
        for queries, keys, index in requests
    ]


def matched(queries: AnyColumn, categories: AnyColumn, name: str = "queries") -> tuple[Keys, Keys]:
    """The keys of both, which must be of one sort."""
    if is_untyped(categories):
        ours = keys_of(queries, name)
        return ours, keys_of(categories, "categories", ours)
    if not isinstance(categories, StringsKind):
        if not is_integers(categories):
            raise TypeError(
                f"categories must be Strings or integers, but are {described(categories)}"
            )
        if len(categories.shape) != 1:
            raise ValueError(f"categories must be 1-D, but are {len(categories.shape)}-D")
    return keys_of(queries, name, categories), categories


def index_in(
    queries: AnyColumn, categories: AnyColumn, unknown: int = -1, null: int = -1
) -> AnyColumn:
    queries = narrowed_lists(queries)
    return with_leaf(queries, find(*matched(queries, categories), None, unknown, null))


def index_in_many(
    queries: Sequence[AnyColumn], categories: object, unknown: int = -1, null: int = -1
) -> list[AnyColumn]:
    queries = [narrowed_lists(column) for column in queries]
    if not isinstance(categories, (list, tuple)) or len(categories) != len(queries):
        for column in queries:  # a plain list of keys is the likelier mistake
            keys_of(column, "each column of queries")
        raise ValueError(f"{len(queries)} columns of queries need a list of as many categories")
    requests = [(*matched(a, b), None) for a, b in zip(queries, categories, strict=True)]
    results = find_many(requests, unknown, null)
    return [with_leaf(column, codes) for column, codes in zip(queries, results, strict=True)]
