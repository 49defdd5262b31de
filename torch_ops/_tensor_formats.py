"""To and from NumPy arrays and jagged nested tensors."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import torch
from torch import Tensor

from . import _arrow, _factories, _python_lists, _rows
from . import _containers as c
from ._library import ops


def from_numpy(array: np.ndarray, *, device: torch.device | str | None = None) -> Any:
    """A column from an array of numbers, strings or objects. A masked array keeps its mask.

    Among objects and variable-width strings, None, NaN and pandas' NA are missing.
    """
    if not isinstance(array, np.ndarray) or array.ndim == 0:
        raise TypeError(f"expected a NumPy array with at least 1 dimension, but got {array!r}")
    column: Any
    if array.dtype.kind in "USTO":
        cells = array.astype(object)
        listed = np.where(np.ma.getmaskarray(array) | _is_nan(cells), None, cells).tolist()  # type: ignore[call-overload]
        is_text = array.dtype.kind != "O"
        column = _python_lists.column_from_list(listed, str if is_text else float, array.ndim - 1)
    elif array.dtype.kind in "biufc":
        valid = torch.from_numpy(~np.ma.getmaskarray(array)) if np.ma.isMaskedArray(array) else None
        column = _rows.with_valid(_arrow.shared_tensor(np.asarray(array)), valid)
    else:
        raise TypeError(f"the NumPy type {array.dtype} is not supported")
    return column if device is None else column.to(device)


def _is_nan(cells: np.ndarray) -> np.ndarray:
    pandas_missing = getattr(sys.modules.get("pandas"), "NA", None)

    def is_nan(cell: object) -> bool:
        return cell is pandas_missing or (isinstance(cell, float) and cell != cell)

    return np.frompyfunc(is_nan, 1, 1)(cells).astype(bool)


def from_nested(nested: Any) -> c.Ragged:
    """Lists from a jagged nested tensor, with gradients. Values are shared unless it has holes."""
    if not isinstance(nested, Tensor) or nested.layout != torch.jagged:
        raise TypeError("expected a nested tensor with layout=torch.jagged")
    jagged: Any = nested
    if not isinstance(jagged.shape[1], torch.SymInt):
        raise ValueError(f"dimension 1 must be the ragged one, but the shape is {jagged.shape}")
    values, offsets, lengths = jagged.values(), jagged.offsets(), jagged.lengths()
    if lengths is not None:
        index, packed = ops.expand_ranges.default(offsets[:-1], offsets[:-1] + lengths)
        values, offsets = ops.take.default(values, index)[0], packed
    return _factories.ragged_from_offsets(values, offsets)


def to_nested(x: c.Ragged) -> Tensor:
    """A jagged nested tensor, with gradients. That has one list level and nothing missing."""
    if not isinstance(x.content, Tensor) or x.valid is not None:
        raise TypeError(
            "a nested tensor holds one level of lists of numbers, with nothing missing; see "
            "flatten, drop_none and fill_none"
        )
    offsets = (x.offsets - x.offsets[0]).long()
    return torch.nested.nested_tensor_from_jagged(_rows.visible_content(x), offsets)
