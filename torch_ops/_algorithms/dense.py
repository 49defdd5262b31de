"""Between lists and dense tensors."""

from __future__ import annotations

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind, visible_content
from .._columns.record import RecordKind, field_of
from .._columns.rows import (
    family_of,
    item_mask,
    map_tensors,
    narrowed,
    row_count,
    slice_rows,
    take_rows,
    valid_of,
    values_of,
    with_valid,
)
from .._columns.sizes import Bounded, bounded, size_from
from .._columns.tensors import arange, pick, scalar_like
from .._columns.untyped import EmptyKind
from .._columns.windows import longest_list
from .._library import ops
from .levels import as_lists, innermost, leaf_of, lengths, replace_at, resolve_axis, with_leaf
from .missing import Fill, fill_none, typed_for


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


def _require_dense(operation: str, fields: dict[str, AnyColumn]) -> None:
    for name, column in fields.items():
        if family_of(column) not in ("numbers", "records"):
            raise TypeError(
                f"{operation} needs numbers, but the field {name!r} holds {family_of(column)}: "
                f"first choose from the fields {list(fields)}"
            )


def _to_dense(x: AnyColumn) -> AnyColumn:
    leaf = leaf_of(x)
    if isinstance(leaf, RecordKind):
        _require_dense("to_regular", {name: leaf_of(part) for name, part in leaf.columns.items()})
        fields = {name: _to_dense(with_leaf(x, field_of(leaf, name))) for name in leaf.fields}
        return RecordKind._new(fields, valid_of(x))
    values = values_of(leaf, "to_regular")
    x = with_leaf(x, values) if isinstance(leaf, EmptyKind) else x  # a dense result is a tensor
    if not isinstance(x, RaggedKind):
        return x
    if x.valid is None and not torch.compiler.is_compiling():
        origin, length = _regular_layout(x.offsets)
        rows = x.rows
        items = slice_rows(x.content, origin, origin + rows * length)
        items = items if isinstance(items, Tensor) else _to_dense(items)
        return map_tensors(items, lambda part: torch.unflatten(part, 0, (rows, length)))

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
    return MaskedKind._new(dense, x.valid) if isinstance(dense, Tensor) else dense


def to_regular(x: RaggedKind, axis: int) -> AnyColumn:
    axis = resolve_axis(x, axis, 1)
    if axis == 1:
        return _to_dense(x)
    content = to_regular(as_lists(visible_content(x)), axis - 1)
    return x._laid_out(content, x.offsets - x.offsets[0], x.valid)


def _padded(
    content: AnyColumn, offsets: Tensor, width: int, fill: Fill, is_left: bool
) -> AnyColumn:
    if isinstance(content, RecordKind):
        fills = fill if isinstance(fill, dict) else dict.fromkeys(content.fields, fill)
        fields = {name: field_of(content, name) for name in (*content.fields, *fills)}
        _require_dense("to_padded", fields)
        return RecordKind._new(
            {
                name: _padded(x, offsets, width, fills.get(name, 0), is_left)
                for name, x in fields.items()
            }
        )
    # The default fill says nothing of a type, and must not turn a float model's batch to integers.
    content = content if isinstance(fill, int) and fill == 0 else typed_for(content, fill)
    values = values_of(content, "to_padded")
    filler = scalar_like("fill", fill, values)
    pad = ops.to_padded.left if is_left else ops.to_padded.default
    return pad(values, offsets, width, filler, item_mask(content), check=False)


def _is_left(operation: str, side: str) -> bool:
    if side not in ("left", "right"):
        raise ValueError(f"{operation}'s side must be 'left' or 'right', but is {side!r}")
    return side == "left"


def _width(operation: str, lists: RaggedKind, width: int | None) -> int:
    if width is None:
        return longest_list(lists.offsets)
    if not torch.compiler.is_compiling() and width < 0:
        raise RuntimeError(f"{operation}: width must not be negative, but is {width}")
    return width


def to_padded(x: RaggedKind, width: int | None, fill: Fill, side: str) -> AnyColumn:
    x = narrowed(x)
    lists = innermost(x)
    width, is_left = _width("to_padded", lists, width), _is_left("to_padded", side)
    return replace_at(x, x.depth, _padded(lists.content, lists.offsets, width, fill, is_left))


def padding_mask(x: RaggedKind, width: int | None, side: str) -> AnyColumn:
    x = narrowed(x)
    lists = innermost(x)
    width, valid = _width("padding_mask", lists, width), item_mask(lists.content)
    is_missing = (
        torch.zeros(row_count(lists.content), dtype=torch.bool, device=x.device)
        if valid is None
        else ~valid
    )
    is_left = _is_left("padding_mask", side)
    return replace_at(x, x.depth, _padded(is_missing, lists.offsets, width, True, is_left))


def from_padded(
    padded: Tensor, counts: Tensor | MaskedKind, side: str, capacity: int | None, check: bool
) -> Bounded[AnyColumn]:
    unpad = ops.from_padded.left if _is_left("from_padded", side) else ops.from_padded.default
    valid = None
    if isinstance(counts, MaskedKind):
        valid, counts = counts.valid, values_of(fill_none(counts, 0, 0), "from_padded")
    offsets = ops.counts_to_offsets.default(counts, check=check)
    needed = offsets[-1]
    if capacity is None:
        size = size_from(needed)
    else:
        size, offsets = capacity, offsets.clamp_max(capacity)
    lists = RaggedKind._new(unpad(padded, offsets, size, check=check), offsets)
    return bounded(with_valid(lists, valid), needed, capacity, check)
