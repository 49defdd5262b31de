"""Attention within lists."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from .._columns.kind import AnyColumn
from .._columns.ragged import RaggedKind
from .._columns.rows import dimensions, item_mask, values_of, with_valid
from .._columns.sizes import require_same_size
from .._columns.tensors import both, fill_where_not
from .._library import ops
from .levels import as_lists, depth_of, leaf_of
from .line_up import hide_where_missing, line_up

_HUGE = 2.0**15  # float16 holds it, and kernels multiply in float32


def _require_heads(name: str, x: object, q: AnyColumn) -> None:
    if not isinstance(x, RaggedKind):
        raise TypeError(f"attention's {name} must be a Ragged, but is {type(x).__name__}")
    shape = values_of(leaf_of(x), f"attention's {name}").shape[1:]
    if len(shape) not in (1, 2) or (x.depth, dimensions(x)) != (depth_of(q), dimensions(q)):
        raise ValueError(
            "attention needs equally deep lists whose items are all [heads, width], or all "
            f"[width], but {name} has {x.depth} list levels and items of shape {tuple(shape)}"
        )


def _causal_with_own_masks(
    tensors: list[Tensor],
    offsets: Tensor,
    query_valid: Tensor | None,
    key_valid: Tensor | None,
    scale: float | None,
) -> Tensor:
    """Causal kernels pair each query with a key, so neither can be dropped without the other.

    Both stay, and one more column gives a missing key a score that no exponential survives. Only
    the places before a list's first key are dropped, since they have no other score.
    """
    q, k, v = tensors
    q = q if query_valid is None else fill_where_not(query_valid, q, 0)
    kept, width = None, v.shape[2]
    if key_valid is not None:
        scale = q.shape[2] ** -0.5 if scale is None else scale
        k, v = fill_where_not(key_valid, k, 0), fill_where_not(key_valid, v, 0)
        penalty = (~key_valid).to(k.dtype)[:, None, None].expand(-1, k.shape[1], 1) * -_HUGE
        q, k = functional.pad(q, (0, 1), value=_HUGE), torch.cat((k, penalty), 2)
        v, kept = functional.pad(v, (0, 1)), ops.cummax.default(key_valid, offsets, check=False)
    out: Tensor
    out, _ = ops.attention.default(q, k, v, offsets, offsets, kept, kept, causal=True, scale=scale)
    return out[:, :, :width]


def attention(
    q: AnyColumn, k: AnyColumn, v: AnyColumn, causal: bool, scale: float | None
) -> AnyColumn:
    for name, x in (("q", q), ("k", k), ("v", v)):
        _require_heads(name, x, q)
    outer = line_up([q, k, v], depth_of(q) - 1, trim=True)
    # As ordinary lists, since one of a single item must not broadcast.
    plain = [RaggedKind._new(x.content, x.offsets, x.valid) for x in map(as_lists, outer.contents)]
    lined = line_up(plain if causal else plain[1:])
    keys = lined.levels[0]
    items: list[AnyColumn] = [*lined.contents]
    queries = keys
    if not causal:
        queries = as_lists(outer.contents[0])
        require_same_size(keys.rows, queries.rows, "attention's q and k must have as many lists")
        queries = hide_where_missing(queries, [keys])
        items = [queries.content, *items]
    query_valid, key_valid = item_mask(items[0]), both(item_mask(items[1]), item_mask(items[2]))
    tensors = [values_of(x, "attention") for x in items]
    is_one_head = tensors[0].dim() == 2
    tensors = [part.unsqueeze(1) if is_one_head else part for part in tensors]
    if causal and query_valid is not key_valid:
        out = _causal_with_own_masks(tensors, keys.offsets, query_valid, key_valid, scale)
    else:
        lists = queries.offsets, keys.offsets, query_valid, key_valid
        out, _ = ops.attention.default(*tensors, *lists, causal=causal, scale=scale)
    return outer.wrap(
        queries._holding(with_valid(out.squeeze(1) if is_one_head else out, query_valid))
    )


def scaled_dot_product_attention(
    query: AnyColumn,
    key: AnyColumn,
    value: AnyColumn,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> AnyColumn:
    """torch's function attends along the last dimension but one, so the items must be vectors."""
    if dimensions(leaf_of(query)) != 2 or attn_mask is not None or dropout_p != 0:
        raise ValueError(
            "scaled_dot_product_attention takes lists of vectors, with no mask and no dropout. For "
            "items of [heads, width], call torch_ops.attention, and leave out the transposes"
        )
    return attention(query, key, value, is_causal, scale)
