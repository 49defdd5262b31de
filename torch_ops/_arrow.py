"""To and from Apache Arrow. pyarrow is imported only when it is needed."""

from __future__ import annotations

import importlib
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import _containers as c
from . import _factories, _rows
from ._library import ops


def optional_module(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"this conversion needs {name}: pip install {name}") from error


def map_fields(x: Any, function: Callable[[Any], Any]) -> Any:
    """Records are dicts of columns, so whatever wraps a record wraps each of its fields."""
    if isinstance(x, dict):
        return {name: map_fields(field, function) for name, field in x.items()}
    return function(x)


def shared_tensor(array: np.ndarray) -> Tensor:
    """A tensor over the array's memory, which it keeps alive. Containers never write to it."""
    if any(stride < 0 for stride in array.strides) or not (
        array.flags.aligned and array.dtype.isnative
    ):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array)


def _is_pandas(source: object, *classes: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(
        source, tuple(getattr(pandas, name) for name in classes)
    )


def is_arrow(source: object) -> bool:
    return (
        hasattr(source, "__arrow_c_array__")
        or hasattr(source, "__arrow_c_stream__")
        or _is_pandas(source, "Categorical", "Index")
    )


def _import_array(source: Any) -> Any:
    """One pyarrow array, in which a table is a struct."""
    pa = optional_module("pyarrow")
    if not is_arrow(source):
        raise TypeError(f"expected the Arrow PyCapsule interface, but got {type(source).__name__}")
    if _is_pandas(source, "DataFrame"):
        source = pa.Table.from_pandas(source, preserve_index=False)
    if _is_pandas(source, "Categorical", "Index") or not hasattr(source, "__arrow_c_stream__"):
        return source if isinstance(source, pa.Array) else pa.array(source)
    chunked = source if isinstance(source, pa.ChunkedArray) else pa.chunked_array(source)
    if chunked.num_chunks == 0:
        return pa.nulls(0, chunked.type)
    if chunked.num_chunks == 1:
        return chunked.chunk(0)
    try:
        return pa.concat_arrays(chunked.chunks)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        # Together the chunks outgrow 32-bit offsets or their dictionaries' index type.
        return pa.concat_arrays(chunked.cast(_widened(pa, chunked.type)).chunks)


def _widened(pa: Any, kind: Any) -> Any:
    if pa.types.is_string(kind) or pa.types.is_binary(kind):
        return pa.large_binary()
    if pa.types.is_dictionary(kind):
        return _widened(pa, kind.value_type)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_widened(pa, kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_widened(pa, field.type)) for field in kind])
    return kind


def _buffer(array: Any, which: int, dtype: Any, count: int) -> Tensor:
    buffer = array.buffers()[which]
    if len(array) == 0 or buffer is None:
        return torch.from_numpy(np.zeros(count, dtype))
    return shared_tensor(
        np.frombuffer(buffer, dtype, count, array.offset * np.dtype(dtype).itemsize)
    )


def _bits(array: Any, which: int) -> Tensor:
    first, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[which] or b"", np.uint8)[first:]
    return torch.from_numpy(
        np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:].view(bool)
    )


def _offsets(array: Any, large: bool) -> tuple[Tensor, int, int]:
    """Offsets from 0, and the stretch of the values that they cover."""
    offsets = _buffer(array, 1, np.int64 if large else np.int32, len(array) + 1)
    first, last = int(offsets[0]), int(offsets[-1])
    return offsets - first if first else offsets, first, last


def _convert_strings(pa: Any, array: Any, valid: Tensor | None) -> c.Strings:
    types, kind = pa.types, array.type
    large = types.is_large_string(kind) or types.is_large_binary(kind)
    if not (large or types.is_string(kind) or types.is_binary(kind)):
        array, large = array.cast(pa.large_binary()), True
    offsets, first, last = _offsets(array, large)
    data = shared_tensor(np.frombuffer(array.buffers()[2] or b"", np.uint8))[first:last]
    return _factories.strings_from_offsets(data, offsets, valid)


def _convert_lists(pa: Any, array: Any, valid: Tensor | None, path: str, depth: int) -> Any:
    types, kind = pa.types, array.type
    _factories.check_depth(depth + 1)
    values, index = array.values, None
    if types.is_fixed_size_list(kind):
        values = values.slice(array.offset * kind.list_size, len(array) * kind.list_size)
        offsets = torch.arange(len(array) + 1, device="cpu") * kind.list_size
    elif types.is_list_view(kind) or types.is_large_list_view(kind):
        dtype = np.int64 if types.is_large_list_view(kind) else np.int32
        starts, sizes = (_buffer(array, which, dtype, len(array)).long() for which in (1, 2))
        stops = starts + (sizes if valid is None else sizes * valid)
        ops.check_ranges.default(starts, stops, len(values))
        index, offsets = ops.expand_ranges.default(starts, stops)
    else:
        offsets, first, last = _offsets(array, types.is_large_list(kind))
        values = values.slice(first, last - first)

    def wrap(content: c.Column) -> c.Ragged:
        content = content if index is None else _rows.gather(content, index)
        return _factories.ragged_from_offsets(content, offsets, valid)

    return map_fields(_convert(pa, values, path, depth + 1), wrap)


def _dictionary_codes(array: Any) -> Tensor:
    indices = array.indices.cast("int64").fill_null(-1)
    return _buffer(indices, 1, np.int64, len(indices))


