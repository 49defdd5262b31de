"""torch's `dim`, which counts the dense dimensions too, beside `axis`, which leaves them out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypeVar

from torch import Tensor

from .._columns.kind import AnyColumn, Kind
from .._columns.rows import dimensions, item_mask
from .elementwise import on_items, takes_gradient
from .levels import depth_of, leaf_of, resolve_axis

Dims: TypeAlias = int | Sequence[int] | None

_Result = TypeVar("_Result")


def resolve_dim(x: AnyColumn, dim: int) -> int:
    """`dim` counted from 0."""
    if isinstance(dim, (tuple, list, bool)):
        raise TypeError(f"dim must be one integer, but is {dim}")
    count = max(dimensions(x), 1)
    for own in range(count):  # which gives a constant for a symbolic `dim` too
        if dim == own or dim == own - count:
            return own
    raise IndexError(f"dim must be from {-count} to {count - 1} here, but is {dim}")


def resolve_dims(x: AnyColumn, dims: int | Sequence[int]) -> list[int]:
    """Each counted from 0, in rising order."""
    if not isinstance(dims, (tuple, list)):
        return [resolve_dim(x, dims)]  # type: ignore[arg-type]
    resolved = [resolve_dim(x, dim) for dim in dims]
    rising = [dim for dim in range(max(dimensions(x), 1)) if dim in resolved]
    if len(rising) != len(resolved) or len(rising) == 0:
        raise ValueError(f"dim must name one or more different dimensions, but is {dims}")
    return rising


def refuse_both(name: str, dim: Dims, axis: int | None) -> None:
    if dim is not None:
        raise TypeError(f"{name} takes axis or dim, but got axis={axis} and dim={dim}")


def dim_or_axis(
    x: AnyColumn, name: str, dim: int | None, axis: int | None, *, dense: bool = False
) -> int:
    """The dimension that either names, counted from 0: by default the last, `dense` or not."""
    if axis is not None:
        refuse_both(name, dim, axis)
        return resolve_axis(x, axis)
    if dim is not None:
        return resolve_dim(x, dim)
    return dimensions(x) - 1 if dense else depth_of(x)


def along_dense(
    name: str, x: AnyColumn, dim: int, function: Callable[[Tensor, int], Tensor]
) -> AnyColumn:
    """`function` of the items, and of the dimension that `dim` is among theirs."""
    own = resolve_dim(x, dim) - depth_of(x)
    if own < 1:
        raise ValueError(f"{name} works along a dense dimension of the items, but dim is {dim}")
    item_mask(leaf_of(x))
    return on_items(lambda values: function(values, own), [x], takes_gradient(x))


def in_place_of_pair(result: _Result, name: str, is_torch_call: bool) -> _Result:
    """For new values of which the same call of torch's method would also give the positions.

    Code that is written for that pair must not get rows for `[0]`, or by unpacking.
    """
    if is_torch_call and isinstance(result, Kind):
        object.__setattr__(result, "_half_of_pair", name)
    return result


def refuse_half_of_pair(x: Kind) -> None:
    name = x._half_of_pair
    if name is not None:
        raise TypeError(
            f"{name} of a container gives the values alone, so [0] and unpacking would not "
            f"mean what they do in torch. For values and indices, write torch.{name}(x, dim). To "
            f"take rows of the values, write x.{name}(axis=...)"
        )
