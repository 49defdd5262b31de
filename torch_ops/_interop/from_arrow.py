"""Columns from whatever holds Arrow data, and from pandas."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.tensors import TIME_TYPES
from .._columns.untyped import untyped
from .arrow_buffers import validate_array
from .arrow_columns import Chunks, codes_and_entries, convert, named_columns, record_of
from .arrow_leaves import Place
from .arrow_types import holds_times, in_column, is_any, is_text, plain_type
from .collate_by_schema import column_of_values
from .conform import conform
from .host import Device, moved
from .optional import is_from, optional_module
from .python_lists import column_from_list
from .schema import read_schema
from .untraced import untraced

_PANDAS_COLUMNS = ("Series", "Categorical", "Index")


def is_arrow(source: object) -> bool:
    return (
        hasattr(source, "__arrow_c_array__")
        or hasattr(source, "__arrow_c_stream__")
        or is_from("pandas", source, "DataFrame", *_PANDAS_COLUMNS)
    )


def _chunks(source: object, path: str = "") -> Chunks:
    """A table is a struct."""
    pa = optional_module("pyarrow")
    if not is_arrow(source):
        raise TypeError(f"expected the Arrow PyCapsule interface, but got {type(source).__name__}")
    data: Any = source
    if is_from("pandas", data, *_PANDAS_COLUMNS) or not hasattr(data, "__arrow_c_stream__"):
        try:
            data = data if isinstance(data, pa.Array) else pa.array(data)
        except (pa.ArrowException, OverflowError) as error:
            sort = TypeError if isinstance(error, TypeError) else ValueError
            raise sort(f"Arrow cannot read the data{in_column(path)}: {error}") from None
    if not isinstance(data, (pa.Array, pa.ChunkedArray)):
        data = pa.chunked_array(data)
    chunks = [data] if isinstance(data, pa.Array) else data.chunks or [pa.nulls(0, data.type)]
    for chunk in chunks:
        validate_array(chunk, path, full=False)
    return chunks


def _objects(source: Any, place: Place) -> AnyColumn:
    """A pandas column of them. Arrow would guess a type from the first, and cut others to it."""
    cells = source.to_numpy(object, copy=True)
    is_present = optional_module("pandas").notna(cells)
    cells[~is_present] = None
    if place.target is not None:
        return column_of_values(cells.tolist(), place.target)
    if not is_present.any() or not isinstance(cells[is_present.argmax()], TIME_TYPES):
        chunks = _chunks(source, place.path)
        if not holds_times(chunks[0].type):
            return convert(chunks, place)
    return column_from_list(cells.tolist(), float)


def _frame_columns(frame: Any) -> tuple[list[Any], list[str]]:
    """Those levels of the index that have a name of their own come last, as in Arrow."""
    named = [(str(name), column) for name, column in frame.items()]
    for level, name in enumerate(frame.index.names):
        if name is not None and all(str(name) != other for other, _ in named):
            named.append((str(name), frame.index.get_level_values(level)))
    return [column for _, column in named], [name for name, _ in named]


def _column(source: Any, place: Place) -> AnyColumn:
    """A table goes column by column where a schema may leave some out, or pandas holds it."""
    wants_fields = place.target is not None and place.target.family == "records"
    if is_from("pandas", source, "DataFrame"):
        columns, names = _frame_columns(source)
    elif wants_fields and is_from("polars", source, "DataFrame"):
        columns, names = source.get_columns(), source.columns
    elif wants_fields and is_from("pyarrow", source, "Table", "RecordBatch"):
        columns, names = source.columns, source.column_names
    elif is_from("pandas", source, "Series", "Index") and source.dtype == object:
        return _objects(source, place)
    else:
        return convert(_chunks(source, place.path), place)
    fields = named_columns(names, place, lambda number, below: _column(columns[number], below))
    return record_of(fields, None, len(source))


@untraced
def from_arrow(source: object, device: Device = None, schema: object = None) -> AnyColumn:
    """On the CPU it may share the source's memory."""
    field = None if schema is None else read_schema(schema)
    gpu = None if device is None or torch.device(device).type != "cuda" else torch.device(device)
    column = _column(source, Place(field, gpu=gpu))
    return moved(column if field is None else conform(column, field), device)


@untraced
def codes_and_dictionary(source: object) -> tuple[Tensor, AnyColumn]:
    """Strings or integers as codes, with -1 for a null, and the keys that they number."""
    chunks = _chunks(source)
    if is_any(chunks[0].type, "dictionary"):
        codes, chunks = codes_and_entries(chunks, "")
    else:
        codes = torch.arange(sum(map(len, chunks)), device="cpu")
    if all(chunk.null_count == len(chunk) for chunk in chunks):  # with no labels, no type is known
        return torch.full_like(codes, -1), untyped(None)
    dictionary, kind = convert(chunks, Place()), plain_type(chunks[0].type)
    if not is_text(kind) and not is_any(kind, "integer", "boolean"):
        raise TypeError(f"categories must be strings or integers, but are {kind}")
    return codes, dictionary
