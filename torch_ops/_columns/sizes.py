"""Sizes that may be symbolic or depend on data, and the capacities that stand in for them."""

from __future__ import annotations

from typing import Any, TypeAlias, TypeVar

import torch
from torch import Tensor

from .._library import ops

_Result = TypeVar("_Result")

Bounded: TypeAlias = _Result | tuple[_Result, Tensor]
"""With a capacity and `check=False`, a result comes with the room that it needs."""


def require_same_size(
    size: int, expected: int, message: str, error: type[Exception] = ValueError
) -> None:
    """Sizes that depend on data cannot be compared while tracing; they become an assertion."""
    if torch.compiler.is_compiling():
        # Dynamo takes only a constant message.
        torch._check(size == expected, lambda: "operands and masks must have one entry per row")
    elif size != expected:
        raise error(f"{message}: expected {expected}, but got {size}")


def surely_equal(a: int, b: int) -> bool:
    """False where it depends on data while tracing."""
    if not torch.compiler.is_compiling():
        return a == b
    from torch.fx.experimental.symbolic_shapes import guard_or_false  # slow to import

    return guard_or_false(a == b)


def is_one(size: int) -> bool:
    """Whether a size broadcasts. A symbolic one never does, as in torch."""
    if not torch.compiler.is_compiling():
        return size == 1
    from torch.fx.experimental.symbolic_shapes import statically_known_true

    return statically_known_true(size == 1)


def is_surely_at_most(size: int, limit: int) -> bool:
    """False for a symbolic size, so that one graph goes on serving all."""
    if not torch.compiler.is_compiling():
        return size <= limit
    from torch.fx.experimental.symbolic_shapes import has_static_value

    return has_static_value(size) and size <= limit


def between(tensor: Tensor, start: int, stop: int) -> Tensor:
    """`tensor[start:stop]` for bounds in range. Inductor cannot place a view at `min(n, 1)`."""
    if torch.compiler.is_compiling():
        from torch.fx.experimental.symbolic_shapes import has_static_value

        if not has_static_value(start):
            return tensor[start + torch.arange(stop - start, device=tensor.device)]
    return tensor[start:stop]


def size_from(tensor: Tensor) -> int:
    """Reads a size back. When traced it is a new symbol."""
    size: Any = tensor.item()
    torch._check(size >= 0)
    return size


def sized(operator: Any, arguments: tuple[Any, ...], capacity: int | None, **options: Any) -> Any:
    """Calls an operator whose size depends on data. `needed` comes last: None if it read back."""
    if capacity is None:
        return (*operator.default(*arguments, **options, check=False), None)
    return operator.capacity(*arguments, capacity, **options, check=False)


def bounded(
    result: _Result, needed: Tensor | None, capacity: int | None, check: bool
) -> Bounded[_Result]:
    """What a method that takes a capacity returns."""
    if capacity is None or needed is None:
        return result
    if not check:
        return result, needed
    ops.check_capacity.default(needed, capacity)
    return result
