"""Which code a key gets: the early entries come first, then any buckets, then the late entries."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .._algorithms import hashing, lookup
from .._algorithms.keys import Keys, is_integers, keys_of, narrowed_lists
from .._algorithms.levels import leaf_of, with_leaf
from .._columns.kind import AnyColumn
from .._columns.rows import row_count, valid_of, values_of, with_valid
from .._columns.untyped import is_untyped
from .keys import no_keys_like, sort_of
from .table import Table


def queries_for(table: Table, column: AnyColumn, name: str) -> Keys:
    """The keys of a column, of the table's sort. An empty table takes either sort."""
    is_open = row_count(table.first) == 0 and not is_untyped(leaf_of(column))
    return keys_of(column, name, None if is_open else table.first)


def rows_of(table: Table, queries: Keys, unknown: int, null: int) -> Tensor:
    if sort_of(queries) != sort_of(table.first):
        return lookup.find(queries, no_keys_like(queries), None, unknown, null)
    return table.rows(queries, unknown, null)


def codes_of(table: Table, queries: Keys, unknown: int, null: int, buckets: int) -> Tensor:
    if buckets == 0:
        return rows_of(table, queries, unknown, null)
    early = table.early
    unseen, missing = -2 if null == -1 else -1, null if null < 0 else -2
    rows = rows_of(table, queries, unseen, missing)
    codes = rows if table.first_late is None else torch.where(rows >= early, rows + buckets, rows)
    codes = codes if missing == null else codes.masked_fill(rows == missing, null)
    is_unseen = rows == unseen
    hashed = hashing.buckets_of(with_valid(queries, is_unseen), buckets)
    return torch.where(is_unseen, hashed + early, codes)


def rows_of_codes(table: Table, codes: Any, buckets: int) -> Any:
    """With -1 for a bucket. A code that is out of range stays what it is."""
    leaf = leaf_of(codes)
    if buckets == 0 or not is_integers(leaf) or not leaf.dtype.is_signed:
        return codes
    codes = narrowed_lists(codes)
    leaf = leaf_of(codes)
    values, early = values_of(leaf, "decode").long(), table.early
    is_moved = (values >= early) & (values < table.size + buckets)
    moved = (values - buckets).masked_fill(values < early + buckets, -1)
    return with_leaf(codes, with_valid(torch.where(is_moved, moved, values), valid_of(leaf)))


def require_free_codes(first: int, count: int, **taken: int) -> None:
    for name, code in taken.items():
        if first <= code < first + count:
            raise ValueError(
                f"extend: a new key would get the code {code}, which is that of {name}; give "
                f"{name} a negative code, or that of a reserved entry"
            )
