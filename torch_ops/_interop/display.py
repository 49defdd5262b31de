"""The short text that shows a column."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from .._algorithms.dense_dims import shape_of
from .._algorithms.levels import depth_of, leaf_of
from .._columns.masked import MaskedKind, NumbersKind
from .._columns.record import RecordKind
from .._columns.rows import dimensions, entry_at, family_of, row_count
from .untraced import untraced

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


def _type_of(x: Any) -> str:
    """As `from_list` takes it."""
    leaf = leaf_of(x)
    if isinstance(leaf, RecordKind):
        return f"{{{', '.join(f'{name!r}: {_type_of(y)}' for name, y in leaf.columns.items())}}}"
    return str(leaf.dtype) if isinstance(leaf, (Tensor, NumbersKind)) else "str"


@untraced
def describe(x: Any) -> str:
    """As in NumPy, the shape is left out where the rows show it."""
    name, leaf = type(x).__name__, leaf_of(x)
    if not all(map(_has_data, pytree.tree_leaves(x))):
        return f"{name}({', '.join(f'{key}={part!r}' for key, part in vars(x).items())})"
    parts = [_preview(x)]
    is_cut = "...]" in parts[0]
    if is_cut or (depth_of(x) > 0 and family_of(leaf) == "numbers" and dimensions(leaf) > 1):
        parts.append(f"shape={tuple(x.shape) if isinstance(x, NumbersKind) else shape_of(x)}")
    if family_of(leaf) != "strings" or (is_cut and leaf is not x):
        parts.append(f"dtype={_type_of(x)}")
    if x.device.type != "cpu":
        parts.append(f"device='{x.device}'")
    return f"{name}({', '.join(parts)})"
