"""`torch.where`, in which only the condition and the chosen branch can make a result missing.

It needs no guard on hidden items: a selection passes on no NaN from what it did not select.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.rows import emptied, is_untyped, row_count, valid_of, with_valid
from .._columns.sizes import is_one
from .._columns.tensors import align_left, both
from .._library import ops
from .elementwise import (
    aligned_numbers,
    astype,
    broadcast_masks,
    left_untyped,
    numbers_of,
    settle_types,
)
from .levels import leaf_of, lengths
from .line_up import (
    content_like,
    content_or_missing,
    is_kept,
    leader,
    list_mask,
    prepared,
    trim_operands,
)


def where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    branches = (chosen, otherwise)
    if is_untyped(leaf_of(condition)):  # so the result has no values either
        result = _where(astype(condition, torch.bool), *settle_types(branches, None))
        return left_untyped(result) if any(is_untyped(leaf_of(x)) for x in branches) else result
    return _where(condition, *settle_types(branches, _dtype_for_untyped(branches)))


def _where(condition: Any, *branches: Any) -> Any:
    operands = prepared((condition, *branches))
    for operand in operands:
        numbers_of(leaf_of(operand))  # refuses strings and records before any work
    if leader(operands) is not None:
        return _in_lists(*operands)
    shape, masks = broadcast_masks(operands)
    flags, *values = [numbers_of(operand) for operand in operands]
    for _ in range(len(shape) - flags.dim()):
        flags = flags.unsqueeze(0)
    return _select(flags, values, masks)


def _dtype_for_untyped(branches: Sequence[Any]) -> torch.dtype | None:
    for branch in branches:
        if isinstance(branch, int):
            return torch.bool if isinstance(branch, bool) else torch.int64
        if getattr(leaf_of(branch), "dtype", None) == torch.bool:
            return torch.bool
    return None


def _chosen_mask(flags: Tensor, first: Tensor | None, second: Tensor | None) -> Tensor | None:
    """Where the branch that `flags` chooses is present."""
    if first is None and second is None:
        return None
    a, b = [True if mask is None else align_left(mask, flags.dim()) for mask in (first, second)]
    return torch.where(flags, a, b)


def _select(flags: Tensor, values: Sequence[Any], masks: Sequence[Tensor | None]) -> Any:
    """All operands broadcast as they are, and the masks are on their leading dimensions."""
    result = torch.where(flags, values[0], values[1])
    own = masks[0]
    branch_masks = [None if mask is own else mask for mask in masks[1:]]
    present = _chosen_mask(align_left(flags, result.dim()), *branch_masks)
    if present is not None:
        # The mask has an entry per cell only where the condition can differ between cells.
        rank = max([mask.dim() for mask in masks if mask is not None])
        while present.dim() > rank and is_one(present.shape[-1]):
            present = present.squeeze(-1)
        present = present.expand(result.shape[: present.dim()])
    return with_valid(result, both(own, present))


def _layout(condition: Any, branches: Sequence[Any]) -> RaggedKind:
    """The result's lists, where the condition has none that could give their lengths."""
    lead = leader(branches)
    masks = [list_mask(lead, branch) for branch in branches]
    present = None
    if isinstance(condition, (Tensor, MaskedKind)) and len(condition.shape) <= 1:
        present = _chosen_mask(numbers_of(condition).expand(lead.rows), *masks)
    elif masks[0] is not None and masks[1] is not None:
        present = masks[0] | masks[1]
    valid = both(list_mask(lead, condition), present)
    if valid is None:
        return with_valid(lead, None)
    other = branches[1] if branches[0] is lead else branches[0]
    if lead.valid is None or not isinstance(other, RaggedKind) or is_kept(other):
        return with_valid(emptied(lead, valid), valid)
    counts = torch.maximum(lengths(lead), lengths(other)) * valid
    room = counts.new_empty((row_count(lead.content) + row_count(other.content), 0))
    return RaggedKind._new(room, ops.counts_to_offsets.default(counts, check=False), valid)


def _in_lists(condition: Any, *branches: Any) -> RaggedKind:
    gives_lengths = isinstance(condition, RaggedKind) and (
        not is_kept(condition) or leader((condition, *branches)) is condition
    )
    lead = condition if gives_lengths else _layout(condition, branches)
    contents = [content_like(lead, condition), *(content_or_missing(lead, x) for x in branches)]
    if leader(contents) is not None:
        content = _in_lists(*trim_operands(contents, lead.offsets))
    else:
        flags, *values = aligned_numbers(contents)
        content = _select(flags, values, [valid_of(x) for x in contents])
    return RaggedKind._new(content, lead.offsets, lead.valid)
