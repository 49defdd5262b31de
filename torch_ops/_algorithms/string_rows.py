"""Several operands of strings as rows of one column, so that numbers can stand in for them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from .._columns.kind import AnyColumn
from .._columns.masked import masked_if
from .._columns.rows import is_column, join_rows
from .._columns.strings import StringsKind, one_string
from .._columns.tensors import arange
from .keys import narrowed_lists, strings_of
from .levels import leaf_of, with_leaf
from .operands import Operand


def is_text(operand: Any) -> bool:
    return isinstance(leaf_of(operand), (StringsKind, str, bytes))


def as_rows(
    operands: Sequence[Operand], name: str, device: torch.device
) -> tuple[AnyColumn, list[Operand]]:
    """All their strings, and each operand with the numbers of its rows in place of its strings."""
    numbered: list[Operand] = []
    columns, count = [], 0
    for operand in operands:
        if isinstance(operand, (str, bytes)):
            strings = one_string(operand, device)
            numbered.append(count)
        elif is_column(operand):
            operand = narrowed_lists(operand)
            strings = strings_of(operand, name)
            rows = arange(strings.rows, strings.data) + count
            numbered.append(with_leaf(operand, masked_if(rows, strings.valid)))
        else:
            raise TypeError(f"{name} must be strings, but got {type(operand).__name__}")
        columns.append(strings)
        count = count + strings.rows
    return join_rows(columns), numbered
