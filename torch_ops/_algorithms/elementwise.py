"""Functions of single items: arithmetic, torch's pointwise functions and `map`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch._C import _are_functorch_transforms_active

from .._columns.kind import AnyColumn, Kind
from .._columns.masked import NumbersKind, masked_if
from .._columns.ragged import RaggedKind, shows_every_item, visible_items
from .._columns.rows import has_rows, row_count, valid_of
from .._columns.sizes import is_one, require_same_size, surely_equal
from .._columns.tensors import align_left, both, fill_where_not, first_places
from .._columns.untyped import is_untyped, untyped_of
from .._columns.windows import is_slice
from .._library import ops
from .levels import depth_of, leaf_of, with_leaf
from .line_up import line_up
from .operands import Operand, by_dimensions, numbers_of, settle_types

Function = Callable[..., Tensor]

_A_ROW_PER_ITEM = "map's function must return a tensor with a row per item"
_SUMS = (operator.add, operator.sub)
"""Their gradients do not depend on the items, so a hidden one can do them no harm."""


def _is_differentiated(values: Tensor) -> bool:
    """Under `torch.func`, a tensor does not show what a transform further out does with it."""
    return (values.requires_grad or _are_functorch_transforms_active()) and torch.is_grad_enabled()


def _harmless(values: Tensor, visible: Tensor | None) -> Tensor:
    """With a copy of a real item in each hidden row, or with 1 in each hidden cell."""
    if visible is None:
        return values
    if visible.dim() == 1:
        return ops.replace_hidden.default(values, visible)
    return fill_where_not(visible, values, values.new_ones(()))


def _visible(lists: RaggedKind, valid: Tensor | None) -> Tensor | None:
    """None if it is known that nothing is hidden."""
    if shows_every_item(lists):
        return valid
    if valid is None or valid.dim() == 1:
        return visible_items(lists, valid)
    return both(valid, visible_items(lists))


def _finish(result: Tensor, valid: Tensor | None) -> AnyColumn:
    if valid is not None and result.dim() < valid.dim():
        raise ValueError("dimensions with missing cells cannot be removed: call fill_none first")
    if valid is not None and valid.dim() > 1:
        sizes = zip(valid.shape[1:], result.shape[1:], strict=False)
        changed = [own for own, size in sizes if not surely_equal(own, size)]
        if not all(map(is_one, changed)):
            raise ValueError(
                "dimensions with missing cells cannot be resized: call fill_none first"
            )
        valid = valid.expand(result.shape[: valid.dim()]) if changed else valid
    return masked_if(result, valid)


def _all_valid(operands: Sequence[Operand]) -> Tensor | None:
    valid = None
    for operand in operands:
        if isinstance(operand, Kind):
            valid = both(valid, operand.valid)
    return valid


def aligned_numbers(operands: Sequence[Operand]) -> list[Operand]:
    """Operands with a row per item get trailing dimensions of 1, so that rows meet rows."""
    arguments = [numbers_of(operand) for operand in operands]
    ranks = [x.dim() if isinstance(x, Tensor) else 0 for x in arguments]
    rank = max(ranks)
    return [
        align_left(x, rank) if 0 < own < rank else x
        for x, own in zip(arguments, ranks, strict=True)
    ]


def _pointwise_on_shared_lists(
    function: Function, operands: Sequence[Operand], guard: bool
) -> AnyColumn | None:
    """The commonest call, which needs no walk: scalars, and lists of one layout with no masks."""
    lead, model, arguments = None, None, []
    for x in operands:
        if isinstance(x, RaggedKind):
            items = x.content
            if not isinstance(items, Tensor) or x.valid is not None or x._fixed_axes:
                return None
            if lead is None or model is None:
                lead, model = x, items
            elif x.offsets is not lead.offsets or not _is_alike(items, model):
                return None
            x = items
        elif not isinstance(x, (int, float)):
            return None
        arguments.append(x)
    if lead is None or is_slice(lead.offsets):
        return None
    if guard:
        arguments = _each_harmless(
            arguments, _visible(lead, None), [has_rows(x) for x in arguments]
        )
    return lead._holding(function(*arguments))


def _each_harmless(
    arguments: list[Operand], visible: Tensor | None, are_items: list[bool]
) -> list[Operand]:
    """A tensor that stands twice, as in `x * x`, is copied once."""
    given = [x for x, is_items in zip(arguments, are_items, strict=True) if is_items]
    guarded: list[Tensor] = []
    for x, first in zip(given, first_places(given), strict=True):
        guarded.append(guarded[first] if first < len(guarded) else _harmless(x, visible))
    results = iter(guarded)
    return [
        next(results) if is_items else x for x, is_items in zip(arguments, are_items, strict=True)
    ]


def _is_alike(a: Tensor, b: Tensor) -> bool:
    return a.dim() == b.dim() and surely_equal(a.shape[0], b.shape[0])


def _pointwise_on_lists(
    function: Function, operands: Sequence[Operand], depth: int, guard: bool
) -> AnyColumn:
    operands = by_dimensions(operands, depth)
    # A tensor with one row for all needs neither lining up nor a guard.
    shared = [isinstance(x, Tensor) and (x.dim() == 0 or is_one(x.shape[0])) for x in operands]
    if any(shared):
        lined = line_up(
            [None if s else x for x, s in zip(operands, shared, strict=True)], trim=guard
        )
        items = [x if s else y for x, s, y in zip(operands, shared, lined.contents, strict=True)]
    else:
        lined = line_up(operands, trim=guard)
        items = lined.contents
    valid, arguments = _all_valid(items), aligned_numbers(items)
    if guard:
        are_items = [has_rows(x) and not s for x, s in zip(arguments, shared, strict=True)]
        arguments = _each_harmless(arguments, _visible(lined.levels[-1], valid), are_items)
    result = function(*arguments)
    if valid is not None and valid.dim() > 1:
        valid = valid.expand(result.shape[: valid.dim()])
    return lined.wrap(_finish(result, valid))


def broadcast_masks(operands: Sequence[Operand]) -> tuple[torch.Size, list[Tensor | None]]:
    """The shape that torch's broadcasting gives, and each operand's mask on its leading sizes."""
    shapes = [x.shape for x in operands if isinstance(x, (Tensor, NumbersKind))]
    masks = [valid_of(x) for x in operands]
    if len(shapes) == 1:
        return shapes[0], masks
    shape = torch.broadcast_shapes(*shapes)
    for place, (x, valid) in enumerate(zip(operands, masks, strict=True)):
        if valid is not None:
            wanted = shape[: len(shape) - len(x.shape) + valid.dim()]
            # A mask that fits stays the same tensor, by which it is known again.
            fits = len(wanted) == valid.dim() and all(map(surely_equal, wanted, valid.shape))
            masks[place] = valid if fits else valid.expand(wanted)
    return shape, masks


def _pointwise_on_masked(function: Function, operands: Sequence[Operand], guard: bool) -> AnyColumn:
    """By torch's broadcasting, so that a result means the same whether or not it has a mask."""
    arguments = [numbers_of(operand) for operand in operands]
    shape, masks = broadcast_masks(operands)
    valid = None
    for mask in masks:
        valid = both(valid, mask)
    for place, operand in enumerate(operands):
        if guard and valid is not None and has_rows(operand):
            arguments[place] = _harmless(arguments[place].expand(shape), valid)
        elif guard and masks[place] is not None:
            arguments[place] = _harmless(arguments[place], valid_of(operand))
    return _finish(function(*arguments), valid)


