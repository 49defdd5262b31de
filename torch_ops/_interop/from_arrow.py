"""Columns from Apache Arrow.

Arrow's own kernels trust their input, so an array is validated before any of them sees it. Offsets
and codes are checked by our operators, whose cost follows a slice and not the array behind it.
"""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from .._algorithms.factories import ragged_from_offsets, record_from_fields, strings_from_offsets
from .._columns.kind import check_depth
from .._columns.ragged import RaggedKind
from .._columns.record import MAP_ENTRY, RecordKind
from .._columns.rows import (
    compacted,
    join_rows,
    map_tensors,
    row_count,
    take_rows,
    untyped,
    valid_of,
    with_valid,
)
from .._columns.strings import StringsKind
from .._columns.tensors import all_true, both
from .._library import ops
from .arrow_types import (
    family_of_type,
    in_column,
    is_any,
    is_text,
    item_field,
    numpy_dtype,
    plain_type,
    subpath,
)
from .host import Device, is_pandas, moved, optional_module, shared_tensor
from .schema import as_field, conform
from .string_views import packed_on

_PANDAS_COLUMNS = ("Series", "Categorical", "Index")
_STRINGS_PER_PIECE = 1 << 19


def is_arrow(source: object) -> bool:
    return (
        hasattr(source, "__arrow_c_array__")
        or hasattr(source, "__arrow_c_stream__")
        or is_pandas(source, "DataFrame", *_PANDAS_COLUMNS)
    )


def _chunks(source: Any) -> list[Any]:
    """At least one pyarrow array. A table is a struct."""
    pa = optional_module("pyarrow")
    if not is_arrow(source):
        raise TypeError(f"expected the Arrow PyCapsule interface, but got {type(source).__name__}")
    if is_pandas(source, "DataFrame"):
        source = pa.Table.from_pandas(source, preserve_index=False)
    if is_pandas(source, *_PANDAS_COLUMNS) or not hasattr(source, "__arrow_c_stream__"):
        source = source if isinstance(source, pa.Array) else pa.array(source)
    if isinstance(source, pa.Array):
        return [source]
    chunked = source if isinstance(source, pa.ChunkedArray) else pa.chunked_array(source)
    return chunked.chunks or [pa.nulls(0, chunked.type)]


def _validate(array: Any, path: str, full: bool) -> None:
    """Unless `full`, only that each buffer is as large as the array's length asks for."""
    pa = optional_module("pyarrow")
    try:
        array.validate(full=full)
    except pa.ArrowException as error:
        raise ValueError(f"the Arrow array is corrupt{in_column(path)}: {error}") from None


def _buffer(array: Any, which: int, dtype: Any, count: int) -> Tensor:
    buffer = array.buffers()[which]
    if len(array) == 0 or buffer is None:
        return shared_tensor(np.zeros(count, dtype))
    return shared_tensor(
        np.frombuffer(buffer, dtype, count, array.offset * np.dtype(dtype).itemsize)
    )


def _bits(array: Any, which: int) -> Tensor:
    first, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[which] or b"", np.uint8)[first:]
    return shared_tensor(
        np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:].view(bool)
    )


def _mask(array: Any) -> Tensor | None:
    return _bits(array, 0) if array.null_count > 0 else None


def _offsets(array: Any, large: bool) -> tuple[Tensor, int, int]:
    """Offsets from 0, and the stretch of the values that they cover."""
    offsets = _buffer(array, 1, np.int64 if large else np.int32, len(array) + 1)
    first, last = int(offsets[0]), int(offsets[-1])
    return offsets - first if first else offsets, first, last


def _numbers(array: Any) -> Any:
    if is_any(array.type, "boolean"):
        return with_valid(_bits(array, 1), _mask(array))
    return with_valid(_buffer(array, 1, numpy_dtype(array.type), len(array)), _mask(array))


def _strings(array: Any, path: str, gpu: torch.device | None) -> StringsKind:
    large = is_any(array.type, "large_string", "large_binary")
    if not large and not is_any(array.type, "string", "binary"):
        return _strings_without_offsets(array, path, gpu)
    return strings_from_offsets(*_string_parts(array, large))


def _string_parts(array: Any, large: bool) -> tuple[Tensor, Tensor, Tensor | None]:
    offsets, first, last = _offsets(array, large)
    # Sliced by NumPy, since torch compiles again for a view whose base has 0 or 1 bytes.
    data = shared_tensor(np.frombuffer(array.buffers()[2] or b"", np.uint8)[first:last])
    return data, offsets, _mask(array)


def _joined(columns: list[Any]) -> Any:
    return columns[0] if len(columns) == 1 else join_rows(columns, packed=True)


