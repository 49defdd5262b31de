"""To and from TorchRec's jagged tensors. TorchRec is imported only to make one."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from .._algorithms.factories import ragged_from_offsets
from .._algorithms.levels import leaf_of, lengths
from .._algorithms.line_up import content_like
from .._columns.kind import AnyColumn
from .._columns.rows import take_rows, values_of
from .._columns.tensors import span
from .._columns.untyped import is_untyped
from .plain_lists import without_masks


def _by_sample(features: dict[str, Any], keys: list[str], indices: Tensor) -> dict[str, Any]:
    """A keyed tensor may hold each distinct list once, with an index of them for each feature."""
    index_by_key, lists = dict(zip(keys, indices, strict=True)), {}
    for key, x in features.items():
        index = index_by_key.get(key.partition("@")[0])  # as TorchRec's tables find it
        if index is None:
            raise ValueError(f"from_torchrec: inverse_indices lack {key!r}, and have only {keys}")
        outside = index[(index < 0) | (index >= x.rows)]
        if len(outside) > 0:
            raise IndexError(
                f"from_torchrec: the inverse index {int(outside[0])} of {key!r} is out of range "
                f"for a length of {x.rows}"
            )
        lists[key] = take_rows(x, index.long())
    return lists


def from_torchrec(jagged: Any, weights: bool) -> Any:
    if not hasattr(jagged, "weights_or_none"):
        raise TypeError(
            f"expected a JaggedTensor or KeyedJaggedTensor, but got {type(jagged).__name__}"
        )
    if hasattr(jagged, "to_dict"):
        features = {key: from_torchrec(part, weights) for key, part in jagged.to_dict().items()}
        inverse = jagged.inverse_indices_or_none()
        return features if inverse is None else _by_sample(features, *inverse)
    content = jagged.weights_or_none() if weights else jagged.values()
    if content is None:
        raise ValueError("weights were asked for, but this jagged tensor has none")
    return ragged_from_offsets(content, jagged.offsets())


def _parts(name: str, x: AnyColumn, weights: object) -> tuple[Tensor, Tensor | None, Tensor]:
    """Views of the visible values and of their weights, and the lengths."""
    lists = without_masks(x, name)
    start, stop = span(lists.offsets).tolist()
    values = values_of(lists.content, "to_torchrec")[start:stop]
    values = values.long() if is_untyped(leaf_of(x)) else values
    if weights is None:
        return values, None, lengths(lists)
    scales = content_like(lists, without_masks(weights, f"the weights of {name}"))
    return values, scales[start:stop], lengths(lists)


def _in_one_dtype(features: dict[str, Tensor]) -> list[Tensor]:
    """A keyed tensor has one buffer of values. A feature with no items has no say in its dtype."""
    dtypes = {key: values.dtype for key, values in features.items() if len(values) > 0}
    if len({dtype.is_floating_point for dtype in dtypes.values()}) > 1:
        raise TypeError(
            "to_torchrec: features must be all integers or all floats, since one dtype would "
            f"round the ids, but are {dtypes}; pass floats as weights, or in a call of their own"
        )
    dtype = next(iter(dtypes.values()), None)
    return [values if len(values) > 0 else values.to(dtype) for values in features.values()]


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
        _joined(_in_one_dtype(dict(zip(x, all_values, strict=True)))),
        None if weights is None else _joined(all_scales),
        torch.cat(all_counts),
        length_per_key=[len(values) for values in all_values],
    )
