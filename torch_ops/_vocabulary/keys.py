"""What a vocabulary does with a column of keys, whether they are strings or integers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._algorithms.keys import integer_parts, keys_of
from .._columns.kind import Kind
from .._columns.masked import NumbersKind
from .._columns.rows import (
    blank_rows,
    compacted,
    join_rows,
    row_count,
    valid_of,
    values_of,
    with_valid,
)
from .._columns.strings import StringsKind
from .._columns.tensors import pick
from .._interop.from_arrow import from_arrow, is_arrow
from .._interop.numpy_arrays import from_numpy
from .._interop.python_lists import integer_dtype, keys_from_list
from .._library import ops
from .._methods.strings import Strings


def as_column(source: Any) -> Any:
    """Arrow data, an array or any iterable of keys as a column. All else passes as it is."""
    if isinstance(source, (Kind, Tensor, Mapping)):
        return source
    if is_arrow(source):
        return from_arrow(source)
    if isinstance(source, np.ndarray):
        return from_numpy(source)
    return keys_from_list(source) if isinstance(source, Iterable) else source


def entries_from(source: Any) -> Any:
    """A compact copy of one column of keys."""
    if isinstance(source, np.ndarray) and source.dtype.kind == "f":
        source = source.tolist()  # pandas stores blank strings as NaN
    column = as_column(source)
    if not isinstance(column, (Strings, Tensor, NumbersKind)):
        raise TypeError(
            "a Vocabulary takes one column of strings or integers, but got "
            f"{type(column).__name__}; for lists of them, use Vocabulary.fit"
        )
    keys = keys_of(column, "a Vocabulary's entries")
    if isinstance(keys, StringsKind):
        return compacted(keys)
    if len(keys.shape) != 1:
        raise ValueError(f"a Vocabulary's entries must be 1-D, but are {len(keys.shape)}-D")
    return compacted(with_valid(*integer_parts(keys)))


def parts_of(entries: Any) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Bytes and offsets, or integers and None; and any mask."""
    if isinstance(entries, Strings):
        return entries.data, entries.offsets, entries.valid
    return values_of(entries, "a Vocabulary"), None, valid_of(entries)


def no_keys_like(keys: Any) -> Any:
    if isinstance(keys, Strings):
        return blank_rows(keys, 0)
    return torch.zeros(0, dtype=keys.dtype, device=keys.device)


def sort_of(keys: Any) -> str:
    return "strings" if isinstance(keys, Strings) else "integers"


def require_one_sort(columns: Sequence[Any]) -> None:
    sorts = dict.fromkeys(map(sort_of, columns))
    if len(sorts) > 1:
        raise TypeError(f"a Vocabulary holds one sort of key, but got {' and then '.join(sorts)}")


def distinct(keys: Any) -> tuple[Any, Tensor, Tensor]:
    """A copy of each key in order of first appearance, their counts, and the inverse."""
    if isinstance(keys, Strings):
        strings, counts, inverse = keys.unique()
        return strings.compact(), counts, inverse
    values, valid = integer_parts(keys)
    values = values.reshape(-1)
    first_rows, counts, inverse = ops.unique_integers.default(
        values, None if valid is None else valid.reshape(-1)
    )
    return pick(values, first_rows), counts, inverse


def _bits(integers: Tensor) -> Tensor:
    return integers.view(torch.int64) if integers.dtype == torch.uint64 else integers.long()


def order_by_value(keys: Any) -> Tensor:
    """Of keys that are distinct and present."""
    if isinstance(keys, Strings):
        return keys.argsort()
    # torch does not sort uint64 on every device. Flipping the top bit keeps the order.
    return (_bits(keys) ^ -(2**63) if keys.dtype == torch.uint64 else _bits(keys)).argsort()


def _in_one_dtype(columns: Sequence[Any]) -> list[Any]:
    """int64, or uint64 if a value needs that. torch would not promote some pairs at all."""
    bits = [_bits(values_of(keys, "a Vocabulary")) for keys in columns]
    ends = [0]
    for keys, own in zip(columns, bits, strict=True):
        is_negative = own < 0 if valid_of(keys) is None else (own < 0) & keys.valid
        if is_negative.any():
            negative = own[is_negative]
            is_unsigned = keys.dtype == torch.uint64
            ends.append(int(negative.max()) + 2**64 if is_unsigned else int(negative.min()))
    dtype = integer_dtype(min(ends), max(ends))
    return [
        with_valid(own.view(dtype), valid_of(keys)) for keys, own in zip(columns, bits, strict=True)
    ]


def in_dtype_of(known: Any, new: Any) -> Any:
    """The `new` keys, none of them missing, if the `known` need not change to be joined to them."""
    if isinstance(known, Strings) or isinstance(new, Strings):
        return new if sort_of(known) == sort_of(new) else None
    if known.dtype == new.dtype:
        return new
    changes_sign = (known.dtype == torch.uint64) != (new.dtype == torch.uint64)
    if known.dtype.itemsize < 8 or (changes_sign and (_bits(new) < 0).any()):
        return None
    return _bits(new).view(known.dtype)


def joined(columns: Sequence[Any]) -> Any:
    """Compact columns end to end. Empty ones have no say in the type, unless all are: the last."""
    columns = [keys for keys in columns if row_count(keys) > 0] or columns[-1:]
    require_one_sort(columns)
    if sort_of(columns[0]) == "integers" and len({keys.dtype for keys in columns}) > 1:
        columns = _in_one_dtype(columns)
    return join_rows(columns, packed=True)
