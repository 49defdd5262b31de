"""The operators under `torch.func.vmap`, and so under `jacrev` and `jacfwd`.

Most treat the dense dimensions of their values alike, so a batch of values is one more of those.
Any other call is made once for each sample.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from ._library import ops


class _Dense(NamedTuple):
    """How an operator carries dense dimensions through."""

    arguments: tuple[int, ...] = (0,)
    """The places of those that have them: tensors, or lists of tensors that pair up."""
    results: int = 1
    """So many of the first results have them."""
    constant: int | None = None
    """The place of a tensor that may have the shape of one item."""


_ONE_TO_ONE = """
    sum prod mean var std logsumexp argmin argmax count count_nonzero any all softmax cumsum
    sum_across broadcast take pool from_padded drop_none replace_hidden copy_ranges shift
    cummax cummin cumprod log_softmax
"""
_WITH_FOUND = ("min", "max", "ptp", "reduce_across")
_DENSE = {
    **dict.fromkeys(_ONE_TO_ONE.split(), _Dense()),
    **dict.fromkeys((*_WITH_FOUND, "pool_argmax"), _Dense(results=2)),
    "to_padded": _Dense(constant=3),
    "decayed_sum": _Dense((0, 1)),
    "extreme_backward": _Dense((0, 1, 2)),
    "concatenate_lists": _Dense((0, 2)),
}


def _is_batched(dims: Any) -> bool:
    return any(dim is not None for dim in pytree.tree_leaves(dims))


def _one_by_one(operator: Any, size: int, dims: Any, args: Any, options: Any) -> tuple[Any, Any]:
    def call(sample: int) -> Any:
        def pick(dim: int | None, value: Any) -> Any:
            return value if dim is None else value.select(dim, sample)

        return operator(*pytree.tree_map(pick, dims, args), **options)

    def stack(*parts: Tensor | None) -> Tensor | None:
        if parts[0] is not None and any(part.shape != parts[0].shape for part in parts):  # type: ignore[union-attr]
            raise RuntimeError(
                f"vmap needs results of one size, but that of {operator} depends on each sample's "
                "data: pass a capacity"
            )
        return None if parts[0] is None else torch.stack(parts)  # type: ignore[arg-type]

    if size == 0:
        raise RuntimeError(f"vmap over {operator} needs at least one sample, but got none")
    results = pytree.tree_map(stack, *map(call, range(size)))
    return results, pytree.tree_map(lambda part: None if part is None else 0, results)


def _batch_last(part: Tensor, dim: int | None, size: int) -> Tensor:
    return part.unsqueeze(-1).expand(*part.shape, size) if dim is None else part.movedim(dim, -1)


def _as_dense(
    operator: Any, dense: _Dense, size: int, dims: Any, args: Any, options: Any
) -> tuple[Any, Any]:
    args, is_list = list(args), not isinstance(args[0], Tensor)
    columns = [args[place] if is_list else [args[place]] for place in dense.arguments]
    own = [dims[place] if is_list else [dims[place]] for place in dense.arguments]
    batched = [_is_batched(pair) for pair in zip(*own, strict=True)]
    for place, parts, places in zip(dense.arguments, columns, own, strict=True):
        moved = [
            _batch_last(part, dim, size) if flag else part
            for part, dim, flag in zip(parts, places, batched, strict=True)
        ]
        args[place] = moved if is_list else moved[0]
    results = operator(*args, **options)
    if isinstance(results, Tensor):
        return results, results.dim() - 1
    if is_list:
        last = [
            part.dim() - 1 if flag else None for part, flag in zip(results[0], batched, strict=True)
        ]
        return results, (last, *[None] * (len(results) - 1))
    if operator._opname in _WITH_FOUND and not options.get("skip_nan"):
        # It does not depend on the values, and a batched mask would make later calls go one by one.
        return (results[0], results[1][..., 0]), (results[0].dim() - 1, None)
    last = [part.dim() - 1 if place < dense.results else None for place, part in enumerate(results)]
    return results, tuple(last)


def _rule(operator: Any, info: Any, dims: Any, *args: Any, **options: Any) -> tuple[Any, Any]:
    dense = _DENSE.get(operator._opname)
    if dense is not None and not options.get("sparse"):
        others = [dim for place, dim in enumerate(dims) if place not in dense.arguments]
        if not _is_batched(others) and (dense.constant is None or args[dense.constant].dim() == 0):
            return _as_dense(operator, dense, info.batch_size, dims, args, options)
    return _one_by_one(operator, info.batch_size, dims, args, options)


_LIBRARY = torch.library.Library("torch_ops", "FRAGMENT")

for _name in torch._C._dispatch_get_all_op_names():
    if _name.startswith("torch_ops::"):
        _packet, _, _overload = _name.removeprefix("torch_ops::").partition(".")
        _operator = getattr(getattr(ops, _packet), _overload or "default")
        if not _operator._schema.is_mutable:
            torch.library.register_vmap(_operator, partial(_rule, _operator), lib=_LIBRARY)
