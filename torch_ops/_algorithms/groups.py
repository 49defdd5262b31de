"""Between lists and an index that says which list each item is in."""

from __future__ import annotations

from typing import Any

import torch

from .._columns.checks import require_device
from .._columns.kind import AnyColumn, check_depth
from .._columns.ragged import RaggedKind
from .._columns.rows import (
    is_untyped,
    narrowed,
    nesting,
    require_column,
    row_count,
    take_rows,
    valid_of,
    values_of,
)
from .._columns.sizes import bounded, require_same_size
from .._library import ops
from .inner_axes import as_integer
from .levels import depth_of


def from_index(content: AnyColumn, index: Any, rows: int, check: bool) -> Any:
    require_column("content", content)
    require_column("from_index's index", index)
    check_depth(nesting(content) + 1)
    if depth_of(index) > 0:
        raise TypeError("from_index's index must have a number per row, but has lists: flatten it")
    codes, rows = values_of(index, "from_index's index"), as_integer(rows, "from_index's rows")
    codes = codes.long() if is_untyped(index) or codes.dtype == torch.uint8 else codes
    if codes.dim() != 1 or codes.dtype not in (torch.int8, torch.int16, torch.int32, torch.int64):
        raise TypeError(
            f"from_index's index must be 1-D signed integers, but is {codes.dim()}-D {codes.dtype}"
        )
    require_device("from_index's index", codes, content.device)
    message = "from_index's index must have one entry per row of the content"
    require_same_size(codes.shape[0], row_count(content), message)
    if not torch.compiler.is_compiling() and rows < 0:
        raise ValueError(f"from_index's rows must not be negative, but is {rows}")
    present = valid_of(index)
    codes = codes if present is None else torch.where(present, codes, -1)
    if check:
        # A table with no columns serves the check; masking by its result keeps it in a graph.
        try:
            codes = torch.where(ops.take.default(codes.new_empty((rows, 0)), codes)[1], codes, -1)
        except IndexError as error:
            raise IndexError(f"from_index's index must be less than rows: {error}") from None
    order, offsets = ops.group_index.default(codes, rows)
    return RaggedKind._new(take_rows(narrowed(content), order, distinct=True), offsets)


def parents(x: RaggedKind, capacity: int | None, check: bool) -> Any:
    if capacity is None:
        return ops.parents.default(x.offsets, check=False)
    index, needed = ops.parents.capacity(x.offsets, capacity, check=False)
    return bounded(index, needed, capacity, check)
