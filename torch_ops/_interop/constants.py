"""The Python lists that `isin` takes, as columns. A flat one of numbers or strings traces."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._algorithms.levels import leaf_of
from .._algorithms.operands import astype
from .._columns.kind import Kind
from .._columns.masked import NumbersKind
from .._columns.rows import family_of, join_rows
from .._columns.strings import one_string
from .._columns.untyped import is_untyped, untyped
from .python_lists import column_from_list, placed


def _float_dtype(x: Any) -> torch.dtype | None:
    leaf = leaf_of(x)
    if not isinstance(leaf, (Tensor, NumbersKind)) or is_untyped(leaf):
        return None
    return leaf.dtype if leaf.dtype.is_floating_point else None


def _without_fractions(items: Sequence[Any]) -> list[Any]:
    """For a column of integers, since a float among them would round the large ones."""
    items = [_without_fractions(x) if isinstance(x, (list, tuple)) else x for x in items]
    return [
        int(x) if isinstance(x, float) else x
        for x in items
        if not isinstance(x, float) or (x % 1 == 0 and -(2**63) <= x < 2**63)
    ]


def as_values(values: Any, x: Kind) -> Any:
    """Python floats are rounded to the dtype of `x`, as they are in `x == 0.1`."""
    if not isinstance(values, (list, tuple, np.ndarray)):
        return values
    items = values.tolist() if isinstance(values, np.ndarray) else list(values)
    dtype = _float_dtype(x)
    if dtype is None and family_of(leaf_of(x)) == "numbers":
        items = _without_fractions(items) or items
    is_traced = torch.compiler.is_compiling() and not any(
        isinstance(item, (list, tuple)) for item in items
    )
    items = [item for item in items if item is not None] if is_traced else items
    if is_traced and len(items) == 0:
        return untyped(None, x.device)
    if is_traced and all(isinstance(item, (str, bytes)) for item in items):
        return join_rows([one_string(item, x.device) for item in items], packed=True)
    if is_traced and all(isinstance(item, (int, float)) for item in items):
        has_floats = any(isinstance(item, float) for item in items)
        column = torch.tensor(items, dtype=torch.float64 if has_floats else None, device=x.device)
    else:
        column = placed(column_from_list(items, float), x.device)
    return column if dtype is None or _float_dtype(column) is None else astype(column, dtype)
