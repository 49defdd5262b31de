"""The public functions on columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, overload

from torch import Tensor

from .._algorithms import combine, lookup, select, structure
from .._algorithms.fields import zip_columns
from .masked import Masked
from .nested import Column, Ragged, Record
from .strings import Strings


@overload
def take(table: Column, index: Ragged, *, check: bool = True) -> Ragged: ...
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
    table: Column, index: Column, *, check: bool = True
) -> Masked | Strings | Ragged | Record: ...
def take(table: Column, index: Column, *, check: bool = True) -> Masked | Strings | Ragged | Record:
    """The rows of `table` at `index`, in its structure. A negative entry gives a missing item.

    An entry beyond the table raises IndexError; with `check=False` it gives a missing item too, and
    nothing is read back. It sees only the table, and so not an embedding's `padding_idx`: make
    those entries negative.

    >>> take(torch.tensor([10, 20]), Ragged.from_list([[1, -1], [0]])).tolist()
    [[20, None], [10]]
    """
    return select.take(table, index, check)


@overload
def concatenate(columns: Sequence[Ragged], axis: int = 0) -> Ragged: ...
@overload
def concatenate(columns: Sequence[Strings], axis: int = 0) -> Strings: ...
@overload
def concatenate(columns: Sequence[Record], axis: int = 0) -> Record: ...
@overload
def concatenate(columns: Sequence[Column], axis: int = 0) -> Column: ...
def concatenate(columns: Sequence[Column], axis: int = 0) -> Column:
    """Joins columns along rows, or within the lists along `axis`, where a missing list is empty.

    No size is read back, so the result has room for the whole buffers of the columns.

    >>> x = Ragged.from_list([[1, 2], [3]])
    >>> concatenate([x, x * 10], axis=1).tolist()
    [[1, 2, 10, 20], [3, 30]]
    """
    return structure.concatenate(columns, axis)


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
def index_in(
    queries: Strings, categories: Strings, unknown: int = -1, null: int = -1
) -> Tensor: ...
@overload
def index_in(queries: Ragged, categories: Strings, unknown: int = -1, null: int = -1) -> Ragged: ...
@overload
def index_in(
    queries: Sequence[Strings], categories: Sequence[Strings], unknown: int = -1, null: int = -1
) -> list[Tensor]: ...
@overload
def index_in(
    queries: Sequence[Strings | Ragged],
    categories: Sequence[Strings],
    unknown: int = -1,
    null: int = -1,
) -> list[Tensor | Ragged]: ...
def index_in(
    queries: Strings | Ragged | Sequence[Strings | Ragged],
    categories: Strings | Sequence[Strings],
    unknown: int = -1,
    null: int = -1,
) -> Tensor | Ragged | list[Tensor] | list[Tensor | Ragged]:
    """The row of `categories` that has each query's bytes; of duplicates, the last.

    A query that is not there gets `unknown` and a missing one gets `null`. Lists of columns give a
    list of results, from one launch if they are small.

    >>> index_in(Strings.from_list(["b", "?", None]), Strings.from_list(["a", "b"]), null=-2)
    tensor([ 1, -1, -2])
    """
    if isinstance(queries, (list, tuple)):
        return lookup.index_in_many(queries, categories, unknown, null)
    return lookup.index_in(queries, categories, unknown, null)
