"""The chunks of one Arrow column as one column, a level at a time.

Arrow's own kernels trust their input, so an array is validated before any of them sees it. Offsets
and codes are checked by our operators, whose cost follows a slice and not the array behind it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from .._algorithms.factories import ragged_from_offsets, record_from_fields
from .._columns.kind import AnyColumn, check_depth
from .._columns.record import MAP_ENTRY, RecordKind
from .._columns.rows import compacted, join_rows, map_tensors, take_rows, valid_of, with_valid
from .._columns.strings import StringsKind
from .._columns.tensors import all_true, both, joined_offsets, shifted
from .._columns.untyped import is_untyped, untyped
from .._library import ops
from .arrow_buffers import buffer_of, mask_of, offsets_of
from .arrow_leaves import Place, leaf_column, stored_numbers
from .arrow_types import family_of_type, in_column, is_any, subpath
from .conform import absent_fields_error
from .host import moved, on_one_device
from .optional import ArrowArray, optional_module
from .schema import Field

Chunks: TypeAlias = Sequence[ArrowArray]
"""At least one array, all of one type."""

_CPU = torch.device("cpu")


def _joined(parts: Sequence[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(list(parts))


def _mask(chunks: Chunks) -> Tensor | None:
    masks = [mask_of(chunk) for chunk in chunks]
    if all(mask is None for mask in masks):
        return None
    pairs = zip(chunks, masks, strict=True)
    return _joined([all_true(len(chunk), _CPU) if mask is None else mask for chunk, mask in pairs])


def _taken(index: Tensor, seen: Tensor | None, rows: int) -> Tensor:
    """Which of `rows` rows the `seen` entries of the index name."""
    named = index[both(seen, index >= 0)]
    return torch.zeros(rows, dtype=torch.bool, device=_CPU).index_fill_(0, named, True)


def _packed(x: AnyColumn, parts: object) -> AnyColumn:
    """`x`, made from `parts`, without the spare room that dropping hidden items leaves."""
    known = {id(part) for part in tree_leaves(parts)}
    return x if all(id(part) in known for part in tree_leaves(x)) else compacted(x)


def _leaves(chunks: Chunks, place: Place) -> AnyColumn:
    if len(chunks) == 1:
        return leaf_column(chunks[0], place)
    whole = cache(place.seen)

    def part(chunk: ArrowArray, stop: int) -> AnyColumn:
        def seen() -> Tensor | None:
            mask = whole()
            return None if mask is None else mask[stop - len(chunk) : stop]

        return moved(leaf_column(chunk, place._replace(seen=seen)), place.gpu)

    return join_rows(list(map(part, chunks, accumulate(map(len, chunks)))), packed=True)


class _Lists(NamedTuple):
    values: ArrowArray
    offsets: Tensor
    """From 0, to the end of the values or of the places."""
    places: Tensor | None = None
    """Where the items stand among the values, for list views."""


def _list_parts(array: ArrowArray) -> _Lists:
    kind, rows = array.type, len(array)
    if is_any(kind, "fixed_size_list"):
        values = array.values.slice(array.offset * kind.list_size, rows * kind.list_size)
        return _Lists(values, torch.arange(rows + 1, device=_CPU) * kind.list_size)
    if not is_any(kind, "list_view", "large_list_view"):
        offsets, first, last = offsets_of(array, is_any(kind, "large_list"))
        return _Lists(array.values.slice(first, last - first), offsets)
    dtype, valid = np.int64 if is_any(kind, "large_list_view") else np.int32, mask_of(array)
    starts, sizes = (buffer_of(array, which, dtype, rows).long() for which in (1, 2))
    stops = starts + (sizes if valid is None else sizes * valid)
    ops.check_ranges.default(starts, stops, len(array.values))
    index, offsets = ops.expand_ranges.default(starts, stops)
    first, last = (int(index.min()), int(index.max()) + 1) if len(index) > 0 else (0, 0)
    return _Lists(array.values.slice(first, last - first), offsets, index - first)


def _as_entries_of(entries: ArrowArray, target: Field) -> ArrowArray:
    """Writers differ in what they call the key and the value of a map."""
    names = [child.name for child in target.children]
    return optional_module("pyarrow").StructArray.from_arrays(entries.flatten(), names)


def _lists(chunks: Chunks, place: Place) -> AnyColumn:
    parts, valid, target = list(map(_list_parts, chunks)), _mask(chunks), place.target
    values, sizes = [part.values for part in parts], [len(part.values) for part in parts]
    counts, offsets = [int(part.offsets[-1]) for part in parts], parts[0].offsets
    if len(parts) > 1:
        offsets = joined_offsets([part.offsets for part in parts], counts)
    indexes = [part.places for part in parts if part.places is not None]
    index = _joined(shifted(indexes, sizes)) if indexes else None

    def seen() -> Tensor | None:
        rows = both(place.seen(), valid)
        items = None if rows is None else ops.broadcast.default(rows, offsets, sum(counts))
        return items if index is None else _taken(index, items, sum(sizes))

    if target is not None and target.family != "tensors":
        target = target.item if target.family == "lists" else None
    is_map = is_any(chunks[0].type, "map")
    if is_map and target is not None and target.role == MAP_ENTRY:
        values = [_as_entries_of(entries, target) for entries in values]
    below = place._replace(target=target, level=place.level + 1, seen=cache(seen))
    content, *placed = on_one_device([convert(values, below), offsets, valid, index])
    if is_map and isinstance(content, RecordKind):
        content = RecordKind._new(content.columns, content.valid, MAP_ENTRY)
    content = content if index is None else take_rows(content, placed[2])
    return _packed(ragged_from_offsets(content, *placed[:2]), (content, placed))


def _tensors(chunks: Chunks, place: Place) -> AnyColumn:
    kind, storage = chunks[0].type, [chunk.storage for chunk in chunks]
    rows, size, valid = sum(map(len, chunks)), math.prod(kind.shape), _mask(storage)
    target = None if place.target is None else place.target.leaf

    def seen() -> Tensor | None:
        mask = both(place.seen(), valid)
        return None if mask is None else mask.repeat_interleave(size)

    values = [_list_parts(chunk).values for chunk in storage]
    cells, mask = on_one_device([_leaves(values, place._replace(target=target, seen=seen)), valid])
    order = [0, *(1 + axis for axis in kind.permutation or range(len(kind.shape)))]
    cells = map_tensors(cells, lambda part: part.reshape(rows, *kind.shape).permute(order))
    if valid_of(cells) is None:
        return with_valid(cells, mask)
    is_whole, shown = on_one_device([cells.valid.reshape(rows, size).all(1), place.seen()])
    holes = both(both(mask, shown), ~is_whole)
    return with_valid(cells, both(mask, cells.valid) if holes.any() else mask)


def named_columns(
    names: list[str], place: Place, column_at: Callable[[int, Place], AnyColumn]
) -> dict[str, AnyColumn]:
    """The fields that the schema names, or with none all of them, each made by `column_at`."""
    target = place.target if place.target and place.target.family == "records" else None
    wanted: dict[str, Field | None] = dict.fromkeys(names)
    if target is not None:
        wanted = {child.name: child for child in target.children}
    numbers = {name: number for number, name in enumerate(names) if name in wanted}
    if sum(name in wanted for name in names) > len(numbers):
        raise ValueError(f"column names must be distinct, but are {names}")
    if target is not None and len(numbers) < len(wanted):
        raise absent_fields_error(target, names)
    below = place._replace(level=place.level + 1)
    return {
        name: column_at(numbers[name], below._replace(target=own, path=subpath(place.path, name)))
        for name, own in wanted.items()
    }


def record_of(fields: dict[str, AnyColumn], valid: Tensor | None, rows: int) -> AnyColumn:
    valid = all_true(rows, _CPU) if valid is None and not fields else valid
    valid, *columns = on_one_device([valid, *fields.values()])
    record = record_from_fields(dict(zip(fields, columns, strict=True)), valid)
    return record if valid is None else _packed(record, (columns, valid))


def _records(chunks: Chunks, place: Place) -> AnyColumn:
    valid = _mask(chunks)
    fields = named_columns(
        [field.name for field in chunks[0].type],
        place._replace(seen=cache(lambda: both(place.seen(), valid))),
        lambda number, below: convert([chunk.field(number) for chunk in chunks], below),
    )
    return record_of(fields, valid, sum(map(len, chunks)))


def _identity(array: ArrowArray) -> Hashable:
    """Equal for arrays of one type that are the same stretch of the same memory."""
    kind, children = array.type, []
    if isinstance(kind, optional_module("pyarrow").BaseExtensionType):
        children = [array.storage]
    elif is_any(kind, "dictionary"):
        children = [array.dictionary]
    elif is_any(kind, "struct"):
        children = [array.field(number) for number in range(kind.num_fields)]
    elif hasattr(array, "values"):
        children = [array.values]
    addresses = [None if buffer is None else buffer.address for buffer in array.buffers()]
    return array.offset, len(array), *addresses, *map(_identity, children)


def _codes(array: ArrowArray, first: int, path: str) -> Tensor:
    """Counted from `first`, with -1 for a null."""
    codes, valid = stored_numbers(array.indices).long(), mask_of(array.indices)
    size = len(array.dictionary)
    outside = both(valid, (codes < 0) | (codes >= size))
    if outside.any():
        raise IndexError(
            f"the Arrow array is corrupt{in_column(path)}: the dictionary index "
            f"{codes[outside][0]} is out of range for a length of {size}"
        )
    codes = codes + first if first else codes
    return codes if valid is None else codes.masked_fill(~valid, -1)


def codes_and_entries(chunks: Chunks, path: str) -> tuple[Tensor, Chunks]:
    """Of dictionary arrays. A dictionary that several share stands once among the entries."""
    firsts: dict[Hashable, int] = {}
    codes, entries, size = [], [], 0
    for chunk in chunks:
        identity = _identity(chunk.dictionary)
        if identity not in firsts:
            firsts[identity] = size
            entries.append(chunk.dictionary)
            size += len(chunk.dictionary)
        codes.append(_codes(chunk, firsts[identity], path))
    return _joined(codes), entries


def _in_fewer_bytes(view: StringsKind) -> StringsKind:
    """Still a view, but a small batch does not take all of a large dictionary along."""
    if int((view.stops - view.starts).sum()) >= len(view.data):
        return view
    packed, dtype = compacted(view), view.starts.dtype
    starts, stops = (bounds.to(dtype, copy=True) for bounds in (packed.starts, packed.stops))
    return StringsKind._new(packed.data, starts, view.valid, stops)


def _dictionary(chunks: Chunks, place: Place) -> AnyColumn:
    codes, entries = codes_and_entries(chunks, place.path)
    seen = cache(lambda: _taken(codes, place.seen(), sum(map(len, entries))))
    column = convert(entries, place._replace(gpu=None, seen=seen))
    if is_untyped(column):
        return untyped(len(codes))
    rows = take_rows(column, codes, missing=any(chunk.null_count > 0 for chunk in chunks))
    return _in_fewer_bytes(rows) if isinstance(rows, StringsKind) else rows


def _extension(chunks: Chunks, place: Place) -> AnyColumn:
    target = None if place.target is None else place.target.leaf
    wants_integers = target is not None and is_any(target.type, "integer")
    if chunks[0].type.extension_name == "pandas.period" and not wants_integers:
        raise TypeError(
            f"a pandas Period counts days, months or another unit of its own{in_column(place.path)}"
            ": call to_timestamp() for times, or give it an integer type in schema= for the counts"
        )
    return convert([chunk.storage for chunk in chunks], place)


_CONVERTERS: dict[str, Callable[[Chunks, Place], Any]] = {
    "numbers": _leaves,
    "strings": _leaves,
    "lists": _lists,
    "tensors": _tensors,
    "records": _records,
    "dictionary": _dictionary,
    "extension": _extension,
    "nothing": lambda chunks, place: untyped(sum(map(len, chunks))),
}


def convert(chunks: Chunks, place: Place) -> AnyColumn:
    """A column whose offsets run from 0 to the end of their content, on the CPU or `place.gpu`."""
    check_depth(place.level)
    kind = chunks[0].type
    if place.target is not None:
        if all(chunk.null_count == len(chunk) for chunk in chunks):  # whatever its writer guessed
            return untyped(sum(map(len, chunks)))
        if is_any(kind, "decimal"):
            return _leaves(chunks, place)
    return _CONVERTERS[family_of_type(kind, place.path)](chunks, place)
