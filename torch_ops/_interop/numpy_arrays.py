"""To and from NumPy arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._algorithms.dense import to_regular
from .._algorithms.levels import leaf_of
from .._columns.kind import AnyColumn
from .._columns.ragged import RaggedKind
from .._columns.rows import valid_of, values_of, with_valid
from .buffers import host_array, shared_tensor
from .optional import is_blank
from .python_lists import column_from_list
from .times import from_numpy_times
from .untraced import untraced


@untraced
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


@untraced
def to_numpy(x: AnyColumn, dtype: Any) -> np.ndarray:
    """A copy of the numbers, if they fill an array."""
    values_of(leaf_of(x), "a NumPy array")
    try:
        dense = to_regular(x, 1) if isinstance(x, RaggedKind) else x
    except RuntimeError as error:
        raise ValueError(f"for a NumPy array, call to_padded or flatten first: {error}") from None
    valid = valid_of(dense)
    if valid is not None and not valid.all():
        raise ValueError("a NumPy array cannot hold missing numbers: call fill_none or drop_none")
    return np.array(host_array(values_of(dense, "a NumPy array")), dtype)
