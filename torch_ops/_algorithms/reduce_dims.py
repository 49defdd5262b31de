"""The reducers along torch's dimensions, of which several may be named, and some be dense."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.masked import masked_if
from .._columns.ragged import RaggedKind, visible_items
from .._columns.rows import narrowed, valid_of, values_of, with_values
from .._columns.sizes import Bounded
from .._columns.tensors import arange, both, per_cell
from .elementwise import on_items, takes_gradient
from .levels import (
    depth_of,
    innermost,
    kept_level,
    leaf_of,
    lists_at,
    merged_levels,
    replace_at,
    with_leaf,
)
from .reduce import Reducer, kept_lists, reduce, reduce_all, reduce_last, reduce_lists

# For floats these give what our operators do, and Inductor fuses them with what is around them.
_IN_TORCH = {
    **{name: name for name in ("sum", "mean", "var", "std", "logsumexp")},
    **{"min": "amin", "max": "amax"},
}


def reduce_dims(
    x: AnyColumn, reducer: Reducer, dims: list[int], keepdims: bool, width: int | None, check: bool
) -> Bounded[AnyColumn]:
    """`dims` count from 0, and rise."""
    depth, valid = depth_of(x), valid_of(leaf_of(x))
    levels = [dim for dim in dims if dim <= depth]
    dense = [dim - depth for dim in dims if dim > depth]
    has_cells = depth == 0 and valid is not None and valid.dim() > 1
    if len(dims) == len(levels) == 1 and not has_cells:
        return reduce(x, reducer, dims[0], keepdims, width, check)
    if width is not None:
        raise ValueError(f"width is for one outer or middle axis, but the dimensions are {dims}")
    x = narrowed(x)
    if not isinstance(x, RaggedKind):
        return _reduce_cells(x, reducer, dims, keepdims)
    if len(levels) == 0:
        return _reduce_cells(x, reducer, dense, keepdims)
    if levels[0] + len(levels) != depth + 1:
        raise ValueError(
            f"{reducer.name} takes several dimensions only if the list levels among them follow "
            f"each other down to the last, but got {dims}: reduce one at a time"
        )
    return _reduce_merged(x, reducer, levels[0], dense, keepdims)


def _at_the_end(part: Tensor, dims: list[int]) -> Tensor:
    return part.permute([*[dim for dim in range(part.dim()) if dim not in dims], *dims])


def _with_ones(x: AnyColumn, dims: list[int]) -> AnyColumn:
    """With a dense dimension of size 1 at each of `dims` of the leaf."""
    leaf = leaf_of(x)
    values, valid = values_of(leaf, "keepdim"), valid_of(leaf)
    for dim in dims:
        values = values.unsqueeze(dim)
        valid = valid if valid is None or valid.dim() <= dim else valid.unsqueeze(dim)
    return with_leaf(x, with_values(leaf, values, valid))


def _reduce_cells(x: AnyColumn, reducer: Reducer, dims: list[int], keepdims: bool) -> AnyColumn:
    """Along `dims` of the leaf. Cells that are missing are skipped, and items stay missing."""
    leaf, name = leaf_of(x), reducer.name
    values, valid = values_of(leaf, name), valid_of(leaf)
    is_whole = valid is None or (dims[0] > 0 and valid.dim() <= dims[0])
    is_plain = all(option == "correction" for option in reducer.options)
    if is_whole and is_plain and name in _IN_TORCH and values.is_floating_point():
        function = getattr(torch, _IN_TORCH[name])
        return on_items(
            lambda items: function(items, dims, keepdim=keepdims, **reducer.options),
            [x],
            takes_gradient(x),
        )

    # The cells of each result become a list. Hidden ones are skipped, and so get no gradient.
    visible = both(valid, visible_items(innermost(x))) if isinstance(x, RaggedKind) else valid
    cells = _at_the_end(values, dims)
    shape = cells.shape[: cells.dim() - len(dims)]
    size = math.prod(cells.shape[len(shape) :])
    present = None if visible is None else _at_the_end(per_cell(visible, values), dims).flatten()
    offsets = arange(math.prod(shape) + 1, values) * size
    result = reduce_lists(RaggedKind._new(masked_if(cells.flatten(), present), offsets), reducer)

    found = valid_of(result)
    found = None if found is None else found.view(shape)
    if is_whole:
        found = both(valid, found) if "skip_nan" in reducer.options or size == 0 else valid
    result = with_leaf(x, masked_if(values_of(result, name).view(shape), found))
    return _with_ones(result, dims) if keepdims else result


def _unfolded(x: RaggedKind, name: str, dims: list[int]) -> AnyColumn:
    """With the dense `dims` of each item as further items of its list."""
    lists = innermost(x)
    values, valid = values_of(lists.content, name), valid_of(lists.content)
    size = math.prod([values.shape[dim] for dim in dims])

    def unfold(part: Tensor) -> Tensor:
        return part.movedim(dims, list(range(1, len(dims) + 1))).flatten(0, len(dims))

    if valid is not None:
        is_one_flag = all(dim in dims for dim in range(1, valid.dim()))
        valid = unfold(per_cell(valid, values))
        while is_one_flag and valid.dim() > 1:
            valid = valid.select(1, 0)
    content = with_values(lists.content, unfold(values), valid)
    return replace_at(
        x, x.depth, RaggedKind._new(content, lists.offsets.long() * size, lists.valid)
    )


def _reduce_merged(
    x: RaggedKind, reducer: Reducer, first: int, dense: list[int], keepdims: bool
) -> AnyColumn:
    """Along the axes from `first` on, and the `dense` dimensions of the items."""
    lists = lists_at(_unfolded(x, reducer.name, dense) if dense else x, max(first, 1))
    if first == 0:
        result = reduce_all(lists, reducer, keepdims)
    else:
        merged = merged_levels(lists)._with_valid(lists.valid)
        if keepdims:
            result = reduce_lists(merged, reducer)
            for _ in range(x.depth - first):
                result = kept_level(result)
            result = kept_lists(result, lists)
        else:
            result = reduce_last(merged, reducer, False)
        result = replace_at(x, first, result)
    return _with_ones(result, dense) if keepdims else result