def pointwise(
    function: Function,
    operands: Sequence[Operand],
    *,
    guard: bool = False,
    open_as: torch.dtype | None = None,
) -> AnyColumn:
    """`function` of the operands' items, which broadcast against each other.

    Under `guard`, and whenever gradients flow, unused and missing items are first replaced: what is
    stored there could divide by zero, be out of range, or put NaN into a gradient. Operands with no
    type compute in `open_as`, unless another has one.
    """
    any_untyped, depth = False, 0
    for operand in operands:
        leaf = leaf_of(operand)
        values = numbers_of(leaf)
        if isinstance(values, Tensor):
            guard = guard or (_is_differentiated(values) and function not in _SUMS)
            any_untyped = any_untyped or (values is not leaf and is_untyped(leaf))
            depth = depth if leaf is operand else max(depth, depth_of(operand))
    if any_untyped:
        operands = settle_types(operands, open_as)
    result = _pointwise_on_shared_lists(function, operands, guard) if depth == 1 else None
    if depth == 0:
        result = _pointwise_on_masked(function, operands, guard)
    elif result is None:
        result = _pointwise_on_lists(function, operands, depth, guard)
    return left_untyped(result) if any_untyped else result


def left_untyped(x: AnyColumn) -> AnyColumn:
    """For a new result that has no values, so that it can still take the next type it meets."""
    leaf = leaf_of(x)
    return (
        x if isinstance(x, Tensor) else with_leaf(x, untyped_of(numbers_of(leaf), valid_of(leaf)))
    )