def _strings_without_offsets(array: Any, path: str, gpu: torch.device | None) -> StringsKind:
    pa = optional_module("pyarrow")
    # As bytes, since text that is not UTF-8 is no error here.
    array = array.view(pa.binary_view()) if is_any(array.type, "string_view") else array
    if gpu is not None and is_any(array.type, "binary_view"):
        packed = packed_on(gpu, array, _mask(array))
        if packed is not None:
            return packed

    def pack(piece: Any) -> StringsKind:
        _validate(piece, path, full=True)
        # Arrow made these offsets. To check them, each thread would start a team of its own.
        return StringsKind._new(*_string_parts(piece.cast(pa.large_binary()), True))

    if len(array) <= _STRINGS_PER_PIECE:
        return pack(array)
    # Arrow checks and packs strings on one thread, so a long array is dealt out in pieces.
    starts = range(0, len(array), _STRINGS_PER_PIECE)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        pieces = pool.map(pack, (array.slice(at, _STRINGS_PER_PIECE) for at in starts))
        return _joined([moved(piece, gpu) for piece in pieces])


def _packed(x: Any, parts: Any) -> Any:
    """`x`, made from `parts`, without the spare room that dropping hidden items leaves."""
    known = {id(part) for part in tree_leaves(parts)}
    return x if all(id(part) in known for part in tree_leaves(x)) else compacted(x)


def _fixed_size_values(array: Any) -> Any:
    size = array.type.list_size
    return array.values.slice(array.offset * size, len(array) * size)


def _lists(array: Any, target: Any, path: str, level: int, gpu: torch.device | None) -> RaggedKind:
    kind, valid, index = array.type, _mask(array), None
    values = array.values
    if is_any(kind, "fixed_size_list"):
        values = _fixed_size_values(array)
        offsets = torch.arange(len(array) + 1, device="cpu") * kind.list_size
    elif is_any(kind, "list_view", "large_list_view"):
        dtype = np.int64 if is_any(kind, "large_list_view") else np.int32
        starts, sizes = (_buffer(array, which, dtype, len(array)).long() for which in (1, 2))
        stops = starts + (sizes if valid is None else sizes * valid)
        ops.check_ranges.default(starts, stops, len(values))
        index, offsets = ops.expand_ranges.default(starts, stops)
    else:
        offsets, first, last = _offsets(array, is_any(kind, "large_list"))
        values = values.slice(first, last - first)
    wants_lists = target is not None and family_of_type(target, path) == "lists"
    wanted = item_field(target).type if wants_lists else None
    content = convert(values, wanted, path, level + 1, gpu)
    if content.device.type != "cpu":
        offsets = moved(offsets, gpu)
        valid, index = (None if part is None else moved(part, gpu) for part in (valid, index))
    if is_any(kind, "map"):
        content = RecordKind._new(content.columns, content.valid, MAP_ENTRY)
    content = content if index is None else take_rows(content, index)
    return _packed(ragged_from_offsets(content, offsets, valid), (content, offsets, valid))


def _tensors(array: Any, path: str) -> Any:
    kind, storage = array.type, array.storage
    if family_of_type(kind.value_type, path) != "numbers":
        raise TypeError(f"the Arrow type {kind} is not supported{in_column(path)}")
    cells, valid = _numbers(_fixed_size_values(storage)), _mask(storage)
    order = [0, *(1 + axis for axis in kind.permutation or range(len(kind.shape)))]
    cells = map_tensors(cells, lambda part: part.reshape(len(array), *kind.shape).permute(order))
    if valid_of(cells) is None:
        return with_valid(cells, valid)
    holes = both(valid, ~cells.valid.reshape(len(array), math.prod(kind.shape)).all(1))
    return with_valid(cells, both(valid, cells.valid) if holes.any() else valid)


def _records(
    array: Any, target: Any, path: str, level: int, gpu: torch.device | None
) -> RecordKind:
    names = [field.name for field in array.type]
    wants_records = target is not None and is_any(target, "struct")
    wanted = {field.name: field.type for field in target} if wants_records else dict.fromkeys(names)
    if any(names.count(name) > 1 for name in wanted):
        raise ValueError(f"column names must be distinct, but are {names}")
    absent = [name for name in wanted if name not in names]
    if absent:
        raise ValueError(
            f"the schema has the fields {absent}, but the data has only {names}{in_column(path)}"
        )
    fields = {
        name: convert(array.field(names.index(name)), kind, subpath(path, name), level + 1, gpu)
        for name, kind in wanted.items()
    }
    valid = _mask(array)
    if valid is None and not fields:
        valid = all_true(len(array), torch.device("cpu"))
    if any(column.device.type != "cpu" for column in fields.values()):
        fields = {name: moved(column, gpu) for name, column in fields.items()}
        valid = None if valid is None else moved(valid, gpu)
    return _packed(record_from_fields(fields, valid), (fields, valid))


