"""Lists for the libraries that have one level of them, and nothing missing."""

from __future__ import annotations

import torch

from .._columns.ragged import RaggedKind, visible_content
from .._columns.rows import family_of, valid_of, validate, with_valid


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
    if torch.compiler.is_compiling():  # where no mask can be looked at
        raise TypeError(rule)
    if any(mask is not None and not mask.all() for mask in (x.valid, valid_of(visible_content(x)))):
        raise TypeError(rule)
    return RaggedKind._new(with_valid(x.content, None), x.offsets)
