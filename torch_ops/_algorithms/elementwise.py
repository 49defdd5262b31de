"""Functions of single items: arithmetic, torch's pointwise functions and `map`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._columns.kind import Kind
from .._columns.marks import UNTYPED, mark
from .._columns.masked import MaskedKind
from .._columns.rows import (
    has_rows,
    is_untyped,
    narrowed,
    row_count,
    valid_of,
    values_of,
    with_valid,
)
from .._columns.sizes import require_same_size, surely_equal
from .._columns.tensors import align_left, both, fill_where_not, pick, used_items
from .._library import ops
from .levels import leaf_of, with_leaf
from .line_up import leader, line_up, prepared, trim_operands

Function = Callable[..., Any]
OnItems = Callable[[Function, Sequence[Any], Tensor | None], Any]

_SCALARS = (bool, int, float, complex, torch.SymInt, torch.SymFloat, torch.SymBool)
_A_ROW_PER_ITEM = "map's function must return a tensor with a row per item"


def numbers_of(operand: Any) -> Any:
    """A tensor, or a Python scalar as it is."""
    return values_of(operand, "an elementwise operation") if isinstance(operand, Kind) else operand


def as_operand(other: Any) -> Any:
    if isinstance(other, (Tensor, Kind, *_SCALARS)):
        return other
    if not hasattr(other, "__array__") or other.ndim > 0:
        raise TypeError(
            f"an operand must be a number, a tensor or a container, but is {type(other).__name__}"
        )
    return other.item()


def astype(x: Any, dtype: torch.dtype) -> Any:
    x = narrowed(x)
    leaf = leaf_of(x)
    values = values_of(leaf, "astype")
    converted = values.to(dtype, copy=is_untyped(leaf))  # a copy has no mark
    return with_leaf(x, with_valid(converted, valid_of(leaf)))


def settle_types(operands: Sequence[Any], otherwise: torch.dtype | None) -> Sequence[Any]:
    """Gives untyped operands the dtype of a typed one, or `otherwise` if that is not None."""
    leaves = [leaf_of(x) for x in operands]
    untyped = [is_untyped(leaf) for leaf in leaves]
    if not any(untyped):
        return operands
    dtype = otherwise
    for leaf, is_open in zip(leaves, untyped, strict=True):
        if not is_open and isinstance(leaf, (Tensor, Kind)):
            # A mask, as in `x * mask`, goes with numbers of any type.
            dtype = dtype if numbers_of(leaf).dtype == torch.bool else numbers_of(leaf).dtype
    if dtype is None:
        return operands
    return [astype(x, dtype) if cast else x for x, cast in zip(operands, untyped, strict=True)]


def _harmless(values: Tensor, safe: Tensor) -> Tensor:
    """`values` with a copy of a real item wherever `safe` is false, or 1 if there is none."""
    stand_in = values.new_ones(())
    if safe.dim() == 1:
        first = ops.argmax.default(safe, None, check=False)
        stand_in = fill_where_not(pick(safe, first), pick(values.detach(), first), stand_in)
    return fill_where_not(safe, values, stand_in)


def _finish(result: Tensor, valid: Tensor | None) -> Any:
    if valid is not None and result.dim() < valid.dim():
        raise ValueError("dimensions with missing cells cannot be removed: call fill_none first")
    return with_valid(result, valid)


def _all_valid(operands: Sequence[Any]) -> Any:
    valid = None
    for operand in operands:
        valid = both(valid, valid_of(operand))
    return valid


def aligned_numbers(operands: Sequence[Any]) -> list[Any]:
    """Operands with a row per item get trailing dimensions of 1, so that rows meet rows."""
    arguments = [numbers_of(operand) for operand in operands]
    rank = max([x.dim() for x in arguments if isinstance(x, Tensor)])
    return [align_left(x, rank) if has_rows(x) else x for x in arguments]


def _pointwise_on_items(function: Function, operands: Sequence[Any], used: Tensor | None) -> Any:
    valid, arguments = _all_valid(operands), aligned_numbers(operands)
    if used is not None:
        safe = both(valid, used)
        arguments = [_harmless(x, safe) if has_rows(x) else x for x in arguments]
    return _finish(function(*arguments), valid)


def _map_on_items(function: Function, operands: Sequence[Any], used: Tensor | None) -> Any:
    valid, arguments = _all_valid(operands), [numbers_of(operand) for operand in operands]
    if used is not None:
        safe = both(valid, used)
        for place, operand in enumerate(operands):
            if has_rows(operand):
                # A mask of cells need not fit the shape of another operand.
                own = safe if safe.dim() == 1 else both(valid_of(operand), used)
                arguments[place] = _harmless(arguments[place], own)
    return _finish(function(*arguments), valid)


def _within_lists(
    on_items: OnItems, function: Function, operands: Sequence[Any], lead: Any, guard: bool
) -> Any:
    """Calls `on_items` with a row per item of each operand, and under `guard` the used rows."""
    lead, contents = line_up(lead, operands)
    if leader(contents) is None:
        used = used_items(lead.offsets, row_count(lead.content)) if guard else None
        content = on_items(function, contents, used)
    else:
        contents = trim_operands(contents, lead.offsets, guard)
        content = _within_lists(on_items, function, contents, leader(contents), guard)
    return lead._new(content, lead.offsets, lead.valid)


def broadcast_masks(operands: Sequence[Any]) -> tuple[torch.Size, list[Tensor | None]]:
    """The shape that torch's broadcasting gives, and each operand's mask on its leading sizes."""
    shapes = [x.shape for x in operands if isinstance(x, (Tensor, MaskedKind))]
    if len(shapes) == 1:
        return shapes[0], [valid_of(x) for x in operands]
    shape = torch.broadcast_shapes(*shapes)
    masks: list[Tensor | None] = []
    for x in operands:
        if not isinstance(x, MaskedKind):
            masks.append(None)
            continue
        wanted = shape[: len(shape) - x.values.dim() + x.valid.dim()]
        # A mask that fits stays the same tensor, by which it is known again.
        fits = len(wanted) == x.valid.dim() and all(map(surely_equal, wanted, x.valid.shape))
        masks.append(x.valid if fits else x.valid.expand(wanted))
    return shape, masks


def _pointwise_on_masked(function: Function, operands: Sequence[Any], guard: bool) -> Any:
    """By torch's broadcasting, so that a result means the same whether or not it has a mask."""
    arguments = [numbers_of(operand) for operand in operands]
    shape, masks = broadcast_masks(operands)
    valid = None
    for mask in masks:
        valid = both(valid, mask)
    for place, operand in enumerate(operands):
        if guard and valid is not None and (masks[place] is not None or has_rows(operand)):
            arguments[place] = _harmless(arguments[place].expand(shape), valid)
    return _finish(function(*arguments), valid)


