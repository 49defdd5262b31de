"""Between lists and dense tensors."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from . import _containers as c
from . import _reduce, _rows, _structure
from ._library import ops


def _as_if_present(x: c.Ragged) -> Tensor:
    """Offsets in which each missing list is as long as the first present one."""
    if x.valid is None:
        return x.offsets
    lengths = _structure.lengths(x)
    first = ops.argmax.default(x.valid, None, check=False)
    filled = torch.where(x.valid, lengths, _rows.gather(lengths, first))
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


def _to_dense(x: c.Column) -> Any:
    if isinstance(x, c.Strings):
        raise TypeError("to_regular needs numbers, but got Strings")
    if not isinstance(x, c.Ragged):
        return x
    if x.valid is None and not torch.compiler.is_compiling():
        origin, length = _regular_layout(x.offsets)
        items = _to_dense(_rows.slice_rows(x.content, origin, origin + x.rows * length))
        return _rows.map_tensors(items, lambda part: part.unflatten(0, (x.rows, length)))

    if torch.compiler.is_compiling():
        size = _rows.size_from(ops.regular_size.default(_as_if_present(x)))
    else:
        size = _regular_layout(_as_if_present(x), "the first present list")[1]
    content, starts = x.content, x.starts
    if isinstance(content, c.Ragged):
        content, starts = _to_dense(_rows.visible_content(x)), starts - x.offsets[0]
    index = starts.unsqueeze(1) + _rows.arange(size, starts)
    if x.valid is None:
        return _rows.gather(content, index)
    dense = _rows.gather(content, torch.where(x.valid.unsqueeze(1), index, -1))
    return dense if isinstance(dense, c.Masked) else c.Masked(dense, x.valid)


def to_regular(x: c.Ragged, axis: int = 1) -> Any:
    """Turns the list levels from `axis` on into dense dimensions.

    Raises, and names the first list whose length differs, unless each level's lists are equally
    long. In eager, the result is a view where no list is missing.
    """
    axis = _rows.resolve_axis(x, axis, 1)
    if axis == 1:
        return _to_dense(x)
    content = to_regular(_rows.visible_content(x), axis - 1)
    return c.Ragged(content, x.offsets - x.offsets[0], x.valid)


def to_padded(x: c.Ragged, width: int | None = None, fill: Any = 0) -> Any:
    """The innermost lists as dense rows, cut or padded to `width`, by default the greatest length.

    `fill`, a number or a tensor like one item, stands for padding and for whatever is missing.
    """
    lists = _rows.lists_at(x, x.depth)
    values = _rows.values_of(lists.content, "to_padded")
    if width is None:
        longest = ops.max.default(_structure.lengths(lists), None, check=False)[0]
        width = _rows.size_from(longest.clamp_min(0))
    padded = ops.to_padded.default(
        values,
        lists.offsets,
        width,
        _reduce.scalar_like("fill", fill, values),
        _rows.item_mask(lists.content),
        check=False,
    )
    return _rows.replace_at(x, x.depth, padded)


def from_padded(
    padded: Tensor, counts: Tensor | c.Masked, *, capacity: int | None = None, check: bool = True
) -> Any:
    """List i is `padded[i, :counts[i]]`. With `check=False` the counts are not validated."""
    if isinstance(counts, c.Masked):
        result = from_padded(padded, counts.fill_none(0), capacity=capacity, check=check)
        if isinstance(result, tuple):
            return _rows.with_valid(result[0], counts.valid), result[1]
        return _rows.with_valid(result, counts.valid)
    offsets = ops.counts_to_offsets.default(counts, check=check)
    needed = offsets[-1]
    if capacity is None:
        size = _rows.size_from(needed)
    else:
        size, offsets = capacity, offsets.clamp_max(capacity)
    content = ops.from_padded.default(padded, offsets, size, check=check)
    return _rows.bounded(c.Ragged(content, offsets), needed, capacity, check)
