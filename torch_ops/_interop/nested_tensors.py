"""To and from jagged nested tensors, with gradients."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.utils.weak import WeakTensorKeyDictionary

from .._algorithms.factories import ragged_from_offsets
from .._algorithms.levels import lengths
from .._columns.ragged import RaggedKind, visible_content
from .._columns.rows import values_of
from .._columns.sizes import size_from
from .._columns.untyped import EmptyKind
from .._library import ops
from .plain_lists import without_masks

# torch combines two nested tensors only if they hold the very same offsets tensor.
_OFFSETS_FROM_ZERO = WeakTensorKeyDictionary()


def from_nested(nested: Any) -> Any:
    if not isinstance(nested, Tensor) or not nested.is_nested or nested.layout != torch.jagged:
        raise TypeError("expected a nested tensor with layout=torch.jagged")
    jagged: Any = nested
    if jagged._ragged_idx != 1:
        raise ValueError(f"dimension 1 must be the ragged one, but the shape is {jagged.shape}")
    values, offsets, lengths = jagged.values(), jagged.offsets(), jagged.lengths()
    if lengths is not None:
        index, packed = ops.expand_ranges.default(offsets[:-1], offsets[:-1] + lengths)
        values, offsets = ops.take.default(values, index)[0], packed
    return ragged_from_offsets(values, offsets)


def _offsets_from_zero(offsets: Tensor) -> Tensor:
    """The same tensor for all columns that share `offsets`."""
    moved = (offsets - offsets[0]).long()
    if torch.compiler.is_compiling():
        return moved
    for known in (offsets, _OFFSETS_FROM_ZERO.get(offsets)):
        is_usable = known is not None and known.dtype == torch.int64 and known.is_contiguous()
        if is_usable and torch.equal(known, moved):
            return known
    _OFFSETS_FROM_ZERO[offsets] = moved
    return moved


def to_nested(x: RaggedKind) -> Tensor:
    x = x._holding(x.content.values) if isinstance(x.content, EmptyKind) else x
    x = without_masks(x, "a nested tensor")
    offsets = _offsets_from_zero(x.offsets)
    # Without these, torch pads to the count of all items.
    longest = ops.max_length.default(x.offsets, check=False)
    shortest = ops.min.default(lengths(x), None, initial=longest, check=False)[0]
    return torch.nested.nested_tensor_from_jagged(
        values_of(visible_content(x), "to_nested"),
        offsets,
        min_seqlen=size_from(shortest),
        max_seqlen=size_from(longest),
    )
