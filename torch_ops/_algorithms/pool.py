"""Pooling the rows of a table by bags of ids, and torch's embedding layers on top of that."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._columns.checks import require_tensor
from .._columns.kind import AnyColumn
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind, visible_items
from .._columns.rows import item_mask, narrowed, require_column, row_count, valid_of, values_of
from .._columns.sizes import require_same_size
from .._columns.tensors import align_left, arange, both, per_cell
from .._columns.untyped import is_untyped
from .._columns.windows import is_slice
from .._library import ops
from .distributed_tables import check_table
from .levels import as_lists, depth_of, innermost, leaf_of, replace_at, with_leaf
from .line_up import line_up, meet_in_first

_AS_THEY_ARE = (torch.int64, torch.int32)
_WIDENED = (torch.uint8, torch.uint16, torch.uint32)


class _Bags(NamedTuple):
    """What the operator takes for one feature, and the lists that hold the bags, if any do."""

    ids: Tensor
    offsets: Tensor
    weights: Tensor | None
    valid: Tensor | None
    outer: RaggedKind | None = None

    def placed(self, pooled: Tensor) -> AnyColumn:
        return pooled if self.outer is None else replace_at(self.outer, self.outer.depth, pooled)


def _id_values(ids: AnyColumn) -> Tensor:
    values = values_of(ids, "pooling by ids")
    return values.long() if values.dtype in _WIDENED or is_untyped(ids) else values


def _flat_mask(x: AnyColumn, ids: Tensor) -> Tensor | None:
    valid = valid_of(x)
    if valid is not None and valid.dim() > ids.dim():
        raise ValueError("the weights of an id must be missing as a whole: call fill_none first")
    return None if valid is None else per_cell(valid, ids).flatten()


def _regular_bags(ids: AnyColumn, weights: AnyColumn | None) -> _Bags:
    """A bag per row: of one id, or of as many as the second dimension has."""
    values = _id_values(ids)
    if values.dim() not in (1, 2):
        raise ValueError(f"ids must be lists, 1-D or 2-D, but have shape {tuple(values.shape)}")
    width = 1 if values.dim() == 1 else values.shape[1]
    offsets = torch.arange(values.shape[0] + 1, device=values.device) * width
    if weights is None:
        return _Bags(values.flatten(), offsets, None, _flat_mask(ids, values))
    scales = values_of(weights, "pooling with weights")
    if scales.dim() < values.dim():
        raise ValueError(f"weights must be {values.dim()}-D like ids, but are {scales.dim()}-D")
    for size, expected in zip(scales.shape, values.shape, strict=False):
        require_same_size(size, expected, "weights must have the shape of ids")
    valid = both(_flat_mask(ids, values), _flat_mask(weights, values))
    return _Bags(values.flatten(), offsets, scales.flatten(0, values.dim() - 1), valid)


def _lined_up(ids: RaggedKind, weights: AnyColumn) -> tuple[RaggedKind, AnyColumn]:
    """The ids, without the bags that have no weights, and a weight for each row of their leaf."""
    if not isinstance(weights, RaggedKind):
        scales = values_of(weights, "pooling with weights")
        require_column("weights", scales)
        message = "weights must be lists like ids, or have one entry per row of their content"
        require_same_size(scales.shape[0], row_count(leaf_of(ids)), message)
        weights = with_leaf(ids, weights)
    if depth_of(weights) != ids.depth:
        raise ValueError(
            f"weights must have the depth of ids, {ids.depth}, but have {depth_of(weights)}"
        )
    lined = line_up([ids, weights], meeting=meet_in_first)
    return as_lists(lined.wrap(lined.contents[0])), lined.contents[1]


def _bags(table: Tensor, ids: AnyColumn, weights: AnyColumn | None) -> _Bags:
    require_tensor("table", table)
    if isinstance(ids, RaggedKind):
        ids, weights = (narrowed(ids), None) if weights is None else _lined_up(ids, weights)
        leaf = leaf_of(ids)
        bags = _Bags(
            _id_values(leaf),
            innermost(ids).offsets,
            None if weights is None else values_of(weights, "pooling with weights"),
            both(item_mask(leaf), item_mask(weights)),
            ids if ids.depth > 1 else None,
        )
    else:
        bags = _regular_bags(ids, weights)
    if bags.weights is None or bags.weights.is_complex():
        return bags
    return _Bags(bags.ids, bags.offsets, bags.weights.to(table.dtype), bags.valid, bags.outer)


def _pool_by_head(table: Tensor, bags: _Bags, weights: Tensor, mode: str, check: bool) -> Tensor:
    """Each head of a row counts as a row of its own, and each head has its own copy of the bags."""
    heads, rows = weights.shape[1:], table.shape[0]
    if heads != table.shape[1 : weights.dim()]:
        raise ValueError(
            "the weights of an id must be one number, or have the leading dimensions of a row of "
            f"the table, {tuple(table.shape[1:])}, but have the shape {tuple(heads)}"
        )
    count, size = math.prod(heads), bags.ids.shape[0]
    present = ops.visible_items.default(bags.offsets, size, bags.valid, check=False)
    ids = ops.checked_index.default(bags.ids, rows, present, check=check)
    head = arange(count, ids).unsqueeze(1)
    # Between two copies lies one more bag, of the unused ids. Negative ids stay negative.
    offsets = torch.cat(((bags.offsets + head * size).flatten(), ids.new_full((1,), count * size)))
    pooled = ops.pool.default(
        table.flatten(0, len(heads)),
        (ids * count + head).flatten(),
        offsets,
        mode,
        weights.flatten(1).t().flatten(),
        check=False,
    )
    lists = bags.offsets.shape[0] - 1
    by_head = pooled.unflatten(0, (count, lists + 1)).narrow(1, 0, lists)
    return by_head.transpose(0, 1).contiguous().view(lists, *table.shape[1:])


def _pooled(table: Tensor, bags: _Bags, mode: str, sparse: bool, check: bool) -> AnyColumn:
    ids, offsets, weights, valid, _ = bags
    if weights is None or weights.dim() == 1:
        options = {"sparse": sparse, "check": check}
        return bags.placed(ops.pool.default(table, ids, offsets, mode, weights, valid, **options))
    if sparse:
        raise ValueError("pool gives a sparse gradient only with one weight for each id")
    return bags.placed(_pool_by_head(table, bags, weights, mode, check))


def pool(
    table: Tensor, ids: AnyColumn, mode: str, weights: AnyColumn | None, sparse: bool, check: bool
) -> AnyColumn:
    check_table(table, sparse)
    return _pooled(table, _bags(table, ids, weights), mode, sparse, check)


def _per_table(name: str, entries: object, count: int) -> Sequence[Any]:
    if not isinstance(entries, (list, tuple)):
        raise TypeError(f"{name} must be a list like the tables, but is {type(entries).__name__}")
    if len(entries) != count:
        raise ValueError(f"{name} must have one entry per table, {count}, but has {len(entries)}")
    return entries


def _unless_all_none(tensors: list[Tensor | None]) -> list[Tensor | None] | None:
    return tensors if any([tensor is not None for tensor in tensors]) else None  # noqa: C419


def _is_plain(table: object, ids: object) -> bool:
    if not isinstance(table, Tensor) or not isinstance(ids, RaggedKind):
        return False
    leaf = ids.content
    return isinstance(leaf, Tensor) and leaf.dtype in _AS_THEY_ARE and not is_slice(ids.offsets)


def pool_many(
    tables: Sequence[Tensor], ids: object, mode: str, weights: object, sparse: bool, check: bool
) -> list[AnyColumn]:
    count = len(tables)
    ids = _per_table("ids", ids, count)
    for table in tables:
        check_table(table, sparse)
    # The usual case. For many small features, the general steps take longer than the kernels.
    if weights is None and count > 0 and all(map(_is_plain, tables, ids)):
        values, offsets = [x.content for x in ids], [x.offsets for x in ids]
        return ops.pool_many.default(
            list(tables), values, offsets, mode, sparse=sparse, check=check
        )
    weights = [None] * count if weights is None else _per_table("weights", weights, count)
    if count == 0:
        return []
    features = [_bags(*feature) for feature in zip(tables, ids, weights, strict=True)]
    if any([bags.weights is not None and bags.weights.dim() > 1 for bags in features]):  # noqa: C419
        return [_pooled(*pair, mode, sparse, check) for pair in zip(tables, features, strict=True)]
    results = ops.pool_many.default(
        list(tables),
        [bags.ids for bags in features],
        [bags.offsets for bags in features],
        mode,
        _unless_all_none([bags.weights for bags in features]),
        _unless_all_none([bags.valid for bags in features]),
        sparse=sparse,
        check=check,
    )
    return [bags.placed(pooled) for bags, pooled in zip(features, results, strict=True)]


def _padding_row(
    weight: Tensor, padding_idx: int | None, max_norm: float | None, scale_grad_by_freq: bool
) -> int | None:
    """Checks the options that both layers have."""
    require_tensor("an embedding's weight", weight)
    if max_norm is not None or scale_grad_by_freq:
        option = "max_norm" if max_norm is not None else "scale_grad_by_freq"
        raise NotImplementedError(f"an embedding with {option} does not take lists or masked ids")
    rows = weight.shape[0]
    if padding_idx is not None and not -rows <= padding_idx < rows:
        raise IndexError(f"padding_idx must lie within the {rows} rows, but is {padding_idx}")
    return padding_idx + rows if padding_idx is not None and padding_idx < 0 else padding_idx


def embedding(
    input: AnyColumn,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> AnyColumn:
    """`torch.nn.functional.embedding`. As in `take`, a negative id gives a missing item."""
    padding = _padding_row(weight, padding_idx, max_norm, scale_grad_by_freq)
    check_table(weight, sparse)
    input = narrowed(input)
    leaf = leaf_of(input)
    values = _id_values(leaf)
    present = both(values >= 0, valid_of(leaf))
    if isinstance(input, RaggedKind):
        present = both(present, visible_items(innermost(input)))
    is_padding = None if padding is None else values.long() == padding
    trained = present if is_padding is None else present & ~is_padding
    offsets = torch.arange(values.numel() + 1, device=values.device)
    rows = ops.pool.default(
        weight, values.flatten(), offsets, "sum", None, trained.flatten(), sparse=sparse
    ).view(*values.shape, *weight.shape[1:])
    if is_padding is not None:
        rows = torch.where(align_left(is_padding, rows.dim()), weight.detach()[padding], rows)
    return with_leaf(input, MaskedKind._new(rows, present))


def embedding_bag(
    input: AnyColumn,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: AnyColumn | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> AnyColumn:
    """`torch.nn.functional.embedding_bag`."""
    padding = _padding_row(weight, padding_idx, max_norm, scale_grad_by_freq)
    if offsets is not None:
        raise ValueError("offsets must be None where ids are a container: lists have their own")
    check_table(weight, sparse)
    bags = _bags(weight, input, per_sample_weights)
    valid = bags.valid if padding is None else both(bags.valid, bags.ids.long() != padding)
    return bags.placed(
        ops.pool.default(weight, bags.ids, bags.offsets, mode, bags.weights, valid, sparse=sparse)
    )
