"""Lists for the libraries that have one level of them, and nothing missing."""

from __future__ import annotations

import torch

from .._columns.ragged import RaggedKind, visible_items
from .._columns.rows import family_of, item_mask, valid_of, validate, with_valid
from .._columns.sizes import size_from

_NOTHING_MISSING = "these lists must have nothing missing; see drop_none and fill_none"


def without_masks(x: object, name: str) -> RaggedKind:
    """`x` must be lists of numbers. A mask that hides nothing, as a schema gives, is dropped."""
    rule = (
        f"{name} must be one level of lists of numbers, with nothing missing; see flatten, "
        "drop_none and fill_none"
    )
    if not isinstance(x, RaggedKind) or family_of(x.content) != "numbers":
        raise TypeError(rule)
    validate(x)
    if x.valid is None and valid_of(x.content) is None:
        return x
    hidden = x.offsets.new_zeros((), dtype=torch.int64)
    if x.valid is not None:
        hidden = hidden + (~x.valid).sum()
    if (valid := item_mask(x.content)) is not None:
        hidden = hidden + visible_items(x, ~valid).sum()
    if torch.compiler.is_compiling():
        torch._check(size_from(hidden) < 1, lambda: _NOTHING_MISSING)
    elif hidden > 0:
        raise TypeError(rule)
    return RaggedKind._new(with_valid(x.content, None), x.offsets)
