"""torch's functions on lists that a view has merged into rows.

A result that still has a row for each item keeps the lists. Otherwise a later `view(rows, -1)`
would cut it into equal parts, and so move items from one list into the next.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .._columns.kind import AnyColumn, Kind
from .._columns.merged import MergedLists
from .._columns.ragged import RaggedKind, visible_content
from .._columns.rows import dimensions, map_tensors, values_of
from .._columns.tensors import span
from . import losses, torch_protocol
from .dense_dims import COMPUTING, MOVING, DimArgument
from .levels import as_lists, column_at, leaf_of, merged_levels, replace_at

_BY_ITEM = torch_protocol.BY_ITEM | {"truediv", "and_", "or_", "invert"}  # as `operator` has them
_WITHOUT_DIM = (_BY_ITEM - torch_protocol.WITH_WEIGHTS).union(
    losses.BY_NAME,
    """
    bfloat16 bool double float half int long to type_as astype cpu cuda contiguous fill_none
    where bucketize embedding one_hot batch_norm prelu zeros_like ones_like full_like rand_like
    randn_like
""".split(),  # noqa: SIM905
)
_WITH_DIM = {
    **MOVING,
    **COMPUTING,
    **dict.fromkeys(
        """
        sum prod mean var std logsumexp min max amin amax argmin argmax any all count_nonzero
        nansum nanmean softmax log_softmax cumsum cumprod cummax cummin
    """.split(),  # noqa: SIM905
        (DimArgument("dim", 0),),
    ),
    **dict.fromkeys(("cat", "concat", "concatenate", "stack"), (DimArgument("dim", 0, 0),)),
    **dict.fromkeys(("sort", "argsort", "glu"), (DimArgument("dim", 0, -1),)),
    "flatten": (DimArgument("start_dim", 0, 0),),
    "flip": (DimArgument("dims", 0),),
    "normalize": (DimArgument("dim", 1, 1),),
    "topk": (DimArgument("dim", 1, -1),),
}


def rank_of(x: MergedLists) -> int:
    return dimensions(leaf_of(x.lists))


def flat(x: Any) -> Any:
    """Any merged lists in an argument as the column of their items. That reads a size back."""
    if isinstance(x, (list, tuple)):
        return type(x)([flat(part) for part in x])
    return visible_content(merged_levels(x.lists)) if isinstance(x, MergedLists) else x


def works_on_lists(name: str, lead: MergedLists, operands: Sequence[Any]) -> bool:
    """Whether the lists can stand in for their items, which spares the read-back."""
    lists, rank = lead.lists, rank_of(lead)
    for place, x in enumerate(operands):
        if isinstance(x, MergedLists):
            # Only lists of one layout are known to pair their items as their flat forms do.
            is_like = x.lists is lists or (lists.depth == 1 and x.lists.offsets is lists.offsets)
            if not is_like or rank_of(x) != rank:
                return False
        elif isinstance(x, (Tensor, Kind)):
            is_weight = name in torch_protocol.WITH_WEIGHTS and place > 0
            if not (isinstance(x, Tensor) and (is_weight or x.dim() < rank)):
                return False
    return name in _BY_ITEM


def _holds_flags(x: MergedLists) -> bool:
    return values_of(leaf_of(x.lists), "an index").dtype == torch.bool


def keeps_rows(name: str, rank: int, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Whether a function treats each row by itself. `args` are those after its input."""
    if name == "getitem":
        key = args[0] if isinstance(args[0], tuple) else (args[0],)
        is_all = isinstance(key[0], slice) and key[0] == slice(None)
        indices = sum([part is not None for part in key[1:]])
        is_plain = not any([isinstance(part, (Tensor, Kind, list)) for part in key[2:]])  # noqa: C419
        return is_plain and (is_all or (key[0] is ... and indices < rank))
    if name == "__getitem__":  # of a table
        return isinstance(args[0], MergedLists) and not _holds_flags(args[0])
    if name not in _WITH_DIM:
        return name in _WITHOUT_DIM and (name != "where" or len(args) + len(kwargs) > 0)
    count = rank + (name in ("unsqueeze", "stack"))
    for keyword, place, default in _WITH_DIM[name]:
        dims = args[place] if place < len(args) else kwargs.get(keyword, default)
        for dim in dims if isinstance(dims, (list, tuple)) else [dims]:
            if not isinstance(dim, int) or dim % count == 0:
                return False
    return True


def in_lists_of(lead: MergedLists, items: AnyColumn) -> RaggedKind:
    """A column with a row for each row of `flat(lead)`, in the lists of `lead`."""
    lists = lead.lists
    inner = as_lists(column_at(lists, lists.depth - 1))
    start, stop = span(merged_levels(lists).offsets).unbind()
    offsets = inner.offsets.clamp(start, stop) - start
    result = replace_at(lists, lists.depth, RaggedKind._new(items, offsets, inner.valid))
    return as_lists(map_tensors(result, lambda part: part.to(items.device)))
