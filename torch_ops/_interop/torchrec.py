"""To and from TorchRec's jagged tensors. TorchRec is imported only to make one."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from .._algorithms.factories import ragged_from_offsets
from .._algorithms.levels import lengths
from .._algorithms.line_up import content_like
from .._columns.ragged import RaggedKind
from .._columns.rows import is_untyped, validate
from .._columns.tensors import span


def from_torchrec(jagged: Any, weights: bool) -> Any:
    if not hasattr(jagged, "weights_or_none"):
        raise TypeError(
            f"expected a JaggedTensor or KeyedJaggedTensor, but got {type(jagged).__name__}"
        )
    if hasattr(jagged, "to_dict"):
        return {key: from_torchrec(part, weights) for key, part in jagged.to_dict().items()}
    content = jagged.weights_or_none() if weights else jagged.values()
    if content is None:
        raise ValueError("weights were asked for, but this jagged tensor has none")
    return ragged_from_offsets(content, jagged.offsets())


def _require_plain_lists(name: str, x: Any) -> None:
    if not isinstance(x, RaggedKind) or not isinstance(x.content, Tensor) or x.valid is not None:
        raise TypeError(
            f"{name} must be one level of lists of numbers, with nothing missing; see flatten, "
            "drop_none and fill_none"
        )
    validate(x)


def _parts(name: str, x: Any, weights: Any) -> tuple[Tensor, Tensor | None, Tensor]:
    """Views of the visible values and of their weights, and the lengths."""
    _require_plain_lists(name, x)
    start, stop = span(x.offsets).tolist()
    values = x.content.long() if is_untyped(x.content) else x.content
    if weights is None:
        return values[start:stop], None, lengths(x)
    _require_plain_lists(f"the weights of {name}", weights)
    return values[start:stop], content_like(x, weights)[start:stop], lengths(x)


def _follows(first: Tensor, second: Tensor) -> bool:
    return (
        first.untyped_storage() is second.untyped_storage()
        and first.dtype == second.dtype
        and first.stride() == second.stride() == (1,)
        and first.storage_offset() + len(first) == second.storage_offset()
    )


def _joined(parts: list[Any]) -> Tensor:
    """`torch.cat`, with no copy of parts that lie end to end, as those of one keyed tensor do."""
    if len(parts) == 1:
        return parts[0]
    is_tracked = any(part.requires_grad for part in parts)
    if is_tracked or not all(_follows(*pair) for pair in pairwise(parts)):
        return torch.cat(parts)
    return parts[0].as_strided((sum(map(len, parts)),), (1,))


def to_torchrec(x: Any, weights: Any) -> Any:
    from torchrec import JaggedTensor, KeyedJaggedTensor

    if not isinstance(x, Mapping):
        values, scales, counts = _parts("x", x, weights)
        return JaggedTensor(values, scales, counts)
    if len(x) == 0:
        raise ValueError("expected at least one feature")
    if weights is not None and (not isinstance(weights, Mapping) or set(weights) != set(x)):
        raise ValueError(f"weights must be a dict with the keys of the features, {list(x)}")
    parts = [_parts(repr(key), x[key], None if weights is None else weights[key]) for key in x]
    rows = {key: feature.rows for key, feature in x.items()}
    if len(set(rows.values())) > 1:
        raise ValueError(f"features must have as many rows, but have {rows}")
    all_values, all_scales, all_counts = map(list, zip(*parts, strict=True))
    return KeyedJaggedTensor(
        list(x),
        _joined(all_values),
        None if weights is None else _joined(all_scales),
        torch.cat(all_counts),
        length_per_key=[len(values) for values in all_values],
    )
