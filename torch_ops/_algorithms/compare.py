"""`==` and `!=`, of numbers or of strings."""

from __future__ import annotations

import operator
from collections.abc import Callable

from torch import Tensor

from .._columns.kind import AnyColumn
from .._columns.masked import masked_if
from .._columns.sizes import require_same_size
from .._columns.strings import StringsKind, one_string
from .._columns.tensors import both
from .._columns.untyped import is_untyped
from .._library import ops
from .elementwise import pointwise
from .keys import narrowed_lists, string_parts, strings_of
from .levels import leaf_of, with_leaf
from .line_up import line_up
from .operands import Operand, as_operand

_NAME = "what strings are compared with"


def _compare_rows(ours: StringsKind, theirs: StringsKind, is_equal: bool) -> AnyColumn:
    """`theirs` may have one row for all."""
    view = ours.ends is not None or theirs.ends is not None
    equal = ops.equal_strings.view if view else ops.equal_strings.default
    flags = equal(*string_parts(ours, view), *string_parts(theirs, view), check=False)
    return masked_if(flags if is_equal else ~flags, both(ours.valid, theirs.valid))


def compare(
    function: Callable[[Tensor, Tensor], Tensor], x: AnyColumn, other: Operand
) -> AnyColumn:
    leaf, is_equal = leaf_of(x), function is operator.eq
    is_text = isinstance(leaf, StringsKind) or (
        isinstance(leaf_of(other), (str, bytes, StringsKind)) and is_untyped(leaf)
    )
    if not is_text:
        return pointwise(function, (x, as_operand(other)))
    if isinstance(other, (str, bytes)):
        x = narrowed_lists(x)
        constant = one_string(other, x.device)
        return with_leaf(x, _compare_rows(strings_of(x, _NAME), constant, is_equal))
    lined = line_up([with_leaf(y, strings_of(y, _NAME)) for y in (x, other)])
    ours, theirs = [strings_of(y, _NAME) for y in lined.contents]
    require_same_size(theirs.rows, ours.rows, "operands must have as many rows")
    return lined.wrap(_compare_rows(ours, theirs, is_equal))
