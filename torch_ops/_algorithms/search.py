"""Places in sorted lists: of queries, and of the items themselves."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.ragged import RaggedKind
from .._columns.rows import (
    has_rows,
    is_column,
    item_mask,
    map_tensors,
    narrowed,
    row_count,
    valid_of,
    values_of,
    with_valid,
)
from .._columns.sizes import require_same_size
from .._columns.tensors import both
from .._columns.untyped import is_untyped
from .._library import ops
from .levels import (
    as_lists,
    as_one_list,
    depth_of,
    in_lists_of_one,
    last_lists,
    leaf_of,
    with_leaf,
)
from .line_up import hide_where_missing, line_up
from .operands import Operand, as_operand
from .sort import single_numbers, sort_keys


def places_in(
    keys: Tensor, offsets: Tensor, valid: Tensor | None, sides: tuple[bool, ...]
) -> list[Tensor]:
    """How many keys of its own list precede each: the smaller, or for True those not greater."""
    ordered, present = ops.sort.default(keys.detach(), offsets, valid, check=False)
    lists = (ordered, offsets, None if valid is None else present)
    return [ops.searchsorted.default(keys, offsets, *lists, right=s, check=False) for s in sides]


def rank(x: AnyColumn) -> AnyColumn:
    x = narrowed(x)
    lists = last_lists(x)
    keys, valid = sort_keys(lists.content, "rank"), item_mask(lists.content)
    (smaller,) = places_in(keys, lists.offsets, valid, (False,))
    return with_leaf(x, with_valid(smaller, valid))


def _exact_dtype(ours: torch.dtype, theirs: torch.dtype) -> torch.dtype:
    """Unlike torch's promotion, it does not round times to float32."""
    if ours == theirs:
        return ours
    return torch.float64 if ours.is_floating_point or theirs.is_floating_point else torch.int64


def _search(lists: RaggedKind, queries: RaggedKind, right: bool, check: bool) -> AnyColumn:
    keys = single_numbers(lists.content, "searchsorted")
    wanted = values_of(queries.content, "searchsorted's queries")
    dtype = wanted.dtype if is_untyped(lists.content) else _exact_dtype(keys.dtype, wanted.dtype)
    if torch.uint64 in (keys.dtype, wanted.dtype) and dtype == torch.int64:
        raise TypeError("searchsorted cannot compare uint64 with other integers: cast one side")
    cells = math.prod(wanted.shape[1:])
    places = ops.searchsorted.default(
        wanted.to(dtype).flatten(),
        queries.offsets if wanted.dim() == 1 else queries.offsets.long() * cells,
        keys.to(dtype),
        lists.offsets,
        valid_of(lists.content),
        right=right,
        check_order=check,
        check=False,
    )
    return with_valid(places.view(wanted.shape), valid_of(queries.content))


def _as_query(number: Operand, x: AnyColumn) -> Tensor:
    """As in torch, a float is first rounded to the dtype of the floats that it meets."""
    dtype = values_of(leaf_of(x), "searchsorted").dtype
    if not dtype.is_floating_point:
        dtype = torch.float64 if isinstance(number, (float, torch.SymFloat)) else torch.int64
    return torch.full((), number, dtype=dtype, device=x.device)


def searchsorted(x: AnyColumn, queries: Operand, side: str, check: bool) -> AnyColumn:
    if side not in ("left", "right"):
        raise ValueError(f"searchsorted's side must be 'left' or 'right', but is {side!r}")
    right, depth, queries = side == "right", depth_of(x), narrowed(as_operand(queries))
    queries = queries if is_column(queries) else _as_query(queries, x)
    if depth == 0 and not has_rows(queries):
        one = searchsorted(x, map_tensors(queries, lambda part: part.unsqueeze(0)), side, check)
        return map_tensors(one, lambda part: part[0])
    if depth == 0:
        return with_leaf(
            queries, _search(as_one_list(x), as_one_list(leaf_of(queries)), right, check)
        )
    if depth_of(queries) > depth:
        raise ValueError(
            f"searchsorted's queries can have {depth} list levels here, but have "
            f"{depth_of(queries)}"
        )
    outer = line_up([x, queries], depth - 1, trim=True)
    lists, queries = as_lists(outer.contents[0]), outer.contents[1]
    if not has_rows(queries):
        queries = map_tensors(queries, lambda part: part.expand(lists.rows))
    message = "searchsorted's queries must have one entry per list"
    require_same_size(row_count(queries), lists.rows, message)
    if isinstance(queries, RaggedKind):
        queries = hide_where_missing(queries, [lists])
        return outer.wrap(queries._holding(_search(lists, queries, right, check)))
    places = _search(lists, in_lists_of_one(queries), right, check)
    return outer.wrap(with_valid(places, both(valid_of(places), lists.valid)))
