"""To and from NumPy arrays."""

from __future__ import annotations

from typing import Any

import numpy as np
from torch import Tensor

from .._columns.rows import entry_at, with_valid
from .._columns.untyped import EmptyKind
from .buffers import host_array, shared_tensor
from .optional import is_blank
from .python_lists import column_from_list
from .times import from_numpy_times


def from_numpy(array: np.ndarray) -> Any:
    """It may share the array's memory."""
    if not isinstance(array, np.ndarray) or array.ndim == 0:
        raise TypeError(f"expected a NumPy array with at least 1 dimension, but got {array!r}")
    valid = ~np.ma.getmaskarray(array) if np.ma.isMaskedArray(array) else None
    if array.dtype.kind in "biufc":
        mask = None if valid is None else shared_tensor(valid)
        return with_valid(shared_tensor(np.asarray(array)), mask)
    if array.dtype.kind in "mM":
        return from_numpy_times(np.asarray(array), valid)
    if array.dtype.kind not in "USTO":
        raise TypeError(f"the NumPy type {array.dtype} is not supported")
    cells = np.array(array, object)
    cells[np.ma.getmaskarray(array) | np.frompyfunc(is_blank, 1, 1)(cells).astype(bool)] = None
    return column_from_list(
        cells.tolist(), float if array.dtype.kind == "O" else str, array.ndim - 1
    )


def rows_as_array(x: Any, dtype: Any) -> np.ndarray:
    """What NumPy makes of a sequence, for a container that it does not take for one."""
    entries = (entry_at(x, row) for row in range(x.rows))
    rows: list[Any] = [row.values if isinstance(row, EmptyKind) else row for row in entries]
    if all(isinstance(row, Tensor) and row.shape == rows[0].shape for row in rows):
        return np.array([host_array(row) for row in rows], dtype)
    return np.fromiter(rows, object, len(rows))
