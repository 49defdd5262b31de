"""The layers of `torch.nn.functional` that take items as vectors. Arguments have torch's names."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from .._columns.kind import AnyColumn, Kind
from .._columns.rows import item_mask, narrowed, values_of
from .._library import ops
from .dims import along_dense
from .elementwise import map_items, on_items, pointwise
from .levels import all_in_one_list, leaf_of
from .operands import astype

_MANY_ROWS, _FEW_WEIGHTS = 1 << 18, 16


def _on_vectors(
    name: str, x: AnyColumn, rank: int, function: Callable[[Tensor], Tensor], *parameters: object
) -> AnyColumn:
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


def linear(input: AnyColumn, weight: Tensor, bias: Tensor | None = None) -> AnyColumn:
    return _on_vectors(
        "linear", input, 1, lambda v: functional.linear(v, weight, bias), weight, bias
    )


def _product(vectors: Tensor, matrix: Tensor) -> Tensor:
    """cuBLAS takes as long for a row of a few numbers as for one of dozens."""
    is_narrow = (
        vectors.is_cuda
        and not torch.compiler.is_compiling()
        and not torch.is_autocast_enabled("cuda")
        and (vectors.dim(), matrix.dim()) == (2, 2)
        and vectors.dtype == matrix.dtype
        and vectors.dtype in (torch.float32, torch.float64)
        and vectors.shape[0] >= _MANY_ROWS
        and vectors.shape[1] == matrix.shape[0]
        and 0 < matrix.numel() <= _FEW_WEIGHTS
    )
    if not is_narrow:
        return vectors @ matrix
    columns, rows = vectors.unsqueeze(2).unbind(1), matrix.unbind()
    total = columns[0] * rows[0]
    for column, row in zip(columns[1:], rows[1:], strict=True):
        total = torch.addcmul(total, column, row)
    return total


def matmul(input: AnyColumn, other: AnyColumn) -> AnyColumn:
    if not isinstance(input, Kind) or not isinstance(other, Tensor):
        raise TypeError(
            f"matmul takes a container and then a tensor, but got {type(input).__name__} and "
            f"{type(other).__name__}"
        )
    if other.dim() > 2:
        raise ValueError(
            f"matmul takes one matrix or vector for all items, but the shape is {other.shape}; "
            "for one per list, use map"
        )
    return _on_vectors("matmul", input, 1, lambda v: _product(v, other))


def addmm(
    input: Tensor, mat1: AnyColumn, mat2: Tensor, *, beta: float = 1, alpha: float = 1
) -> AnyColumn:
    def product(v: Tensor) -> Tensor:
        return torch.addmm(input, v, mat2, beta=beta, alpha=alpha)

    if isinstance(input, Tensor) and input.dim() > 1:
        raise ValueError(f"addmm adds one vector to all items, but got the shape {input.shape}")
    return _on_vectors("addmm", mat1, 1, product, input, mat2)


def quantized_linear(
    function: Callable[..., Tensor], input: AnyColumn, *args: object, **kwargs: object
) -> AnyColumn:
    """It takes its scale from the range of all rows, which hidden ones must not widen."""
    item_mask(leaf_of(input))
    return on_items(lambda v: function(v, *args, **kwargs), [input], guard=True)


def bucketize(input: AnyColumn, boundaries: Tensor, **options: bool) -> AnyColumn:
    if not isinstance(boundaries, Tensor):
        raise TypeError(
            f"bucketize's boundaries must be a tensor, but are a {type(boundaries).__name__}"
        )
    return pointwise(lambda v: torch.bucketize(v.contiguous(), boundaries, **options), (input,))


def one_hot(tensor: AnyColumn, num_classes: int = -1) -> AnyColumn:
    return on_items(lambda v: functional.one_hot(v, num_classes), [tensor], guard=True)


def layer_norm(
    input: AnyColumn,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> AnyColumn:
    def normed(v: Tensor) -> Tensor:
        return functional.layer_norm(v, normalized_shape, weight, bias, eps)

    return _on_vectors("layer_norm", input, len(normalized_shape), normed, weight, bias)


def rms_norm(
    input: AnyColumn,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> AnyColumn:
    def normed(v: Tensor) -> Tensor:
        return functional.rms_norm(v, list(normalized_shape), weight, eps)

    return _on_vectors("rms_norm", input, len(normalized_shape), normed, weight)


def prelu(input: AnyColumn, weight: Tensor) -> AnyColumn:
    return _on_vectors("prelu", input, 0, lambda v: functional.prelu(v, weight), weight)


def glu(input: AnyColumn, dim: int = -1) -> AnyColumn:
    return along_dense("glu", input, dim, functional.glu)


def normalize(
    input: AnyColumn, p: float = 2.0, dim: int = 1, eps: float = 1e-12, out: None = None
) -> AnyColumn:
    return along_dense("normalize", input, dim, lambda v, own: functional.normalize(v, p, own, eps))


def _track(running: Tensor | None, now: Tensor, momentum: float, counts: Tensor) -> None:
    if running is not None:
        moved = torch.lerp(running.detach(), now.detach().to(running.dtype), momentum)
        running.detach().copy_(torch.where(counts, moved, running.detach()))


def batch_norm(
    input: AnyColumn,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> AnyColumn:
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
