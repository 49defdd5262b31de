"""Containers as the inputs and outputs of autograd."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._columns.kind import AnyColumn, Kind
from .._columns.masked import MaskedKind, masked_if
from .._columns.rows import valid_of, values_of
from .._columns.sizes import size_from
from .levels import leaf_of, with_leaf

_MISSING = "the number is missing, as the maximum of no items is: see fill_none"


def numbers_in(x: AnyColumn, operation: str) -> Tensor:
    return values_of(leaf_of(x), operation)


def shaped_like(x: AnyColumn, gradient: Tensor | None) -> AnyColumn | None:
    """A gradient of the numbers of `x`, in its lists."""
    return None if gradient is None else with_leaf(x, masked_if(gradient, valid_of(leaf_of(x))))


def only_number(x: AnyColumn, operation: str) -> Tensor:
    """Of a column with no dimensions. It reads back whether that is present."""
    if not isinstance(x, Kind):
        return x
    if not isinstance(x, MaskedKind) or x.values.dim() > 0:
        raise TypeError(
            f"{operation} needs one number, but got a {type(x).__name__} with rows: reduce it "
            "first, as with sum(), any() or all()"
        )
    if torch.compiler.is_compiling():
        torch._check(size_from(x.valid.long()) > 0, lambda: _MISSING)
    elif not x.valid:
        raise ValueError(f"{operation} needs a number, but {_MISSING}")
    return x.values


def grad(
    outputs: Sequence[AnyColumn], inputs: Sequence[AnyColumn], *args: Any, **kwargs: Any
) -> tuple[AnyColumn | None, ...]:
    """`torch.autograd.grad`, whose inputs may be containers."""
    gradients = torch.autograd.grad(
        [only_number(x, "an output of grad") for x in outputs],
        [numbers_in(x, "an input of grad") for x in inputs],
        *args,
        **kwargs,
    )
    return tuple(shaped_like(x, gradient) for x, gradient in zip(inputs, gradients, strict=True))
