"""`torch.where`, in which only the condition and the chosen branch can make a result missing.

It needs no guard on hidden items: a selection passes on no NaN from what it did not select.
"""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.masked import masked_if
from .._columns.ragged import RaggedKind
from .._columns.rows import is_column, row_count, valid_of
from .._columns.sizes import is_one
from .._columns.tensors import align_left, both
from .._columns.untyped import is_untyped
from .._library import ops
from .elementwise import aligned_numbers, broadcast_masks, left_untyped
from .levels import depth_of, leaf_of, lengths
from .line_up import content_like, content_or_missing, has_one_item, line_up, list_mask
from .operands import Operand, astype, by_dimensions, numbers_of, settle_types
from .select import take
from .string_rows import as_rows, is_text


def where(condition: Operand, chosen: Operand, otherwise: Operand) -> AnyColumn:
    branches = (chosen, otherwise)
    if is_text(chosen) or is_text(otherwise):
        return _where_strings(condition, branches)
    if is_untyped(leaf_of(condition)):  # so the result has no values either
        result = _where(astype(condition, torch.bool), *settle_types(branches, None))
        return left_untyped(result) if any(is_untyped(leaf_of(x)) for x in branches) else result
    result = _where(condition, *settle_types(branches, _dtype_for_untyped(branches)))
    return left_untyped(result) if all(is_untyped(leaf_of(x)) for x in branches) else result


def _where_strings(condition: Operand, branches: Sequence[Operand]) -> AnyColumn:
    if not is_column(condition):
        raise TypeError(
            f"where needs a column as its condition, but got {type(condition).__name__}"
        )
    strings, rows = as_rows(branches, "both branches of where, or neither,", condition.device)
    return take(strings, where(condition, rows[0], rows[1]), False)


def _where(*operands: Operand) -> AnyColumn:
    for operand in operands:
        numbers_of(leaf_of(operand))  # refuses records before any work
    depth = max([depth_of(x) for x in operands])
    if depth > 0:
        lined = line_up(by_dimensions(operands, depth), meeting=_meet_by_choice)
        flags, *values = aligned_numbers(lined.contents)
        return lined.wrap(_select(flags, values, [valid_of(x) for x in lined.contents]))
    shape, masks = broadcast_masks(operands)
    flags, *values = [numbers_of(operand) for operand in operands]
    for _ in range(len(shape) - flags.dim()):
        flags = flags.unsqueeze(0)
    return _select(flags, values, masks)


def _dtype_for_untyped(branches: Sequence[Operand]) -> torch.dtype | None:
    for branch in branches:
        if isinstance(branch, int):
            return torch.bool if isinstance(branch, bool) else torch.int64
        if is_column(branch) and getattr(leaf_of(branch), "dtype", None) == torch.bool:
            return torch.bool
    return None


def _chosen_mask(flags: Tensor, first: Tensor | None, second: Tensor | None) -> Tensor | None:
    """Where the branch that `flags` chooses is present."""
    if first is None and second is None:
        return None
    a, b = [True if mask is None else align_left(mask, flags.dim()) for mask in (first, second)]
    return torch.where(flags, a, b)


def _select(flags: Tensor, values: Sequence[Operand], masks: Sequence[Tensor | None]) -> AnyColumn:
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
    return masked_if(result, both(own, present))


def _flag_per_list(condition: Operand) -> Tensor | None:
    """The condition, if it chooses whole lists."""
    if not is_column(condition) or depth_of(condition) > 0:
        return None
    flags = numbers_of(condition)
    return flags.flatten() if all(is_one(size) for size in flags.shape[1:]) else None


def _lists_of_branches(lead: RaggedKind, condition: Operand, branches: list[Operand]) -> RaggedKind:
    """The result's lists, where the condition has none that could give their lengths."""
    masks = [list_mask(lead, branch) for branch in branches]
    flags, present = _flag_per_list(condition), None
    if flags is not None:
        present = _chosen_mask(flags.expand(lead.rows), *masks)
    elif masks[0] is not None and masks[1] is not None:
        present = masks[0] | masks[1]
    valid = both(list_mask(lead, condition), present)
    if valid is None:
        return lead._with_valid(None)
    other = branches[1] if branches[0] is lead else branches[0]
    if lead.valid is None or not isinstance(other, RaggedKind) or has_one_item(other):
        return lead._emptied(valid)._with_valid(valid)
    counts = torch.maximum(lengths(lead), lengths(other)) * valid
    room = counts.new_empty((row_count(lead.content) + row_count(other.content), 0))
    return RaggedKind._new(room, ops.counts_to_offsets.default(counts, check=False), valid)


def _meet_by_choice(lead: RaggedKind, operands: list[Operand]) -> tuple[RaggedKind, list[Operand]]:
    condition, *branches = operands
    if isinstance(condition, RaggedKind) and (not has_one_item(condition) or lead is condition):
        lists = condition
    else:
        lists = _lists_of_branches(lead, condition, branches)
    return lists, [
        content_like(lists, condition),
        *(content_or_missing(lists, x) for x in branches),
    ]
