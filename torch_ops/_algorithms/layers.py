"""The layers of `torch.nn.functional` that take items as vectors. Arguments have torch's names."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .._columns.kind import Kind
from .._columns.rows import item_mask, narrowed, values_of
from .._library import ops
from .elementwise import astype, map_items
from .levels import all_in_one_list, depth_of, dimensions, leaf_of, resolve_dim


def _on_vectors(
    name: str, x: Any, rank: int, function: Callable[[Tensor], Tensor], *parameters: Any
) -> Any:
    """`function` of the items, whose last `rank` dense dimensions it mixes."""
    if not isinstance(x, Kind) or any(isinstance(part, Kind) for part in parameters):
        raise TypeError(f"{name} takes a container as its input only; for others, use map")
    values = values_of(leaf_of(x), name)
    if values.dim() <= rank:
        raise ValueError(
            f"{name} needs items with {rank} or more dense dimensions, but their shape is "
            f"{tuple(values.shape[1:])}; x[..., None] makes vectors of single numbers"
        )
    item_mask(leaf_of(x))
    return map_items(x, function, ())


def linear(input: Any, weight: Tensor, bias: Tensor | None = None) -> Any:
    return _on_vectors(
        "linear", input, 1, lambda v: functional.linear(v, weight, bias), weight, bias
    )


def matmul(input: Any, other: Any) -> Any:
    # Dynamo hands `x @ weight` over as `weight @ x`. Only for two vectors is that the same.
    if isinstance(input, Tensor) and input.dim() == 1 == dimensions(leaf_of(other)) - 1:
        input, other = other, input
    if not isinstance(input, Kind) or not isinstance(other, Tensor):
        raise TypeError(
            f"matmul takes a container and then a tensor, but got {type(input).__name__} and "
            f"{type(other).__name__}; under torch.compile, write x.matmul(weight) for x @ weight"
        )
    if other.dim() > 2:
        raise ValueError(
            f"matmul takes one matrix or vector for all items, but the shape is {other.shape}; "
            "for one per list, use map"
        )
    return _on_vectors("matmul", input, 1, lambda v: v @ other)


def layer_norm(
    input: Any,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Any:
    def normed(v: Tensor) -> Tensor:
        return functional.layer_norm(v, normalized_shape, weight, bias, eps)

    return _on_vectors("layer_norm", input, len(normalized_shape), normed, weight, bias)


def rms_norm(
    input: Any,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Any:
    def normed(v: Tensor) -> Tensor:
        return functional.rms_norm(v, list(normalized_shape), weight, eps)

    return _on_vectors("rms_norm", input, len(normalized_shape), normed, weight)


def prelu(input: Any, weight: Tensor) -> Any:
    return _on_vectors("prelu", input, 0, lambda v: functional.prelu(v, weight), weight)


def along_dense(name: str, x: Any, dim: int, function: Callable[[Tensor, int], Tensor]) -> Any:
    """`function` of the items and of the dimension that `dim` is among theirs."""
    own = resolve_dim(x, dim) - depth_of(x)
    if own < 1:
        raise ValueError(f"{name} works along a dense dimension of the items, but dim is {dim}")
    return _on_vectors(name, x, 1, lambda v: function(v, own))


def glu(input: Any, dim: int = -1) -> Any:
    return along_dense("glu", input, dim, functional.glu)


def normalize(
    input: Any, p: float = 2.0, dim: int = 1, eps: float = 1e-12, out: None = None
) -> Any:
    return along_dense("normalize", input, dim, lambda v, own: functional.normalize(v, p, own, eps))


def _track(running: Tensor | None, now: Tensor, momentum: float, counts: Tensor) -> None:
    if running is not None:
        moved = torch.lerp(running.detach(), now.detach().to(running.dtype), momentum)
        running.detach().copy_(torch.where(counts, moved, running.detach()))


def batch_norm(
    input: Any,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    """Over the items that are present. With fewer than two, the running statistics stay."""
    parameters = (running_mean, running_var, weight, bias)
    values = values_of(leaf_of(input), "batch_norm")
    channels = [part.shape[0] for part in parameters if part is not None]
    if values.dim() != 2 or any(count != values.shape[1] for count in channels):
        raise ValueError(
            f"batch_norm needs items that are vectors of its {channels[0] if channels else ''} "
            f"channels, but their shape is {tuple(values.shape[1:])}"
        )
    if not training:
        return _on_vectors(
            "batch_norm", input, 1, lambda v: functional.batch_norm(v, *parameters, eps=eps)
        )
    wide = astype(narrowed(input), torch.promote_types(values.dtype, torch.float32))
    items = all_in_one_list(wide)
    lists = (values_of(items.content, "batch_norm"), items.offsets, item_mask(items.content))
    count = ops.count.default(*lists, check=False)[0]
    mean = torch.where(count > 0, ops.mean.default(*lists, check=False)[0], 0)
    var = torch.where(count > 0, ops.var.default(*lists, correction=0, check=False)[0], 1)
    _track(running_mean, mean, momentum, count > 1)
    _track(running_var, var * count / (count - 1), momentum, count > 1)
    scale = torch.rsqrt(var + eps) if weight is None else torch.rsqrt(var + eps) * weight

    def normed(v: Tensor) -> Tensor:
        scaled = (v - mean) * scale
        return (scaled if bias is None else scaled + bias).to(values.dtype)

    return _on_vectors("batch_norm", wide, 1, normed)