def _map_on_lists(function: Function, operands: Sequence[Operand], guard: bool) -> AnyColumn:
    lined = line_up(operands, trim=guard)
    valid, arguments = _all_valid(lined.contents), [numbers_of(x) for x in lined.contents]
    if guard:
        visible = _visible(lined.levels[-1], valid)
        for place, x in enumerate(lined.contents):
            if has_rows(x):
                # A mask of cells need not fit the shape of another operand.
                is_by_row = visible is None or visible.dim() == 1
                own = visible if is_by_row else _visible(lined.levels[-1], valid_of(x))
                arguments[place] = _harmless(arguments[place], own)
    return lined.wrap(_finish(function(*arguments), valid))


def _map_on_masked(function: Function, operands: Sequence[Operand], guard: bool) -> AnyColumn:
    x, masks = operands[0], [valid_of(operand) for operand in operands]
    valid, arguments = None, [numbers_of(operand) for operand in operands]
    for other, mask in zip(operands, masks, strict=True):
        if mask is not None and mask.dim() > 0 and _has_a_flag_per_row(x):
            require_same_size(row_count(other), row_count(x), "operands must have as many rows")
        valid = both(valid, mask)
    for place, mask in enumerate(masks):
        if not guard or valid is None:
            break
        if mask is not None:
            fits = valid.dim() <= min(1, mask.dim())
            arguments[place] = _harmless(arguments[place], valid if fits else mask)
        elif valid.dim() == 1 and _has_rows_of(arguments[place], x):
            arguments[place] = _harmless(arguments[place], valid)
    return _finish(function(*arguments), valid)


def _has_a_flag_per_row(x: AnyColumn) -> bool:
    valid = valid_of(x)
    return valid is None or valid.dim() > 0


def _has_rows_of(other: object, x: AnyColumn) -> bool:
    """Whether torch would broadcast the two row by row. Any other tensor may be a constant."""
    if not isinstance(other, Tensor):
        return False
    return other.dim() == numbers_of(x).dim() > 0 and surely_equal(other.shape[0], row_count(x))


def on_items(function: Function, operands: Sequence[Operand], guard: bool) -> AnyColumn:
    """`function` of all the items at once. Each operand keeps its own trailing dimensions.

    Under `guard`, the rows that nobody sees are made harmless first.
    """
    has_lists = any([depth_of(x) > 0 for x in operands])  # noqa: C419
    return (_map_on_lists if has_lists else _map_on_masked)(function, operands, guard)


def map_items(
    x: AnyColumn, function: Function, others: Sequence[Operand], *, may_write: bool = False
) -> AnyColumn:
    """`on_items`, for a function of which nothing is known.

    One that `may_write` to its arguments gets copies under the guard, even if nothing is hidden.
    """
    per_row = _has_a_flag_per_row(x)

    def checked(*tensors: Tensor) -> Tensor:
        if may_write and guard and x.device.type == "cpu" and not torch.compiler.is_compiling():
            tensors = tuple([t.clone() if has_rows(t) else t for t in tensors])
        result = function(*tensors)
        if not isinstance(result, Tensor) or (per_row and result.dim() == 0):
            raise TypeError(_A_ROW_PER_ITEM)
        if per_row:
            torch._check(result.shape[0] == tensors[0].shape[0], lambda: _A_ROW_PER_ITEM)
        return result

    # The function may hold parameters, or index or divide by integers; none of it shows here.
    guard = torch.is_grad_enabled()
    for operand in (x, *others):
        values = numbers_of(leaf_of(operand))
        guard = guard or (isinstance(values, Tensor) and not values.is_floating_point())
    return on_items(checked, (x, *others), guard)


def takes_gradient(x: AnyColumn) -> bool:
    leaf = leaf_of(x)
    values = leaf.values if isinstance(leaf, NumbersKind) else leaf
    return isinstance(values, Tensor) and _is_differentiated(values)