def _convert(pa: Any, array: Any, path: str, depth: int) -> Any:
    types, kind = pa.types, array.type

    def is_any(*names: str) -> bool:
        return any(getattr(types, f"is_{name}")(kind) for name in names)

    if types.is_null(kind):
        nothing = torch.zeros(len(array), device="cpu")
        return c.Masked(nothing, nothing.bool())
    if types.is_dictionary(kind):
        codes = _dictionary_codes(array)
        ops.take.default(codes.new_empty((len(array.dictionary), 0)), codes)  # checks the codes
        return map_fields(
            _convert(pa, array.dictionary, path, depth),
            lambda entries: _rows.gather(entries, codes, missing=array.null_count > 0),
        )
    valid = _bits(array, 0) if array.null_count > 0 else None
    if types.is_boolean(kind):
        return _rows.with_valid(_bits(array, 1), valid)
    if is_any("integer", "floating"):
        return _rows.with_valid(_buffer(array, 1, kind.to_pandas_dtype(), len(array)), valid)
    if is_any(
        "string",
        "large_string",
        "string_view",
        "binary",
        "large_binary",
        "binary_view",
        "fixed_size_binary",
    ):
        return _convert_strings(pa, array, valid)
    if is_any("list", "large_list", "list_view", "large_list_view", "fixed_size_list", "map"):
        return _convert_lists(pa, array, valid, path, depth)
    if types.is_struct(kind):
        names = [field.name for field in kind]
        if len(set(names)) < len(names):
            raise ValueError(f"column names must be distinct, but are {names}")
        fields = {
            name: _convert(pa, array.field(place), f"{path}.{name}".lstrip("."), depth)
            for place, name in enumerate(names)
        }
        return map_fields(fields, lambda field: _rows.hide(field, valid))
    raise TypeError(
        f"the Arrow type {kind} is not supported" + (f" (column {path!r})" if path else "")
    )


def from_arrow(source: Any, *, device: torch.device | str | None = None) -> Any:
    """A column from anything with the Arrow PyCapsule interface; a dict for a table or struct.

    Numbers give a tensor, or `Masked` if some are null. On the CPU, buffers are shared where the
    layout allows, so they must not be written to.
    """
    array = _import_array(source)
    converted = _convert(optional_module("pyarrow"), array, "", 0)
    return converted if device is None else map_fields(converted, lambda column: column.to(device))


def codes_and_dictionary(source: Any) -> tuple[Tensor, c.Strings]:
    """The two parts of a column of strings, which is dictionary-encoded here if it is not yet."""
    array = _import_array(source).dictionary_encode()
    if array.dictionary.null_count == len(array.dictionary):  # with no labels, the type is unknown
        return _dictionary_codes(array), c.Strings.from_list(
            [None] * len(array.dictionary), device="cpu"
        )
    dictionary = from_arrow(array.dictionary)
    if not isinstance(dictionary, c.Strings):
        raise TypeError(f"categories must be strings, but are {array.type.value_type}")
    return _dictionary_codes(array), dictionary


def host_array(tensor: Tensor) -> np.ndarray:
    if tensor.dtype == torch.bfloat16:
        raise TypeError("bfloat16 has no counterpart outside torch: use astype(torch.float32)")
    return tensor.detach().cpu().contiguous().numpy(force=True)


def is_utf8(data: np.ndarray, offsets: np.ndarray) -> bool:
    """Whether every string of a compact column is text."""
    try:
        str(data.data, "utf-8")
    except UnicodeDecodeError:
        return False
    return not np.any(data[offsets[offsets < len(data)]] & 0xC0 == 0x80)


def _bitmap(pa: Any, valid: Tensor | None) -> Any:
    return (
        None if valid is None else pa.py_buffer(np.packbits(host_array(valid), bitorder="little"))
    )


def _export_numbers(pa: Any, values: Tensor, valid: Tensor | None) -> Any:
    if values.dim() == 0 or values.is_complex():
        raise TypeError(f"Arrow has no column for {values.dim()}-D {values.dtype}")
    if values.dim() == 1:
        return pa.array(host_array(values), mask=None if valid is None else ~host_array(valid))
    of_cells = valid is not None and valid.dim() > 1
    inner = _export_numbers(pa, values.flatten(0, 1), valid.flatten(0, 1) if of_cells else None)  # type: ignore[union-attr]
    kind = pa.list_(inner.type, values.shape[1])
    return pa.Array.from_buffers(
        kind, len(values), [_bitmap(pa, None if of_cells else valid)], children=[inner]
    )


def _export(pa: Any, x: Any) -> Any:
    if isinstance(x, Mapping):
        return pa.StructArray.from_arrays([_export(pa, field) for field in x.values()], list(x))
    if isinstance(x, c.Strings):
        packed = _rows.compact(x)
        data, offsets = host_array(packed.data), host_array(packed.offsets)
        kind = pa.large_string() if is_utf8(data, offsets) else pa.large_binary()
        buffers = [_bitmap(pa, x.valid), pa.py_buffer(offsets), pa.py_buffer(data)]
        return pa.Array.from_buffers(kind, x.rows, buffers)
    if isinstance(x, c.Ragged):
        content = _export(pa, _rows.visible_content(x))
        buffers = [
            _bitmap(pa, x.valid),
            pa.py_buffer(host_array((x.offsets - x.offsets[0]).long())),
        ]
        return pa.Array.from_buffers(
            pa.large_list(content.type), x.rows, buffers, children=[content]
        )
    return _export_numbers(pa, _rows.values_of(x, "to_arrow"), _rows.valid_of(x))


def to_arrow(x: Any) -> Any:
    """A pyarrow array with 64-bit offsets; a table for a dict of columns.

    Strings that are not all UTF-8 become binary, and dense dimensions become fixed-size lists.
    """
    pa = optional_module("pyarrow")
    if isinstance(x, Mapping):
        return pa.table({name: _export(pa, column) for name, column in x.items()})
    return _export(pa, x)
