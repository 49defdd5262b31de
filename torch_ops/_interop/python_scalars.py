"""Python's numbers, times and strings, each converted straight to a schema's type."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._columns.rows import to_python
from .._columns.strings import StringsKind
from .._columns.tensors import TIME_TYPES
from .arrow_columns import convert
from .arrow_leaves import Place
from .buffers import shared_tensor, tensor_of_bytes
from .conform import conform
from .optional import optional_module
from .python_lists import strings_column
from .schema import Field
from .times import MICROSECONDS, count_of

_TEXT = (str, bytes, bytearray)
_PLAIN_NUMBERS = {bool, int, float}


def _through_arrow(values: list[Any], field: Field) -> list[Any]:
    """Values of one class, cast as `from_arrow` casts them."""
    pa = optional_module("pyarrow")
    try:
        array = pa.array(values)
    except (pa.ArrowException, OverflowError, TypeError) as error:
        name = type(values[0]).__name__
        raise TypeError(f"cannot cast {name} to {field.type}{field.where}: {error}") from None
    return to_python(conform(convert([array], Place(field, field.path)), field), as_bytes=True)


def _as_strings(values: list[Any], field: Field) -> list[Any]:
    if isinstance(values[0], _TEXT):
        return values
    if type(values[0]) in (int, Decimal):  # for these, Arrow would find one type for all
        return list(map(str, values))
    if isinstance(values[0], TIME_TYPES):
        return [_through_arrow([value], field)[0] for value in values]
    return _through_arrow(values, field)


def _as_numbers(values: list[Any], field: Field) -> list[Any]:
    first = values[0]
    if isinstance(first, TIME_TYPES):  # before the integers, of which timedelta64 is one
        return [count_of(value, field.clock or MICROSECONDS, field.where) for value in values]
    if isinstance(first, (int, np.integer, np.bool_)):
        return list(map(int, values))
    if isinstance(first, np.longdouble) and not field.holds_floats:
        return values  # which may have more digits than a float
    if isinstance(first, (float, np.floating)):
        return list(map(float, values))
    if isinstance(first, Decimal):
        return _through_arrow(list(map(str, values)), field) if field.holds_floats else values
    return _through_arrow(values, field)


def _plain(values: Sequence[Any], field: Field) -> list[Any]:
    """Each as a string or a number of Python's own. None stays None."""
    rows_by_class: dict[type, list[int]] = {}
    for row, value in enumerate(values):
        if value is not None:
            rows_by_class.setdefault(type(value), []).append(row)
    function = _as_strings if field.family == "strings" else _as_numbers
    results: list[Any] = [None] * len(values)
    for rows in rows_by_class.values():
        for row, result in zip(rows, function([values[row] for row in rows], field), strict=True):
            results[row] = result
    return results


def _floats(numbers: Sequence[Any], types: set[type], field: Field) -> Tensor:
    try:
        packed = bytearray(struct.pack(f"={len(numbers)}{field.numpy_dtype.char}", *numbers))
    except (OverflowError, struct.error):
        finite = (number for number in numbers if abs(number) < math.inf)
        raise field.value_error(max(finite, key=abs)) from None
    floats = tensor_of_bytes(packed, field.dtype)
    if int in types:
        for number, rounded in zip(numbers, floats.tolist(), strict=True):
            if type(number) is int and number != rounded:
                raise field.value_error(number)
    return floats


def _integers(numbers: Sequence[Any], types: set[type], field: Field) -> Tensor:
    ends = None if field.dtype == torch.bool else torch.iinfo(field.dtype)
    low, high = (0, 1) if ends is None else (ends.min, ends.max)
    if not types <= {bool, int} or (numbers and (min(numbers) < low or max(numbers) > high)):
        for number in numbers:
            if number != number or not low <= number <= high or number != int(number):
                raise field.value_error(number)
        numbers = list(map(int, numbers))
    return shared_tensor(np.array(numbers, field.numpy_dtype))


def numbers_as(values: Sequence[Any], types: set[type], field: Field) -> Tensor:
    """`types` are the classes of the values other than None, which becomes 0."""
    if not types <= _PLAIN_NUMBERS:
        values = _plain(values, field)
        types = set(map(type, values)) - {type(None)}
    numbers = [0 if value is None else value for value in values] if None in values else values
    pack = _floats if field.holds_floats else _integers
    return pack(numbers, types, field)


def strings_as(values: Sequence[Any], types: set[type], field: Field) -> StringsKind:
    """`types` are the classes of the values other than None, which is missing."""
    strings = strings_column(values if types.issubset(_TEXT) else _plain(values, field))
    if field.size is not None:
        for value, length in zip(values, strings.offsets.diff().tolist(), strict=True):
            if value is not None and length != field.size:
                raise field.size_error(field.size, length)
    return strings