def _dictionary_codes(array: Any, path: str) -> Tensor:
    """With -1 for a null."""
    indices = _numbers(array.indices)
    codes, valid = with_valid(indices, None).long(), valid_of(indices)
    size = len(array.dictionary)
    outside = both(valid, (codes < 0) | (codes >= size))
    if outside.any():
        raise IndexError(
            f"the Arrow array is corrupt{in_column(path)}: the dictionary index "
            f"{codes[outside][0]} is out of range for a length of {size}"
        )
    return codes if valid is None else codes.masked_fill(~valid, -1)


def _cast_leaf(array: Any, target: Any, path: str) -> Any:
    """Arrow casts what needs its knowledge of types, such as units of time and decimals."""
    pa = optional_module("pyarrow")
    kinds = (array.type, target)
    if array.type == target or pa.types.is_nested(array.type) or pa.types.is_null(array.type):
        return array
    if isinstance(array.type, pa.BaseExtensionType) or is_any(array.type, "dictionary"):
        return array
    if family_of_type(target, path) not in ("numbers", "strings"):
        return array
    if all(is_any(kind, "boolean", "integer", "floating") for kind in kinds) or all(
        is_text(kind) for kind in kinds
    ):
        return array
    _validate(array, path, full=True)
    try:
        return array.cast(target)
    except pa.ArrowException as error:
        raise ValueError(
            f"cannot cast {array.type} to {target}{in_column(path)}: {error}"
        ) from None


def convert(array: Any, target: Any, path: str, level: int, gpu: torch.device | None = None) -> Any:
    """A column whose offsets run from 0 to the end of their content.

    `target` is the type that the schema has here, if there is a schema. The column is on the CPU,
    unless it has strings that are quicker to pack or join on the `gpu` that it is bound for.
    """
    check_depth(level)
    if target is not None:
        if array.null_count == len(array):  # whatever type its writer guessed
            return untyped(len(array))
        target = plain_type(target)
        array = _cast_leaf(array, target, path)
    family = family_of_type(array.type, path)
    if family == "extension":
        return convert(array.storage, target, path, level, gpu)
    if family == "dictionary":
        codes = _dictionary_codes(array, path)
        entries = convert(array.dictionary, target, path, level)
        return take_rows(entries, codes, missing=array.null_count > 0)
    if family in ("lists", "records"):
        return (_lists if family == "lists" else _records)(array, target, path, level, gpu)
    if family == "strings":
        return _strings(array, path, gpu)
    if family == "tensors":
        return _tensors(array, path)
    return untyped(len(array)) if family == "nothing" else _numbers(array)


def from_arrow(source: Any, device: Device = None, schema: Any = None) -> Any:
    field = None if schema is None else as_field(schema)
    target = None if field is None else field.type
    gpu = None if device is None or torch.device(device).type != "cuda" else torch.device(device)
    columns = []
    for chunk in _chunks(source):
        _validate(chunk, "", full=False)
        column = convert(chunk, target, "", 0, gpu)
        columns.append(moved(column if field is None else conform(column, field), device))
    return _joined(columns)


def codes_and_dictionary(source: Any) -> tuple[Tensor, Any]:
    """Strings or integers as codes, with -1 for a null, and the keys that they number."""
    codes, dictionaries, size = [], [], 0
    for chunk in _chunks(source):
        _validate(chunk, "", full=False)
        is_encoded = is_any(chunk.type, "dictionary")
        labels = chunk.dictionary if is_encoded else chunk
        own = _dictionary_codes(chunk, "") if is_encoded else torch.arange(len(chunk), device="cpu")
        if labels.null_count == len(labels):  # with no labels, the type is unknown
            own, dictionary = torch.full_like(own, -1), untyped(None)
        else:
            dictionary = convert(labels, None, "", 0)
            if not isinstance(dictionary, StringsKind) and not is_any(
                labels.type, "integer", "boolean"
            ):
                raise TypeError(f"categories must be strings or integers, but are {labels.type}")
        codes.append(own if size == 0 else torch.where(own < 0, own, own + size))
        dictionaries.append(dictionary)
        size += row_count(dictionary)
    if len(codes) == 1:
        return codes[0], dictionaries[0]
    return torch.cat(codes), join_rows(dictionaries, packed=True)
