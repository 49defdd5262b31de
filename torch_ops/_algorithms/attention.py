"""Attention within lists."""

from __future__ import annotations

from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.ragged import RaggedKind
from .._columns.rows import dimensions, item_mask, values_of, with_valid
from .._columns.sizes import require_same_size
from .._columns.tensors import both
from .._library import ops
from .levels import as_lists, depth_of, leaf_of
from .line_up import hide_where_missing, line_up


def _require_heads(name: str, x: object, q: AnyColumn) -> None:
    if not isinstance(x, RaggedKind):
        raise TypeError(f"attention's {name} must be a Ragged, but is {type(x).__name__}")
    shape = values_of(leaf_of(x), f"attention's {name}").shape[1:]
    if len(shape) not in (1, 2) or (x.depth, dimensions(x)) != (depth_of(q), dimensions(q)):
        raise ValueError(
            "attention needs equally deep lists whose items are all [heads, width], or all "
            f"[width], but {name} has {x.depth} list levels and items of shape {tuple(shape)}"
        )


def attention(
    q: AnyColumn, k: AnyColumn, v: AnyColumn, causal: bool, scale: float | None
) -> AnyColumn:
    for name, x in (("q", q), ("k", k), ("v", v)):
        _require_heads(name, x, q)
    outer = line_up([q, k, v], depth_of(q) - 1, trim=True)
    # The order of causal attention pairs each query with a key, so they go missing together.
    lined = line_up(outer.contents if causal else outer.contents[1:])
    keys, key_valid = lined.levels[0], None
    for x in lined.contents:
        key_valid = both(key_valid, item_mask(x))
    if causal:
        queries, items, query_valid = keys, lined.contents, key_valid
    else:
        queries = as_lists(outer.contents[0])
        require_same_size(keys.rows, queries.rows, "attention's q and k must have as many lists")
        queries = hide_where_missing(queries, [keys])
        items, query_valid = [queries.content, *lined.contents], item_mask(queries.content)
    tensors = [values_of(x, "attention") for x in items]
    is_one_head = tensors[0].dim() == 2
    out, _ = ops.attention.default(
        *[part.unsqueeze(1) if is_one_head else part for part in tensors],
        queries.offsets,
        keys.offsets,
        query_valid,
        key_valid,
        causal=causal,
        scale=scale,
    )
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
