"""One Arrow array of numbers, times or strings as a column, cast where only Arrow knows how."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from .._algorithms.factories import strings_from_offsets
from .._columns.kind import AnyColumn
from .._columns.rows import join_rows, with_valid
from .._columns.strings import StringsKind
from .._columns.tensors import both
from .arrow_buffers import bits_of, buffer_of, mask_of, offsets_of, validate_array
from .arrow_types import clock_of, family_of_type, in_column, is_any, is_text, numpy_dtype
from .buffers import shared_tensor
from .host import moved
from .optional import ArrowArray, optional_module
from .schema import Field
from .string_views import packed_on
from .times import MICROSECONDS, rescaled

_STRINGS_PER_PIECE = 1 << 19


class Place(NamedTuple):
    """Where an array stands in the data that is being converted."""

    target: Field | None = None
    """What the schema has here, if there is a schema."""
    path: str = ""
    level: int = 0
    gpu: torch.device | None = None
    """The one that the data is bound for, where some of it is quicker to pack or join."""
    seen: Callable[[], Tensor | None] = lambda: None
    """The rows that the levels above show, or None for all. Only a cast asks."""


def stored_numbers(array: ArrowArray) -> Tensor:
    if is_any(array.type, "boolean"):
        return bits_of(array, 1)
    return buffer_of(array, 1, numpy_dtype(array.type), len(array))


def _string_parts(array: ArrowArray, large: bool) -> tuple[Tensor, Tensor, Tensor | None]:
    offsets, first, last = offsets_of(array, large)
    # Sliced by NumPy, since torch compiles again for a view whose base has 0 or 1 bytes.
    data = shared_tensor(np.frombuffer(array.buffers()[2] or b"", np.uint8)[first:last])
    return data, offsets, mask_of(array)


def _strings(array: ArrowArray, place: Place) -> StringsKind:
    pa = optional_module("pyarrow")
    large = is_any(array.type, "large_string", "large_binary")
    if large or is_any(array.type, "string", "binary"):
        return strings_from_offsets(*_string_parts(array, large))
    # As bytes, since text that is not UTF-8 is no error here.
    array = array.view(pa.binary_view()) if is_any(array.type, "string_view") else array
    if place.gpu is not None and is_any(array.type, "binary_view"):
        packed = packed_on(place.gpu, array)
        if packed is not None:
            return packed

    def pack(piece: ArrowArray) -> StringsKind:
        validate_array(piece, place.path, full=True)
        # Arrow made these offsets. To check them, each thread would start a team of its own.
        return StringsKind._new(*_string_parts(piece.cast(pa.large_binary()), True))

    if len(array) <= _STRINGS_PER_PIECE:
        return pack(array)
    # Arrow checks and packs strings on one thread, so a long array is dealt out in pieces.
    starts = range(0, len(array), _STRINGS_PER_PIECE)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        pieces = pool.map(pack, (array.slice(at, _STRINGS_PER_PIECE) for at in starts))
        joined = join_rows([moved(piece, place.gpu) for piece in pieces], packed=True)
    return cast("StringsKind", joined)


def _parsed_floats(text: ArrowArray, target: Field) -> ArrowArray:
    """The nearest of each. Arrow's own cast of a decimal misses that by a digit."""
    pa, pc = optional_module("pyarrow"), optional_module("pyarrow.compute")
    floats = text.cast(pa.float32() if target.dtype == torch.float32 else pa.float64())
    infinite = text.filter(pc.is_inf(floats))
    too_large = infinite.filter(pc.invert(pc.match_substring(infinite, "inf", ignore_case=True)))
    if len(too_large) > 0:
        raise target.value_error(too_large[0])
    return floats


def _cast_by_arrow(array: ArrowArray, target: Field, place: Place) -> ArrowArray:
    """To or from text, or from a decimal. What is not seen becomes null first."""
    pa, kind = optional_module("pyarrow"), array.type
    if is_text(kind):  # as bytes, since what is not seen need not be UTF-8
        packed = _strings(array, Place(path=place.path))
        buffers = [pa.py_buffer(part.numpy()) for part in (packed.offsets.long(), packed.data)]
        seen = both(place.seen(), packed.valid)
        array = pa.Array.from_buffers(pa.large_binary(), len(array), [None, *buffers])
    else:
        seen = place.seen()
    if seen is not None:
        array = array.take(pa.array(np.arange(len(array)), mask=~seen.numpy()))
    try:
        if target.family == "strings":
            return array.cast(pa.large_string())
        if target.holds_floats:
            return _parsed_floats(array.cast(pa.large_string()), target)
        return (array.cast(pa.large_string()) if is_text(kind) else array).cast(target.type)
    except pa.ArrowException as error:
        raise ValueError(f"cannot cast {kind} to {target.type}{target.where}: {error}") from None


def leaf_column(array: ArrowArray, place: Place) -> AnyColumn:
    """Numbers keep their dtype, which `conform` has yet to cast. Times get their final unit."""
    target = place.target
    target = target.item if target is not None and target.family == "tensors" else target
    if target is not None and target.family in ("numbers", "strings"):
        is_decimal = is_any(array.type, "decimal")
        if is_decimal or family_of_type(array.type, place.path) != target.family:
            array = _cast_by_arrow(array, target, place)
    if family_of_type(array.type, place.path) == "strings":
        return _strings(array, place)
    values, valid, clock = stored_numbers(array), mask_of(array), clock_of(array.type)
    if clock is not None:
        wanted = MICROSECONDS if target is None or target.clock is None else target.clock
        where = in_column(place.path)
        values = rescaled(values, clock, wanted, lambda: both(place.seen(), valid), where)
    return with_valid(values, valid)
