"""Between lists and dense tensors."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind, visible_content
from .._columns.record import RecordKind, field_of
from .._columns.rows import (
    family_of,
    item_mask,
    map_tensors,
    narrowed,
    slice_rows,
    take_rows,
    values_of,
    with_valid,
)
from .._columns.sizes import bounded, size_from
from .._columns.tensors import arange, pick, scalar_like
from .._library import ops
from .levels import leaf_of, lengths, lists_at, replace_at, resolve_axis, with_leaf
from .missing import fill_none, typed_for


def _as_if_present(x: RaggedKind) -> Tensor:
    """Offsets in which each missing list is as long as the first present one."""
    if x.valid is None:
        return x.offsets
    counts = lengths(x)
    first = ops.argmax.default(x.valid, None, check=False)
    filled = torch.where(x.valid, counts, pick(counts, first))
    return ops.counts_to_offsets.default(filled, check=False)


def _regular_layout(offsets: Tensor, first: str = "list 0") -> tuple[int, int]:
    """The first offset and the lists' common length, from one read-back."""
    origin, size, odd_list, odd_length = ops.regular_layout.default(offsets).tolist()
    if odd_list >= 0:
        raise RuntimeError(
            f"torch_ops::regular_size: lists must have the same length, but list {odd_list} of "
            f"offsets has {odd_length} items and {first} has {size}"
        )
    return origin, size


def _require_dense(operation: str, fields: dict[str, Any]) -> None:
    for name, column in fields.items():
        if family_of(column) not in ("numbers", "records"):
            raise TypeError(
                f"{operation} needs numbers, but the field {name!r} holds {family_of(column)}: "
                f"first choose from the fields {list(fields)}"
            )


def _to_dense(x: Any) -> Any:
    leaf = leaf_of(x)
    if isinstance(leaf, RecordKind):
        _require_dense("to_regular", {name: leaf_of(part) for name, part in leaf.columns.items()})
        fields = {name: _to_dense(with_leaf(x, field_of(leaf, name))) for name in leaf.fields}
        return RecordKind._new(fields, x.valid)
    values_of(leaf, "to_regular")
    if x is leaf:
        return x
    if x.valid is None and not torch.compiler.is_compiling():
        origin, length = _regular_layout(x.offsets)
        items = _to_dense(slice_rows(x.content, origin, origin + x.rows * length))
        return map_tensors(items, lambda part: part.unflatten(0, (x.rows, length)))

    if torch.compiler.is_compiling():
        size = size_from(ops.regular_size.default(_as_if_present(x)))
    else:
        size = _regular_layout(_as_if_present(x), "the first present list")[1]
    content, starts = x.content, x.starts
    if isinstance(content, RaggedKind):
        content, starts = _to_dense(visible_content(x)), starts - x.offsets[0]
    index = starts.unsqueeze(1) + arange(size, starts)
    if x.valid is None:
        return take_rows(content, index)
    dense = take_rows(content, torch.where(x.valid.unsqueeze(1), index, -1))
    return dense if isinstance(dense, MaskedKind) else MaskedKind._new(dense, x.valid)


def to_regular(x: Any, axis: int) -> Any:
    axis = resolve_axis(x, axis, 1)
    if axis == 1:
        return _to_dense(x)
    content = to_regular(visible_content(x), axis - 1)
    return RaggedKind._new(content, x.offsets - x.offsets[0], x.valid)


def _padded(content: Any, offsets: Tensor, width: int, fill: Any) -> Any:
    if isinstance(content, RecordKind):
        fills = fill if isinstance(fill, dict) else dict.fromkeys(content.fields, fill)
        fields = {name: field_of(content, name) for name in (*content.fields, *fills)}
        _require_dense("to_padded", fields)
        return RecordKind._new(
            {name: _padded(x, offsets, width, fills.get(name, 0)) for name, x in fields.items()}
        )
    # The default fill says nothing of a type, and must not turn a float model's batch to integers.
    content = content if isinstance(fill, int) and fill == 0 else typed_for(content, fill)
    values = values_of(content, "to_padded")
    filler = scalar_like("fill", fill, values)
    return ops.to_padded.default(values, offsets, width, filler, item_mask(content), check=False)


def to_padded(x: Any, width: int | None, fill: Any) -> Any:
    x = narrowed(x)
    lists = lists_at(x, x.depth)
    if width is None:
        longest = ops.max.default(lengths(lists), None, check=False)[0]
        width = size_from(longest.clamp_min(0))
    return replace_at(x, x.depth, _padded(lists.content, lists.offsets, width, fill))


def from_padded(padded: Tensor, counts: Any, capacity: int | None, check: bool) -> Any:
    valid = None
    if isinstance(counts, MaskedKind):
        counts, valid = fill_none(counts, 0, 0), counts.valid
    offsets = ops.counts_to_offsets.default(counts, check=check)
    needed = offsets[-1]
    if capacity is None:
        size = size_from(needed)
    else:
        size, offsets = capacity, offsets.clamp_max(capacity)
    content = ops.from_padded.default(padded, offsets, size, check=check)
    return bounded(with_valid(RaggedKind._new(content, offsets), valid), needed, capacity, check)
