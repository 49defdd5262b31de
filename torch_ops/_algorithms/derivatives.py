"""Containers as the inputs and outputs of autograd."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .._columns.kind import AnyColumn, Kind
from .._columns.masked import MaskedKind, masked_if
from .._columns.ragged import RaggedKind, visible_items
from .._columns.rows import valid_of, values_of
from .._columns.sizes import size_from
from .._columns.tensors import both, fill_where_not
from .levels import innermost, leaf_of, with_leaf
from .line_up import beside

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


def _seeded(output: AnyColumn, seed: AnyColumn | None) -> tuple[Tensor, Tensor | None]:
    """An output and its incoming gradient as tensors, of which hidden items are no part."""
    if seed is None or not isinstance(output, Kind):
        return only_number(output, "an output of grad"), seed  # type: ignore[return-value]
    with torch.enable_grad():
        output, seed = beside(output, seed, "grad_outputs")
        values = numbers_in(output, "an output of grad")
        seen = both(valid_of(leaf_of(output)), valid_of(seed))
        if isinstance(output, RaggedKind):
            seen = both(seen, visible_items(innermost(output)))
        seeds = numbers_in(seed, "grad_outputs")
        return values, seeds if seen is None else fill_where_not(seen, seeds, 0)


def grad(
    outputs: Sequence[AnyColumn],
    inputs: Sequence[AnyColumn],
    grad_outputs: AnyColumn | Sequence[AnyColumn | None] | None = None,
    **options: Any,
) -> tuple[AnyColumn | None, ...]:
    """`torch.autograd.grad`, whose inputs and outputs may be containers."""
    is_sequence = isinstance(grad_outputs, (list, tuple))
    seeds: Any = grad_outputs if is_sequence else [grad_outputs] * len(outputs)
    tensors, seeds = zip(
        *[_seeded(*pair) for pair in zip(outputs, seeds, strict=True)], strict=True
    )
    numbers = [numbers_in(x, "an input of grad") for x in inputs]
    gradients = torch.autograd.grad(tensors, numbers, seeds, **options)
    return tuple(shaped_like(x, gradient) for x, gradient in zip(inputs, gradients, strict=True))
