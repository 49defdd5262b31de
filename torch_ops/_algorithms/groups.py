"""Between lists and an index that says which list each item is in."""

from __future__ import annotations

import torch
from torch import Tensor

from .._columns.checks import require_device
from .._columns.kind import AnyColumn, check_depth
from .._columns.ragged import RaggedKind
from .._columns.rows import (
    narrowed,
    nesting,
    require_column,
    row_count,
    take_rows,
    valid_of,
    values_of,
)
from .._columns.sizes import Bounded, bounded, require_same_size
from .._columns.untyped import is_untyped
from .._library import ops
from .inner_axes import as_integer
from .levels import depth_of


def from_index(content: AnyColumn, index: AnyColumn, rows: int, check: bool) -> RaggedKind:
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
    if check or valid_of(index) is not None:
        try:
            codes = ops.checked_index.default(codes, rows, valid_of(index), check=check)
        except IndexError as error:
            raise IndexError(f"from_index's index must be less than rows: {error}") from None
    order, offsets = ops.group_index.default(codes, rows)
    return RaggedKind._new(take_rows(narrowed(content), order, distinct=True), offsets)


def parents(x: RaggedKind, capacity: int | None, check: bool) -> Bounded[Tensor]:
    if capacity is None:
        return ops.parents.default(x.offsets, check=False)
    index, needed = ops.parents.capacity(x.offsets, capacity, check=False)
    return bounded(index, needed, capacity, check)
