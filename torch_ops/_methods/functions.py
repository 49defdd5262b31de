"""The public functions on columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias, overload

from torch import Tensor

from .._algorithms import attention as attending
from .._algorithms import combine, hashing, lookup, regroup, select
from .._algorithms import concatenate as joining
from .._algorithms import where as choosing
from .._algorithms.fields import zip_columns
from .._algorithms.levels import resolve_axis
from .masked import Masked
from .nested import Column, Ragged, Record
from .strings import Strings

Keys: TypeAlias = Strings | Tensor | Masked
"""Strings, or integers of any dtype."""


@overload
def take(table: Column, index: Ragged, *, axis: int = 0, check: bool = True) -> Ragged: ...
@overload
def take(table: Tensor | Masked, index: Tensor | Masked, *, check: bool = True) -> Masked: ...
@overload
def take(table: Strings, index: Tensor | Masked, *, check: bool = True) -> Strings: ...
@overload
def take(table: Ragged, index: Tensor | Masked, *, check: bool = True) -> Ragged: ...
@overload
def take(table: Record, index: Tensor | Masked, *, check: bool = True) -> Record: ...
@overload
def take(
    table: Column, index: Column, *, axis: int = 0, check: bool = True
) -> Masked | Strings | Ragged | Record: ...
def take(
    table: Column, index: Column, *, axis: int = 0, check: bool = True
) -> Masked | Strings | Ragged | Record:
    """The rows of `table` at `index`, in its structure. A negative entry gives a missing item.

    An entry beyond the table raises IndexError; with `check=False` it gives a missing item too, and
    nothing is read back. It sees only the table, and so not an embedding's `padding_idx`: make
    those entries negative.

    With an `axis` above 0, it takes within each list along that axis: `index` has a list of
    positions for each list, or one position.

    >>> take(torch.tensor([10, 20]), Ragged.from_list([[1, -1], [0]])).tolist()
    [[20, None], [10]]
    """
    if axis != 0 and (level := resolve_axis(table, axis)) > 0:
        return select.take_within(table, index, level, check)
    return select.take(table, index, check)


_Branch: TypeAlias = Column | complex | str | bytes


@overload
def where(condition: Ragged, chosen: _Branch, otherwise: _Branch) -> Ragged: ...
@overload
def where(
    condition: Tensor | Masked, chosen: Strings | str | bytes, otherwise: Strings | str | bytes
) -> Strings: ...
@overload
def where(condition: Column, chosen: _Branch, otherwise: _Branch) -> Column: ...
def where(condition: Column, chosen: _Branch, otherwise: _Branch) -> Column:
    """As `torch.where`, but the branches may also be `Strings` or single strings.

    The result is missing where the condition is, or the branch that it chooses.

    >>> names = Strings.from_list(["ann", "", None])
    >>> where(names == "", "unknown", names)
    Strings(['ann', 'unknown', None])
    """
    return choosing.where(condition, chosen, otherwise)


@overload
def concatenate(columns: Sequence[Ragged], axis: int = 0) -> Ragged: ...
@overload
def concatenate(columns: Sequence[Strings], axis: int = 0) -> Strings: ...
@overload
def concatenate(columns: Sequence[Record], axis: int = 0) -> Record: ...
@overload
def concatenate(columns: Sequence[Column], axis: int = 0) -> Column: ...
@overload
def concatenate(columns: Sequence[Column | float | str | bytes], axis: int) -> Ragged: ...
def concatenate(columns: Sequence[Column | float | str | bytes], axis: int = 0) -> Column:
    """Joins columns along rows, or within the lists along `axis`, where a missing list is empty.

    Within the innermost lists, a number or a string adds one item to every list, and a column with
    a row per list adds that row. No size is read back, so the result has room for the whole buffers
    of the columns.

    >>> x = Ragged.from_list([[1, 2], [3]])
    >>> concatenate([x, x * 10], axis=1).tolist()
    [[1, 2, 10, 20], [3, 30]]
    >>> concatenate([101, x, x.num()], axis=1).tolist()
    [[101, 1, 2, 2], [101, 3, 1]]
    """
    return joining.concatenate(columns, axis)


@overload
def zip_fields(fields: Mapping[str, Column], depth: Literal[0]) -> Record: ...
@overload
def zip_fields(fields: Mapping[str, Ragged], depth: int | None = None) -> Ragged: ...
@overload
def zip_fields(fields: Mapping[str, Column], depth: int | None = None) -> Ragged | Record: ...
def zip_fields(fields: Mapping[str, Column], depth: int | None = None) -> Ragged | Record:
    """Lists of records, from columns whose lists are equally long. They then share their offsets.

    A field with fewer list levels is repeated, and a list is missing where any field's is. With
    `depth`, only that many levels are shared, and the fields keep those below.

    >>> zip_fields({"pt": Ragged.from_list([[5, 7], []]), "run": torch.tensor([1, 2])}).tolist()
    [[{'pt': 5, 'run': 1}, {'pt': 7, 'run': 1}], []]
    """
    return zip_columns(fields, depth)


@overload
def cartesian(
    columns: Sequence[Ragged],
    axis: int = 1,
    *,
    nested: bool = False,
    capacity: int,
    check: Literal[False],
) -> tuple[tuple[Ragged, ...], Tensor]: ...
@overload
def cartesian(
    columns: Sequence[Ragged],
    axis: int = 1,
    *,
    nested: bool = False,
    capacity: int | None = None,
    check: bool = True,
) -> tuple[Ragged, ...]: ...
def cartesian(
    columns: Sequence[Ragged],
    axis: int = 1,
    *,
    nested: bool = False,
    capacity: int | None = None,
    check: bool = True,
) -> tuple[Ragged, ...] | tuple[tuple[Ragged, ...], Tensor]:
    """Every tuple with one item from each column's list, in lexical order, as a column a member.

    `nested` adds a list level per column after the first, so tuples are grouped by their members.

    >>> a, b = cartesian([Ragged.from_list([[1, 2]]), Ragged.from_list([["x", "y"]])], nested=True)
    >>> a.tolist(), b.tolist()
    ([[[1, 1], [2, 2]]], [[['x', 'y'], ['x', 'y']]])
    """
    return combine.cartesian(columns, axis, nested, capacity, check, items=True)


@overload
def argcartesian(
    columns: Sequence[Ragged],
    axis: int = 1,
    *,
    nested: bool = False,
    capacity: int,
    check: Literal[False],
) -> tuple[tuple[Ragged, ...], Tensor]: ...
@overload
def argcartesian(
    columns: Sequence[Ragged],
    axis: int = 1,
    *,
    nested: bool = False,
    capacity: int | None = None,
    check: bool = True,
) -> tuple[Ragged, ...]: ...
def argcartesian(
    columns: Sequence[Ragged],
    axis: int = 1,
    *,
    nested: bool = False,
    capacity: int | None = None,
    check: bool = True,
) -> tuple[Ragged, ...] | tuple[tuple[Ragged, ...], Tensor]:
    """The positions of the members of `cartesian` in their lists."""
    return combine.cartesian(columns, axis, nested, capacity, check, items=False)


@overload
def index_in(queries: Keys, categories: Keys, unknown: int = -1, null: int = -1) -> Tensor: ...
@overload
def index_in(queries: Ragged, categories: Keys, unknown: int = -1, null: int = -1) -> Ragged: ...
@overload
def index_in(
    queries: Sequence[Keys], categories: Sequence[Keys], unknown: int = -1, null: int = -1
) -> list[Tensor]: ...
@overload
def index_in(
    queries: Sequence[Keys | Ragged], categories: Sequence[Keys], unknown: int = -1, null: int = -1
) -> list[Tensor | Ragged]: ...
def index_in(
    queries: Keys | Ragged | Sequence[Keys | Ragged],
    categories: Keys | Sequence[Keys],
    unknown: int = -1,
    null: int = -1,
) -> Tensor | Ragged | list[Tensor] | list[Tensor | Ragged]:
    """The row of `categories` that equals each query; of duplicates, the last.

    Both are strings, or both integers of any width and sign. A query that is not there gets
    `unknown` and a missing one gets `null`. Lists of columns give a list of results, and small
    columns of strings share one launch.

    >>> index_in(Strings.from_list(["b", "?", None]), Strings.from_list(["a", "b"]), null=-2)
    tensor([ 1, -1, -2])
    >>> index_in(torch.tensor([7, 8]), torch.tensor([10, 7], dtype=torch.uint8))
    tensor([ 1, -1])
    """
    if isinstance(queries, (list, tuple)):
        return lookup.index_in_many(queries, categories, unknown, null)
    return lookup.index_in(queries, categories, unknown, null)  # type: ignore[arg-type]


@overload
def hash_buckets(column: Keys, buckets: int, *, seed: int = 0) -> Tensor: ...
@overload
def hash_buckets(column: Ragged, buckets: int, *, seed: int = 0) -> Ragged: ...
def hash_buckets(column: Keys | Ragged, buckets: int, *, seed: int = 0) -> Tensor | Ragged:
    """XXH64 of each string or integer, unsigned, modulo `buckets`. A missing key gets -1.

    An integer of any width is hashed as 8 little-endian bytes. The result is the same on every
    device and in every release.

    >>> hash_buckets(Strings.from_list(["", "a", None]), 1000)
    tensor([921, 955,  -1])
    """
    return hashing.hash_buckets(column, buckets, seed)


@overload
def cross(columns: Sequence[Keys], buckets: int, *, seed: int = 0) -> Tensor: ...
@overload
def cross(columns: Sequence[Keys | Ragged], buckets: int, *, seed: int = 0) -> Ragged: ...
def cross(columns: Sequence[Keys | Ragged], buckets: int, *, seed: int = 0) -> Tensor | Ragged:
    """A bucket for each tuple of one key from every column's row, or -1 if a key is missing.

    Each key's XXH64 is the seed of the next, and the last is taken modulo `buckets`. Lists give
    their tuples in the order of `cartesian`, and a column with fewer list levels is repeated.

    >>> tags, hours = Ragged.from_list([["a", "b"], []]), torch.tensor([9, 17])
    >>> cross([tags, hours], 1000).tolist()
    [[957, 856], []]
    """
    return hashing.cross(columns, buckets, seed)


def attention(
    q: Ragged, k: Ragged, v: Ragged, *, causal: bool = False, scale: float | None = None
) -> Ragged:
    """Scaled dot-product attention of each list's queries to the keys of that list, unpadded.

    The items are `[heads, width]`, or `[width]` for one head. `k` and `v` may have other lengths
    than `q`, and fewer heads, which groups of queries then share. With `causal`, a query sees the
    keys up to its own place, and the lists must be equally long. Missing keys are skipped, and a
    query with no key gets zeros. The lengths are read back.

    >>> x = Ragged.from_counts(torch.tensor([[[1.0]], [[3.0]], [[5.0]]]), torch.tensor([2, 0, 1]))
    >>> attention(x * 0, x, x).tolist()
    [[[[2.0]], [[2.0]]], [], [[[5.0]]]]
    """
    return attending.attention(q, k, v, causal, scale)


def pack(lists: Ragged, length: int) -> Ragged:
    """Packs of `length` items, each a list of the lists in it. Only the last pack may be short.

    The lists stay in order, and one is cut where a pack is full. Those with no items are left out.
    No item is copied, and two sizes are read back.

    >>> pack(Ragged.from_list([[1, 2, 3], [4], [5, 6]]), 2).tolist()
    [[[1, 2]], [[3], [4]], [[5, 6]]]
    """
    return regroup.pack(lists, length)
