"""torch's losses, with each present item as a sample. Arguments have torch's names."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from .._columns.kind import AnyColumn, Kind
from .._columns.rows import dimensions, values_of
from .._columns.tensors import align_left
from .._columns.untyped import is_untyped
from .elementwise import on_items, pointwise
from .levels import depth_of, leaf_of
from .operands import Operand, astype
from .reducer_calls import call_reducer


def _total(x: AnyColumn, name: str, dims: list[int] | None = None) -> Tensor:
    return values_of(call_reducer(x, name, dims, {}), "a loss")


def _reduction(reduction: str, *legacy: bool | None, also: str = "none") -> str:
    if any([option is not None for option in legacy]):  # noqa: C419
        raise TypeError("a loss of containers takes reduction=, and not size_average or reduce")
    if reduction not in ("none", "sum", "mean", also):
        raise ValueError(
            f"a loss's reduction must be 'none', 'sum' or 'mean', but is {reduction!r}"
        )
    return reduction


def _weighted_mean(pairs: AnyColumn, dtype: torch.dtype) -> Tensor:
    """Of losses that lie beside their weights in the last dimension."""
    loss, weight = _total(pairs, "sum", list(range(dimensions(pairs) - 1)))
    return (loss / weight).to(dtype)


def _pair(loss: Tensor, weight: Tensor) -> Tensor:
    wide = torch.promote_types(loss.dtype, torch.float32)  # a sum of halves can overflow
    return torch.stack((loss.to(wide), weight.to(wide).expand(loss.shape)), -1)


def _of_numbers(
    function: Callable[..., Tensor], operands: tuple[Operand, ...], reduction: str
) -> AnyColumn:
    """`function` gives a loss for each number of operands that have been broadcast."""

    def broadcast(*parts: Tensor | None) -> Tensor:
        given = iter(torch.broadcast_tensors(*[part for part in parts if part is not None]))
        return function(*[None if part is None else next(given) for part in parts])

    # The guard keeps hidden numbers away from losses that refuse some values.
    losses = pointwise(broadcast, operands, guard=True)
    if reduction == "batchmean":
        dense = list(range(depth_of(losses) + 1, dimensions(losses)))
        per_item = call_reducer(losses, "sum", dense, {}) if dense else losses
        return _total(per_item, "mean")  # type: ignore[arg-type]
    return losses if reduction == "none" else _total(losses, reduction)


def _distance(function: Callable[..., Tensor]) -> Callable[..., AnyColumn]:
    def loss(
        input: Operand,
        target: Operand,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        weight: Operand = None,
    ) -> AnyColumn:
        def each(a: Tensor, b: Tensor, weight: Tensor | None) -> Tensor:
            losses = function(a, b, reduction="none")
            return losses if weight is None else losses * weight

        if _reduction(reduction, size_average, reduce) != "mean" or weight is None:
            return _of_numbers(each, (input, target, weight), reduction)
        losses = _of_numbers(each, (input, target, weight), "none")
        dtype = values_of(leaf_of(losses), "a loss").dtype
        return _weighted_mean(pointwise(_pair, (losses, weight)), dtype)

    return loss


mse_loss = _distance(functional.mse_loss)
l1_loss = _distance(functional.l1_loss)


def smooth_l1_loss(
    input: Operand,
    target: Operand,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> AnyColumn:
    return _of_numbers(
        lambda a, b: functional.smooth_l1_loss(a, b, reduction="none", beta=beta),
        (input, target),
        _reduction(reduction, size_average, reduce),
    )


def huber_loss(
    input: Operand,
    target: Operand,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Operand = None,
) -> AnyColumn:
    return _of_numbers(
        lambda a, b, w: functional.huber_loss(a, b, "none", delta) * (1 if w is None else w),
        (input, target, weight),
        _reduction(reduction),
    )


def binary_cross_entropy(
    input: Operand,
    target: Operand,
    weight: Operand = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> AnyColumn:
    return _of_numbers(
        lambda a, b, w: functional.binary_cross_entropy(a, b, w, reduction="none"),
        (input, target, weight),
        _reduction(reduction, size_average, reduce),
    )


def binary_cross_entropy_with_logits(
    input: Operand,
    target: Operand,
    weight: Operand = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Operand = None,
) -> AnyColumn:
    def each(a: Tensor, b: Tensor, w: Tensor | None, positive: Tensor | None) -> Tensor:
        return functional.binary_cross_entropy_with_logits(
            a, b, w, reduction="none", pos_weight=positive
        )

    operands = (input, target, weight, pos_weight)
    return _of_numbers(each, operands, _reduction(reduction, size_average, reduce))


def kl_div(
    input: Operand,
    target: Operand,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> AnyColumn:
    return _of_numbers(
        lambda a, b: functional.kl_div(a, b, reduction="none", log_target=log_target),
        (input, target),
        _reduction(reduction, size_average, reduce, also="batchmean"),
    )


def _of_classes(
    function: Callable[[Tensor, Tensor], Tensor],
    input: AnyColumn,
    target: AnyColumn,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
) -> AnyColumn:
    """In lists the classes are last. Outside any they are second, as in torch."""
    in_lists = depth_of(input) > 0
    if dimensions(leaf_of(input)) < 2 or depth_of(target) > depth_of(input):
        raise ValueError(
            "a loss over classes needs a score per class as each item of its input, and a class or "
            "their probabilities as each item of its target"
        )
    if isinstance(weight, Kind):
        raise TypeError("the weights of the classes must be a tensor: call fill_none() on them")
    dtypes = []

    def each(scores: Tensor, wanted: Tensor) -> Tensor:
        has_classes = wanted.dim() == scores.dim()
        if in_lists:
            scores = scores.movedim(-1, 1)
            wanted = wanted.movedim(-1, 1) if has_classes else wanted
        losses = function(scores, wanted)
        dtypes.append(losses.dtype)
        if reduction != "mean":
            return losses
        if has_classes:
            return _pair(losses, losses.new_ones(()))
        counts = wanted != ignore_index
        return _pair(losses, counts if weight is None else weight[wanted * counts] * counts)

    if is_untyped(leaf_of(target)):
        target = astype(target, torch.int64)
    losses = on_items(each, (input, target), guard=True)
    if reduction == "mean":
        return _weighted_mean(losses, dtypes[0])
    return losses if reduction == "none" else _total(losses, "sum")


def cross_entropy(
    input: AnyColumn,
    target: AnyColumn,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> AnyColumn:
    def each(scores: Tensor, wanted: Tensor) -> Tensor:
        if torch.compiler.is_exporting() and wanted.dim() == scores.dim():
            # torch's own loss over probabilities would fix the number of samples.
            wanted = wanted * (1 - label_smoothing) + label_smoothing / scores.shape[1]
            wanted = wanted if weight is None else wanted * align_left(weight, scores.dim() - 1)
            return -(scores.log_softmax(1) * wanted).sum(1)
        return functional.cross_entropy(
            scores, wanted, weight, None, ignore_index, None, "none", label_smoothing
        )

    reduction = _reduction(reduction, size_average, reduce)
    return _of_classes(each, input, target, weight, ignore_index, reduction)


def nll_loss(
    input: AnyColumn,
    target: AnyColumn,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> AnyColumn:
    def each(scores: Tensor, wanted: Tensor) -> Tensor:
        return functional.nll_loss(scores, wanted, weight, None, ignore_index, None, "none")

    reduction = _reduction(reduction, size_average, reduce)
    return _of_classes(each, input, target, weight, ignore_index, reduction)


BY_NAME: dict[str, Callable[..., AnyColumn]] = {
    "binary_cross_entropy": binary_cross_entropy,
    "binary_cross_entropy_with_logits": binary_cross_entropy_with_logits,
    "cross_entropy": cross_entropy,
    "huber_loss": huber_loss,
    "kl_div": kl_div,
    "l1_loss": l1_loss,
    "mse_loss": mse_loss,
    "nll_loss": nll_loss,
    "smooth_l1_loss": smooth_l1_loss,
}
