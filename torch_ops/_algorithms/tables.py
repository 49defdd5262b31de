"""Sorting and grouping records by some of their fields."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from .._columns.kind import AnyColumn, check_depth
from .._columns.ragged import RaggedKind
from .._columns.record import RecordKind
from .._columns.rows import family_of, narrowed, nesting, take_rows, valid_of
from .._columns.strings import StringsKind
from .._columns.tensors import pick
from .._columns.untyped import is_untyped
from .._library import ops
from .fields import select_field
from .levels import last_lists, replace_at, with_leaf
from .line_up import owners
from .sort import single_numbers, sort_keys, unique_strings

Names = str | Sequence[str]


def _key_columns(operation: str, records: AnyColumn, keys: Names) -> dict[str, AnyColumn]:
    if not isinstance(records, RecordKind) and not is_untyped(records):
        raise TypeError(f"{operation} needs records, but got {family_of(records)}; see zip_fields")
    names = [keys] if isinstance(keys, str) else list(keys)
    if len(names) == 0 or len(set(names)) < len(names):
        raise ValueError(f"{operation} needs one or more different fields, but got {names}")
    columns = {name: select_field(records, name) for name in names}
    for name, column in columns.items():
        if not isinstance(column, StringsKind):
            single_numbers(column, f"{operation} by the field {name!r}", "strings or ")
    return columns


def sort_by(x: AnyColumn, keys: Names, descending: bool | Sequence[bool]) -> AnyColumn:
    """By stable sorts, from the last key to the first."""
    x = narrowed(x)
    lists = last_lists(x)
    columns = list(_key_columns("sort_by", lists.content, keys).values())
    ways = list(descending) if isinstance(descending, Sequence) else [descending] * len(columns)
    if len(ways) != len(columns):
        raise ValueError(
            f"sort_by's descending must have a flag per key, {len(columns)}, but has {len(ways)}"
        )
    order = None
    for column, way in zip(reversed(columns), reversed(ways), strict=True):
        values, valid = sort_keys(column).detach(), valid_of(column)
        if order is not None:
            values, valid = pick(values, order), None if valid is None else pick(valid, order)
        index = ops.sort_index.default(values, lists.offsets, valid, descending=way, check=False)
        order = index if order is None else pick(order + 1, index) - 1  # which keeps each -1
    assert order is not None
    return with_leaf(x, take_rows(lists.content, order, distinct=True))


def _numbered(keys: Tensor, valid: Tensor | None = None) -> Tensor:
    """From -1, for a missing key, to less than the row count."""
    return ops.unique_integers.capacity(keys, keys.shape[0], valid)[2]


def _codes(column: AnyColumn) -> Tensor:
    """Integers that are equal where the keys are. All NaN are one key, and so are both zeros."""
    if isinstance(column, StringsKind):
        return unique_strings(column, column.rows)[2]
    values, valid = single_numbers(column, "group_by"), valid_of(column)
    if values.is_floating_point():
        bits = torch.where(values == 0, 0, values.double().view(torch.int64))
        values = torch.where(values.isnan(), -1, bits)
    return values if valid is None else _numbered(values, valid)


def group_by(x: AnyColumn, keys: Names) -> tuple[AnyColumn, AnyColumn]:
    check_depth(nesting(x) + 1)
    x = narrowed(x)
    lists = last_lists(x)
    columns = _key_columns("group_by", lists.content, keys)
    owner = owners(lists) if isinstance(x, RaggedKind) else None
    code, *others = [*map(_codes, columns.values()), *([] if owner is None else [owner])]
    for other in others:
        code = _numbered(code) * code.shape[0] + _numbered(other)
    firsts, _, group = ops.unique_integers.default(code, None if owner is None else owner >= 0)
    order, offsets = ops.group_index.default(group, firsts.shape[0])
    groups = RaggedKind._new(take_rows(lists.content, order, distinct=True), offsets)
    found = RecordKind._new({name: take_rows(y, firsts) for name, y in columns.items()})
    if not isinstance(x, RaggedKind):
        return found, groups
    per_list = torch.searchsorted(firsts, lists.offsets.long().contiguous())
    return (
        replace_at(x, x.depth, RaggedKind._new(found, per_list, lists.valid)),
        replace_at(x, x.depth, RaggedKind._new(groups, per_list, lists.valid)),
    )
