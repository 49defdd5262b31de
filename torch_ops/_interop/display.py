"""The short text that shows a column."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from .._algorithms.levels import leaf_of
from .._columns.masked import MaskedKind, NumbersKind
from .._columns.rows import entry_at, row_count

_SHOWN_ROWS = 6
_SHOWN_BYTES = 40


def _preview(x: Any) -> str:
    if x is None or isinstance(x, (str, bytes)):
        return repr(x) if x is None or len(x) <= _SHOWN_BYTES else f"{x[:_SHOWN_BYTES]!r}..."
    if isinstance(x, dict):
        return f"{{{', '.join(f'{name!r}: {_preview(entry)}' for name, entry in x.items())}}}"
    if isinstance(x, MaskedKind) and x.valid.dim() == 0:
        return _preview(x.values if x.valid else None)
    if isinstance(x, Tensor) and x.dim() == 0:
        item = x.tolist()
        return f"{item:.6g}" if isinstance(item, float) else repr(item)
    shown = [_preview(entry_at(x, row)) for row in range(min(row_count(x), _SHOWN_ROWS))]
    return f"[{', '.join(shown + ['...'] * (row_count(x) > _SHOWN_ROWS))}]"


def _has_data(part: object) -> bool:
    return part is None or (type(part) in (Tensor, torch.nn.Parameter) and not part.is_meta)  # type: ignore[attr-defined]


def describe(x: Any) -> str:
    name, leaf = type(x).__name__, leaf_of(x)
    if not all(map(_has_data, pytree.tree_leaves(x))):
        return f"{name}({', '.join(f'{key}={part!r}' for key, part in vars(x).items())})"
    parts = [_preview(x)]
    if isinstance(leaf, (Tensor, NumbersKind)):
        parts.append(f"dtype={leaf.dtype}")
    if x.device.type != "cpu":
        parts.append(f"device='{x.device}'")
    return f"{name}({', '.join(parts)})"