def _map_on_masked(function: Function, operands: Sequence[Any], guard: bool) -> Any:
    x = operands[0]
    for other in operands[1:]:
        if isinstance(other, MaskedKind) and other.valid.dim() > 0 and x.valid.dim() > 0:
            require_same_size(other.rows, x.rows, "operands must have as many rows")
    valid, arguments = _all_valid(operands), [numbers_of(operand) for operand in operands]
    for place, operand in enumerate(operands if guard else ()):
        if isinstance(operand, MaskedKind):
            fits = valid.dim() <= min(1, operand.valid.dim())
            arguments[place] = _harmless(operand.values, valid if fits else operand.valid)
        elif isinstance(operand, Tensor) and valid.dim() == 1 and _has_rows_of(operand, x):
            arguments[place] = _harmless(operand, valid)
    return _finish(function(*arguments), valid)


def _has_rows_of(tensor: Tensor, x: MaskedKind) -> bool:
    """Whether torch would broadcast the two row by row. Any other tensor may be a constant."""
    return tensor.dim() == x.values.dim() > 0 and surely_equal(tensor.shape[0], x.rows)


def pointwise(
    function: Function, operands: Sequence[Any], *, divides: bool = False, bitwise: bool = False
) -> Any:
    """`function` of the operands' items, which broadcast against each other.

    If it `divides`, and whenever gradients flow, unused and missing items are first replaced: what
    is stored there could divide by zero, or put NaN into a gradient.
    """
    guard, any_untyped = divides, False
    for operand in operands:
        leaf = leaf_of(operand)
        values = numbers_of(leaf)
        if isinstance(values, Tensor):
            guard = guard or (values.requires_grad and torch.is_grad_enabled())
            any_untyped = any_untyped or is_untyped(leaf)
    if any_untyped:
        operands = settle_types(operands, torch.bool if bitwise else None)
    operands = prepared(operands)
    lead = leader(operands)
    if lead is None:
        result = _pointwise_on_masked(function, operands, guard)
    else:
        result = _within_lists(_pointwise_on_items, function, operands, lead, guard)
    return left_untyped(result) if any_untyped else result


def left_untyped(x: Any) -> Any:
    """For a new result that has no values, so that it can still take the next type it meets."""
    leaf = leaf_of(x)
    return with_leaf(x, with_valid(mark(numbers_of(leaf), UNTYPED), valid_of(leaf)))


def map_items(x: Any, function: Function, others: Sequence[Any]) -> Any:
    """`function` of all the items at once. Each operand keeps its own trailing dimensions."""
    per_row = not isinstance(x, MaskedKind) or x.valid.dim() > 0

    def checked(*tensors: Tensor) -> Tensor:
        result = function(*tensors)
        if not isinstance(result, Tensor) or (per_row and result.dim() == 0):
            raise TypeError(_A_ROW_PER_ITEM)
        if per_row:
            torch._check(result.shape[0] == tensors[0].shape[0], lambda: _A_ROW_PER_ITEM)
        return result

    # The function may hold parameters, or index or divide by integers; none of it shows here.
    operands, guard = prepared((x, *others)), torch.is_grad_enabled()
    for operand in operands:
        values = numbers_of(leaf_of(operand))
        guard = guard or (isinstance(values, Tensor) and not values.is_floating_point())
    lead = leader(operands)
    if lead is None:
        return _map_on_masked(checked, operands, guard)
    return _within_lists(_map_on_items, checked, operands, lead, guard)
