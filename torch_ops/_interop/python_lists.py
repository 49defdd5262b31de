"""Columns from plain Python lists and dicts, with None for what is missing."""

from __future__ import annotations

import operator
from array import array
from collections.abc import Collection, Iterable, Mapping, Sequence, Sized
from functools import reduce
from itertools import accumulate, chain, compress
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._columns.kind import Kind, check_depth
from .._columns.ragged import RaggedKind
from .._columns.record import RecordKind
from .._columns.rows import take_rows, valid_of, with_valid
from .._columns.strings import StringsKind, encode
from .._columns.tensors import TIME_TYPES, all_true
from .._columns.untyped import EmptyKind, is_untyped, untyped
from .buffers import shared_tensor, tensor_of_bytes
from .host import Device, moved
from .optional import is_blank
from .times import MICROSECONDS, count_of
from .untraced import untraced

_TEXT = (str, bytes, bytearray)
_PLAIN_NUMBERS = {bool, int, float}
_FEW_ITEMS = 256  # up to which NumPy's calls cost more than the loops that they save
_KEYS = object()  # as a dtype: strings or integers, whichever the items are


def _mask(items: Sequence[object]) -> Tensor:
    return shared_tensor(np.array([item is not None for item in items], bool))


def offsets_of(items: Sequence[Sized]) -> Tensor:
    if len(items) <= _FEW_ITEMS:
        return torch.frombuffer(array("q", [0, *accumulate(map(len, items))]), dtype=torch.int64)
    offsets = np.zeros(len(items) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, items), np.int64, len(items)), out=offsets[1:])
    return torch.from_numpy(offsets)


def placed(x: Any, device: Device) -> Any:
    return moved(x, torch.get_default_device() if device is None else device)


def _types(items: Iterable[Any]) -> set[type]:
    return set(map(type, items))


def _fill_blanks(items: Sequence[Any], filler: Any) -> tuple[Sequence[Any], Tensor | None]:
    """The items with `filler` for each blank one, and their mask if any is."""
    if _types(items) <= {*_TEXT, int, list, tuple, dict}:
        return items, None
    items = [None if is_blank(item) else item for item in items]
    valid = _mask(items)
    return [filler if item is None else item for item in items], None if valid.all() else valid


def _joined_text(items: Sequence[Any]) -> tuple[bytearray, Tensor] | None:
    """Bytes and offsets by one `join`. None unless all are `str`, or if many are and hold a NUL."""
    try:
        if len(items) <= _FEW_ITEMS:
            text = "".join(items)
            sized = items if text.isascii() else list(map(str.encode, items))
            return bytearray(text, "utf-8"), offsets_of(sized)
        data = bytearray("\0".join(items), "utf-8")
    except TypeError:
        return None
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == 0)
    if len(ends) != len(items) - 1:
        return None
    offsets = np.concatenate(([0], ends, [len(data)]))
    offsets[1:] -= np.arange(len(items))
    return data.translate(None, b"\0"), torch.from_numpy(offsets)


def strings_column(items: Sequence[Any]) -> StringsKind:
    parts, valid = _joined_text(items), None
    if parts is None:
        items, valid = _fill_blanks(items, "")
        parts = None if valid is None else _joined_text(items)
    if parts is None:
        items = list(map(encode, items))
        parts = bytearray().join(items), offsets_of(items)
    return StringsKind._new(tensor_of_bytes(parts[0], torch.uint8), parts[1], valid)


@untraced
def strings_from_list(items: Iterable[Any], device: Device) -> Any:
    if isinstance(items, (str, bytes)):
        raise TypeError("expected a list of strings, but got a single string")
    return placed(strings_column(list(items)), device)


def _refuse_gradients(items: Iterable[Any]) -> None:
    for item in items:
        if isinstance(item, (list, tuple)):
            _refuse_gradients(item)
        elif isinstance(item, Tensor) and item.requires_grad and torch.is_grad_enabled():
            raise ValueError("a Python list loses gradients: use Ragged.from_tensors or collate")


def rounding_error(value: object, dtype: torch.dtype) -> ValueError:
    return ValueError(
        f"the integer {value} stands among floats, and does not fit in their {dtype}: give all the "
        "values one type, or pass a schema"
    )


