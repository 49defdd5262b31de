"""The text operators, on strings under any list levels."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._columns.kind import AnyColumn, check_depth
from .._columns.masked import MaskedKind, masked_if
from .._columns.ragged import RaggedKind
from .._columns.rows import (
    is_column,
    item_mask,
    join_rows,
    narrowed,
    row_count,
    take_rows,
    values_of,
)
from .._columns.sizes import Bounded, bounded, is_one, require_same_size, sized
from .._columns.strings import StringsKind, empty_strings, one_string
from .._columns.tensors import arange
from .._library import ops
from .elementwise import pointwise
from .keys import narrowed_lists, seen_strings, strings_of
from .levels import (
    depth_of,
    innermost,
    leaf_of,
    merged_levels,
    replace_at,
    with_leaf,
)
from .operands import Operand
from .string_rows import as_rows

_MOST = 2**63 - 1
_PARSED_NAMES = "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64"
_PARSED_DTYPES = {getattr(torch, name): name for name in _PARSED_NAMES.split()}


def _operand(x: AnyColumn, operation: str) -> tuple[AnyColumn, StringsKind]:
    """The column and its strings."""
    x = narrowed_lists(x)
    return x, strings_of(x, f"x of text.{operation}")


def _lists_operand(lists: AnyColumn, operation: str) -> tuple[RaggedKind, RaggedKind, StringsKind]:
    """The column, its innermost lists and their strings."""
    name = f"lists of text.{operation}"
    if not isinstance(lists, RaggedKind):
        raise TypeError(f"{name} must be a Ragged of strings, but got {type(lists).__name__}")
    lists = narrowed(lists)
    return lists, innermost(lists), strings_of(lists, name)


def _counted(x: AnyColumn, strings: StringsKind, capacity: int | None) -> Tensor | None:
    """The mask for an operator, in whose capacity an unused string must take no room."""
    return strings.valid if capacity is None else seen_strings(x, strings)


def _view(strings: StringsKind) -> tuple[Tensor, Tensor, Tensor]:
    return strings.data, strings.starts, strings.stops


def _literal(value: object, name: str, operation: str) -> str | bytes:
    if not isinstance(value, (str, bytes)):
        raise TypeError(
            f"{name} of text.{operation} must be str or bytes, but is {type(value).__name__}"
        )
    return value


def _pattern(value: object, name: str, operation: str, strings: StringsKind) -> Tensor:
    return one_string(_literal(value, name, operation), strings.device).data


def _integer(value: Any, name: str, operation: str) -> int:
    """Within 64 bits, beyond which no string could tell the difference."""
    if not isinstance(value, (int, torch.SymInt)):
        if not hasattr(value, "__index__"):
            raise TypeError(
                f"{name} of text.{operation} must be an integer, but is {type(value).__name__}"
            )
        value = operator.index(value)
    return max(-_MOST, min(value, _MOST))


def split(
    x: AnyColumn, separator: object, max_splits: int, capacity: int | None, check: bool
) -> Bounded[AnyColumn]:
    x, strings = _operand(x, "split")
    check_depth(depth_of(x) + 1)
    pattern = None if separator is None else _pattern(separator, "separator", "split", strings)
    if separator in ("", b""):
        raise ValueError("separator of text.split must not be empty; None splits at spaces")
    starts, stops, offsets, needed = sized(
        ops.text_split,
        (*_view(strings), pattern),
        capacity,
        valid=_counted(x, strings, capacity),
        max_splits=_integer(max_splits, "max_splits", "split"),
    )
    fields = RaggedKind._new(
        StringsKind._new(strings.data, starts, None, stops), offsets, strings.valid
    )
    return bounded(with_leaf(x, fields), needed, capacity, check)


def _trimmed(x: AnyColumn, strings: StringsKind, trim: Any, *arguments: object) -> AnyColumn:
    starts, stops = trim.default(*_view(strings), *arguments, strings.valid, check=False)
    return with_leaf(x, StringsKind._new(strings.data, starts, strings.valid, stops))


def strip(x: AnyColumn, characters: object) -> AnyColumn:
    x, strings = _operand(x, "strip")
    pattern = None if characters is None else _pattern(characters, "characters", "strip", strings)
    return _trimmed(x, strings, ops.text_strip, pattern)


def sliced(x: AnyColumn, start: int | None, stop: int | None) -> AnyColumn:
    x, strings = _operand(x, "slice")
    start = 0 if start is None else _integer(start, "start", "slice")
    stop = None if stop is None else _integer(stop, "stop", "slice")
    return _trimmed(x, strings, ops.text_slice, start, stop)


def length(x: AnyColumn) -> AnyColumn:
    x, strings = _operand(x, "length")
    lengths = ops.text_length.default(*_view(strings), strings.valid, check=False)
    return with_leaf(x, masked_if(lengths, strings.valid))


def search(x: AnyColumn, s: object, operation: str) -> AnyColumn:
    """`contains`, `starts_with` or `ends_with`."""
    x, strings = _operand(x, operation)
    found = getattr(ops, f"text_{operation}").default(
        *_view(strings), _pattern(s, "s", operation, strings), strings.valid, check=False
    )
    return with_leaf(x, masked_if(found, strings.valid))


def contains_any(x: AnyColumn, listed: Sequence[object]) -> AnyColumn:
    x, strings = _operand(x, "contains")
    each = [one_string(_literal(s, "each of s", "contains"), strings.device) for s in listed]
    patterns: Any = join_rows(each, packed=True) if each else empty_strings(0, None, strings.device)
    found = ops.text_contains_any.default(
        *_view(strings), *_view(patterns), patterns.valid, strings.valid, check=False
    )
    return with_leaf(x, masked_if(found, strings.valid))


def normalize(
    x: AnyColumn,
    operation: str,
    steps: int,
    capacity: int | None,
    check: bool,
    character_map: Tensor | None = None,
) -> Bounded[AnyColumn]:
    x, strings = _operand(x, operation)
    arguments = (*_view(strings), steps, character_map)
    data, offsets, needed = sized(
        ops.text_normalize, arguments, capacity, valid=_counted(x, strings, capacity)
    )
    changed = StringsKind._new(data, offsets, strings.valid)
    return bounded(with_leaf(x, changed), needed, capacity, check)


def normalized(
    x: AnyColumn, operation: str, steps: int, character_map: Tensor | None = None
) -> AnyColumn:
    return normalize(x, operation, steps, None, True, character_map)  # type: ignore[return-value]


def char_ngrams(x: AnyColumn, n: int, capacity: int | None, check: bool) -> Bounded[AnyColumn]:
    x, strings = _operand(x, "char_ngrams")
    check_depth(depth_of(x) + 1)
    n = _integer(n, "n", "char_ngrams")
    if n < 1:
        raise ValueError(f"n of text.char_ngrams must be at least 1, but is {n}")
    arguments = (*_view(strings), n)
    bounds, offsets, needed = sized(
        ops.text_char_ngrams, arguments, capacity, valid=_counted(x, strings, capacity)
    )
    grams = StringsKind._new(strings.data, bounds[:, 0], None, bounds[:, 1])
    result = with_leaf(x, RaggedKind._new(grams, offsets, strings.valid))
    return bounded(result, needed, capacity, check)


def replace(x: AnyColumn, old: object, new: object) -> AnyColumn:
    x, _ = _operand(x, "replace")
    if len(_literal(old, "old", "replace")) == 0:
        raise ValueError("old of text.replace must not be empty")
    fields: AnyColumn = split(x, old, -1, None, True)  # type: ignore[assignment]
    return joined(fields, _literal(new, "new", "replace"))


def concat(parts: Sequence[Operand]) -> AnyColumn:
    columns = [x for x in parts if is_column(x)] if isinstance(parts, (list, tuple)) else []
    if not columns:
        raise TypeError("text.concat takes a list of strings and columns, with at least one column")
    counts = [row_count(x) for x in columns if not is_one(row_count(x))]
    for count in counts[1:]:
        require_same_size(count, counts[0], "the parts of text.concat must have as many rows")
    strings, rows = as_rows(parts, "each part of text.concat", columns[0].device)

    def side_by_side(*own: Tensor | int) -> Tensor:
        zeros = sum([torch.zeros_like(x) for x in own if isinstance(x, Tensor)])
        return torch.stack([zeros + x for x in own], -1)  # type: ignore[misc]

    table = pointwise(side_by_side, rows)
    leaf = leaf_of(table)
    chosen, valid = values_of(leaf, "text.concat"), item_mask(leaf)
    chosen = chosen if valid is None else torch.where(valid[:, None], chosen, -1)
    offsets = arange(chosen.shape[0] + 1, chosen) * len(parts)
    lists = RaggedKind._new(take_rows(strings, chosen.flatten(), missing=True), offsets, valid)
    return with_leaf(table, joined(lists, b""))


def change_case(
    x: AnyColumn, operation: str, capacity: int | None, check: bool
) -> Bounded[AnyColumn]:
    """`lower` or `upper`."""
    x, strings = _operand(x, operation)
    data, offsets, needed = sized(
        getattr(ops, f"text_{operation}"),
        _view(strings),
        capacity,
        valid=_counted(x, strings, capacity),
    )
    changed = StringsKind._new(data, offsets, strings.valid)
    return bounded(with_leaf(x, changed), needed, capacity, check)


def join(
    lists: AnyColumn, separator: object, capacity: int | None, check: bool
) -> Bounded[AnyColumn]:
    lists, inner, strings = _lists_operand(lists, "join")
    arguments = (*_view(strings), inner.offsets, _pattern(separator, "separator", "join", strings))
    data, starts, stops, needed = sized(ops.text_join, arguments, capacity, valid=strings.valid)
    joined = StringsKind._new(data, starts, inner.valid, stops)
    return bounded(replace_at(lists, lists.depth, joined), needed, capacity, check)


def joined(lists: AnyColumn, separator: str | bytes) -> AnyColumn:
    return join(lists, separator, None, True)  # type: ignore[return-value]


def ngrams(
    lists: AnyColumn, n: int, separator: object, capacity: int | None, check: bool
) -> Bounded[AnyColumn]:
    lists, inner, strings = _lists_operand(lists, "ngrams")
    n = _integer(n, "n", "ngrams")
    if n < 1:
        raise ValueError(f"n of text.ngrams must be at least 1, but is {n}")
    pattern = _pattern(separator, "separator", "ngrams", strings)
    data, starts, stops, valid, offsets, needed = sized(
        ops.text_ngrams, (*_view(strings), inner.offsets, n, pattern), capacity, valid=strings.valid
    )
    grams = StringsKind._new(data, starts, None if strings.valid is None else valid, stops)
    result = replace_at(lists, lists.depth, RaggedKind._new(grams, offsets, inner.valid))
    return bounded(result, needed, capacity, check)


def parse(x: AnyColumn, dtype: torch.dtype, strict: bool) -> AnyColumn:
    x, strings = _operand(x, "parse")
    if dtype not in _PARSED_DTYPES:
        raise TypeError(
            "dtype of text.parse must be a torch integer type, float16, bfloat16, float32 or "
            f"float64, but is {dtype}"
        )
    arguments = (*_view(strings), _PARSED_DTYPES[dtype])
    if strict:
        rows = merged_levels(x).offsets if isinstance(x, RaggedKind) else None
        values, valid = ops.text_parse.strict(*arguments, rows, strings.valid, check=False)
    else:
        values, valid = ops.text_parse.default(*arguments, strings.valid, check=False)
    return with_leaf(x, MaskedKind._new(values, valid))
