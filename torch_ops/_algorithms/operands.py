"""What the operands of a function of single items mean, before they are lined up."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .._columns.kind import AnyColumn, Kind
from .._columns.masked import NumbersKind
from .._columns.ragged import RaggedKind
from .._columns.rows import (
    dimensions,
    is_column,
    map_tensors,
    narrowed,
    valid_of,
    values_of,
    with_valid,
    with_values,
)
from .._columns.sizes import is_one
from .._columns.tensors import python_numbers
from .._columns.untyped import is_untyped
from .levels import depth_of, leaf_of, with_leaf

Operand: TypeAlias = Any
"""A column, a scalar, or any other argument of one of torch's functions, which passes through."""

_SCALARS = (bool, int, float, complex, torch.SymInt, torch.SymFloat, torch.SymBool)


def as_operand(other: Operand) -> Operand:
    if isinstance(other, (Tensor, Kind, *_SCALARS)):
        return other
    number = python_numbers("an operand", other) if getattr(other, "ndim", 0) == 0 else other
    if not isinstance(number, _SCALARS):
        raise TypeError(
            f"an operand must be a number, a tensor or a container, but is {type(other).__name__}"
        )
    return number


def numbers_of(operand: Operand) -> Operand:
    """A tensor, or anything but a column as it is."""
    return operand._numbers("an elementwise operation") if isinstance(operand, Kind) else operand


def astype(x: AnyColumn, dtype: torch.dtype) -> AnyColumn:
    x = narrowed(x)
    leaf = leaf_of(x)
    return with_leaf(x, with_valid(values_of(leaf, "astype").to(dtype), valid_of(leaf)))


def cast_if_asked(x: AnyColumn, dtype: torch.dtype | None) -> AnyColumn:
    return x if dtype is None else astype(x, dtype)


def settle_types(operands: Sequence[Operand], otherwise: torch.dtype | None) -> Sequence[Operand]:
    """Gives untyped operands the dtype of a typed one, or `otherwise` if that is not None."""
    leaves = [leaf_of(x) for x in operands]
    untyped = [is_untyped(leaf) for leaf in leaves]
    dtype = otherwise
    for leaf, is_open in zip(leaves, untyped, strict=True) if any(untyped) else ():
        if not is_open and is_column(leaf):
            # A mask, as in `x * mask`, goes with numbers of any type.
            dtype = dtype if numbers_of(leaf).dtype == torch.bool else numbers_of(leaf).dtype
    if dtype is None:
        return operands
    return [astype(x, dtype) if cast else x for x, cast in zip(operands, untyped, strict=True)]


def by_dimensions(operands: Sequence[Operand], depth: int) -> Sequence[Operand]:
    """Makes each operand one that lines up from the outside in, beside lists of that `depth`.

    A plain tensor says by its number of dimensions whether it is one item, has a row per list, or
    has a 1 for each list level. The last holds for containers too.
    """
    rank, item, others = 0, torch.Size(), []
    for place, x in enumerate(operands):
        if isinstance(x, RaggedKind) and x.depth == depth:
            shape = numbers_of(leaf_of(x)).shape
            if depth + len(shape) > rank:
                rank, item = depth + len(shape), shape[1:]
        elif isinstance(x, (Kind, Tensor)):
            others.append((place, dimensions(x)))
    # A scalar is as it should be, and so is a number per list beside single numbers.
    others = [(place, own) for place, own in others if own > 1 or (own == 1 and len(item) > 0)]
    if len(others) == 0:
        return operands
    operands = list(operands)
    for place, own in others:
        x = operands[place]
        x = operands[place] = _without_ones(x, depth - depth_of(x)) if own == rank else x
        if isinstance(x, Kind) and not _is_one_item(x):
            shape = numbers_of(leaf_of(x)).shape
            item = shape[1:] if len(shape) > len(item) + 1 else item
    for place, _ in others:
        x = operands[place]
        if _is_one_item(x) if isinstance(x, Kind) else x.dim() != len(item) + 1:
            operands[place] = _with_row(x, depth, item)
    return operands


def _is_one_item(x: Kind) -> bool:
    """Whether one flag stands for all its numbers, as in a reducer's result over all lists."""
    return x.valid is not None and x.valid.dim() == 0


def _without_ones(x: AnyColumn, count: int) -> AnyColumn:
    """Drops the first `count` dense dimensions, if all have size 1."""
    leaf = leaf_of(x)
    values, valid = numbers_of(leaf), valid_of(leaf)
    if not all([is_one(size) for size in values.shape[1 : 1 + count]]):  # noqa: C419
        return x
    for _ in range(count):
        values = values.squeeze(1)
        valid = valid if valid is None or valid.dim() <= 1 else valid.squeeze(1)
    return with_leaf(x, with_values(leaf, values, valid))


def _with_row(x: Tensor | NumbersKind, depth: int, item: Sequence[int]) -> AnyColumn:
    """With a row per list, or one for all, and then the dimensions of an item."""
    shape = x.shape
    if len(shape) > len(item) + 1:
        raise ValueError(
            f"{_beside(shape, depth, item)} must have at most {len(item)} dimensions, as an item "
            f"has; or {len(item) + 1}, with a row per list; or {len(item) + 1 + depth}, with 1 at "
            "each list level. For a vector per list, give the items a dimension for it, as in "
            "x[..., None]. For a value per item, make lists of it with Ragged.from_padded"
        )
    if len(shape) <= len(item) and not torch.compiler.is_compiling():
        for size, wanted in zip(reversed(shape), reversed(item), strict=False):
            if size != wanted and 1 not in (size, wanted):
                raise ValueError(
                    f"{_beside(shape, depth, item)} is the same for each item, so its sizes must "
                    f"fit an item's. For a value per list, write it as t[:{', None' * len(item)}]"
                )
    for _ in range(len(item) + 1 - len(shape)):
        x = map_tensors(x, lambda part: part.unsqueeze(0))
    return x


def _beside(shape: Sequence[int], depth: int, item: Sequence[int]) -> str:
    sizes = ", ".join(["rows", *["None"] * depth, *map(str, item)])
    return f"in an elementwise operation on lists of shape ({sizes}), a tensor of {tuple(shape)}"