def _tensor(items: Sequence[Any], types: set[type], dtype: Any) -> Tensor:
    keeps_digits = dtype is float
    if keeps_digits:  # floats keep all of theirs, and other numbers their own type
        dtype = torch.float64 if any(issubclass(kind, float) for kind in types) else None
    # NumPy reads a list several times as fast as torch.
    if types == {float} and (dtype is None or dtype in (torch.float32, torch.float64)):
        numbers = np.fromiter(items, np.float64, len(items))
        return shared_tensor(numbers).to(dtype or torch.get_default_dtype())
    if types == {int} and dtype in (None, torch.int64):
        try:
            return shared_tensor(np.fromiter(items, np.int64, len(items)))
        except OverflowError:
            raise ValueError("an integer does not fit in int64: give a dtype") from None
    if not types <= _PLAIN_NUMBERS:
        _refuse_gradients(items)
    tensor = torch.tensor(items, dtype=dtype, device="cpu")
    if keeps_digits and len(types) > 1 and tensor.is_floating_point():
        for item, rounded in zip(items, tensor.tolist(), strict=True):
            if isinstance(item, (int, np.integer)) and int(item) != rounded:
                raise rounding_error(item, tensor.dtype)
    return tensor


def _microseconds(item: object) -> int | None:
    if isinstance(item, TIME_TYPES):
        return count_of(item, MICROSECONDS)
    if not is_blank(item):
        raise TypeError(f"expected a time or None among times, but got {type(item).__name__}")
    return None


def _numbers(items: Sequence[Any], types: set[type], dtype: Any) -> Any:
    if not types <= {*_PLAIN_NUMBERS, type(None)}:  # pandas' NA is missing, but NaN is a number
        items = [
            x if isinstance(x, (float, np.floating)) or not is_blank(x) else None for x in items
        ]
        if any(issubclass(kind, TIME_TYPES) for kind in _types(items)):
            items = list(map(_microseconds, items))
        types = _types(items)
    if types <= {type(None)} and dtype in (None, float):
        return untyped(len(items) or None)
    if type(None) not in types:
        return _tensor(items, types, dtype)
    valid = _mask(items)
    values = _tensor([item for item in items if item is not None], types - {type(None)}, dtype)
    return take_rows(values, valid.cumsum(0) * valid - 1, missing=True)


def _integer_keys(items: Sequence[Any]) -> Any:
    """As int64, or as uint64 if one needs that."""
    items, valid = _fill_blanks(items, 0)
    try:
        numbers = list(map(operator.index, items))
    except TypeError as error:
        raise TypeError(f"keys must be all strings or all integers, but {error}") from None
    dtype = integer_dtype(min(numbers), max(numbers))
    keys = np.array(numbers, np.int64 if dtype == torch.int64 else np.uint64)
    return with_valid(shared_tensor(keys), valid)


def integer_dtype(lowest: int, highest: int) -> torch.dtype:
    """The 64-bit type for keys in this range."""
    for dtype in (torch.int64, torch.uint64):
        if torch.iinfo(dtype).min <= lowest and highest <= torch.iinfo(dtype).max:
            return dtype
    raise ValueError(
        f"integer keys must all fit in int64 or all in uint64, but run from {lowest} to {highest}"
    )


@untraced
def masked_from_list(items: Iterable[Any], dtype: torch.dtype | None, device: Device) -> Any:
    listed = list(items)
    types = _types(listed)
    _require_shallow(listed, types)
    column = _numbers(listed, types, dtype)
    if valid_of(column) is None:
        column = with_valid(column, all_true(len(column), column.device))
    return placed(column, device)


def _is_list(item: object) -> bool:
    return isinstance(item, (list, tuple, EmptyKind)) or (
        isinstance(item, (Tensor, np.ndarray)) and item.ndim > 0
    )


def _first_present(items: Iterable[Any]) -> Any:
    return next((item for item in items if not is_blank(item)), None)


def _require_shallow(items: Collection[Any], types: set[type]) -> None:
    """Visits each object once a level, so a list that holds itself is refused before it is spread.

    It stops above the first level of numbers or strings. If that holds lists too, they are refused
    for the mixture.
    """
    nests = (list, tuple, Mapping)
    depth = 0
    while any(issubclass(kind, nests) for kind in types):
        depth += 1
        if types <= {list, tuple, type(None)} and not isinstance(
            _first_present(chain.from_iterable(filter(None, items))), nests
        ):
            return  # the commonest case, without a step of Python per list
        inner = {id(x): x for x in items if isinstance(x, nests)}.values()
        check_depth(depth)
        fields = [part for x in inner if isinstance(x, Mapping) for part in x.values()]
        lists = [x for x in inner if not isinstance(x, Mapping)]
        is_deeper = fields or isinstance(_first_present(chain.from_iterable(lists)), nests)
        items = [*fields, *chain.from_iterable(lists)] if is_deeper else ()
        types = _types(items)


