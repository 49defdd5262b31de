"""Buckets for keys, and for tuples of them, with no vocabulary."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.strings import StringsKind
from .._library import ops
from .combine import cartesian
from .keys import integer_parts, keys_of, narrowed_lists, string_parts
from .levels import depth_of, with_leaf
from .line_up import line_up, prepared


def _require_options(operation: str, buckets: int, seed: int) -> None:
    if not 1 <= buckets < 2**63:
        raise ValueError(f"{operation}: buckets must be from 1 to 2**63 - 1, but is {buckets}")
    if not 0 <= seed < 2**64:
        raise ValueError(f"{operation}: seed must be from 0 to 2**64 - 1, but is {seed}")


def _signed(seed: int) -> int:
    """The same 64 bits, as a schema's `int`."""
    return seed if seed < 2**63 else seed - 2**64


def buckets_of(keys: AnyColumn, buckets: int, seed: int = 0) -> Tensor:
    if not isinstance(keys, StringsKind):
        values, valid = integer_parts(keys)
        return ops.hash_buckets.integers(values, buckets, valid, seed=_signed(seed))
    view = keys.ends is not None
    return (ops.hash_buckets.view if view else ops.hash_buckets.default)(
        *string_parts(keys, view), buckets, keys.valid, seed=_signed(seed), check=False
    )


def hash_buckets(column: AnyColumn, buckets: int, seed: int) -> AnyColumn:
    _require_options("hash_buckets", buckets, seed)
    column = narrowed_lists(column)
    return with_leaf(column, buckets_of(keys_of(column, "hash_buckets: column"), buckets, seed))


def _crossed_parts(keys: AnyColumn) -> tuple[Tensor | None, ...]:
    """Data, offsets, starts, stops and mask."""
    if not isinstance(keys, StringsKind):
        values, valid = integer_parts(keys)
        return values, None, None, None, valid
    if keys.ends is None:
        return keys.data, keys.bounds, None, None, keys.valid
    return keys.data, None, keys.bounds, keys.ends, keys.valid


def cross(columns: Sequence[AnyColumn], buckets: int, seed: int) -> AnyColumn:
    _require_options("cross", buckets, seed)
    if not isinstance(columns, (list, tuple)):
        raise TypeError(f"cross: columns must be a list, but is {type(columns).__name__}")
    if len(columns) == 0:
        raise ValueError("cross: columns must hold at least one column, but is empty")
    members = [with_leaf(x, keys_of(x, "cross: each column")) for x in prepared(columns)]
    depth = max([depth_of(x) for x in members])
    deepest = [x for x in members if depth_of(x) == depth]
    if depth > 0 and len(deepest) > 1:
        tuples: Iterator[Any] = iter(cartesian(deepest, depth, False, None, True, items=True))
        members = [next(tuples) if depth_of(x) == depth else x for x in members]
    lined = line_up(members)
    data, *rest = [list(part) for part in zip(*map(_crossed_parts, lined.contents), strict=True)]
    return lined.wrap(ops.cross.default(data, buckets, *rest, seed=_signed(seed), check=False))