def _records(items: Sequence[Any], dtype: Any, level: int) -> RecordKind:
    """A field that a dict lacks is missing there."""
    check_depth(level + 1)
    if not isinstance(dtype, Mapping) and dtype not in (None, float):
        raise TypeError(f"records take a dict of dtypes by field, but dtype is {dtype}")
    items, valid = _fill_blanks(items, {})
    for item in items:
        if not isinstance(item, Mapping):
            raise TypeError(f"expected a dict or None, but got {type(item).__name__}")
    # Only the records that are present decide whether a field needs a mask.
    present = items if valid is None else list(compress(items, valid.tolist()))
    dtypes = dtype if isinstance(dtype, Mapping) else {}
    columns = {}
    for name in dict.fromkeys(chain(dtypes, chain.from_iterable(present))):
        if not isinstance(name, str):
            raise TypeError(f"field names must be strings, but one is {name!r}")
        own = dtypes.get(name, float if dtype is float else None)
        column = _column([item.get(name) for item in present], own, 0, level + 1)
        if valid is not None:
            column = take_rows(column, valid.cumsum(0) * valid - 1, missing=is_untyped(column))
        columns[name] = column
    if valid is None and not columns:
        valid = all_true(len(items), torch.device("cpu"))
    return RecordKind._new(columns, valid)


def _column(
    items: Sequence[Any], dtype: Any, depth: int, level: int, types: set[type] | None = None
) -> Any:
    """`types` are those of the items, if known. Each pass over the objects is a large share."""
    first = _first_present(items)
    if depth <= 0 and not _is_list(first):
        if dtype is _KEYS and not isinstance(first, _TEXT):
            return untyped(len(items) or None) if first is None else _integer_keys(items)
        if isinstance(first, Mapping) or isinstance(dtype, Mapping):
            return _records(items, dtype, level)
        if isinstance(first, _TEXT) or dtype is str:
            return strings_column(items)
        types = types or _types(items)
        if not types <= {*_PLAIN_NUMBERS, type(None)} and any(map(_is_list, items)):
            raise TypeError("lists must be nested equally deep, but a list stands beside a number")
        return _numbers(items, types, dtype)
    check_depth(level + 1)
    lists, valid = items, None
    if (types or _types(items)) <= {list, tuple}:
        inner: list[Any] = reduce(operator.iadd, lists, [])  # faster than `chain`
    else:
        lists, valid = _fill_blanks(items, ())
        for item in () if _types(lists) <= {list, tuple} else lists:
            if not _is_list(item):
                raise TypeError(f"expected a list or None, but got {type(item).__name__}")
        inner = list(chain.from_iterable(lists))
    content = _column(inner, dtype, depth - 1, level + 1)
    return RaggedKind._new(content, offsets_of(lists), valid)


@untraced
def column_from_list(items: Sequence[Any], dtype: Any = None, depth: int = 0) -> Any:
    """Whichever kind of column the items call for, with at least `depth` list levels, on the CPU.

    `dtype` may be `str`, `float` for float64 if there are floats, or a dict of them by field.
    """
    types = _types(items)
    _require_shallow(items, types)
    return _column(items, dtype, depth, 0, types)


def keys_from_list(items: Iterable[Any]) -> Any:
    """Strings or integers, under any list levels, on the CPU."""
    if isinstance(items, (str, bytes)):
        raise TypeError("expected a list of keys, but got a single string")
    return column_from_list(list(items), _KEYS)


def records_from_list(items: Iterable[Any], dtype: Any, device: Device) -> Any:
    if isinstance(items, Mapping):
        raise TypeError("expected a list of dicts, but got one dict; see Record.from_fields")
    return placed(column_from_list(list(items), {} if dtype is None else dtype), device)


def as_key(key: Any, x: Kind) -> Any:
    """An index of `x`, with columns in place of its lists and arrays of numbers."""
    if isinstance(key, tuple):
        return tuple([as_key(part, x) for part in key])
    if isinstance(key, np.ndarray) and key.ndim > 0:
        key = key.tolist()
    if not isinstance(key, list) or (len(key) > 0 and isinstance(key[0], str)):
        return key
    if len(key) > 0 and all(isinstance(entry, int) for entry in key):  # in a way that traces
        return torch.tensor(key, device=x.device)
    return placed(column_from_list(key), x.device)
