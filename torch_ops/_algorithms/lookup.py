"""Keys, which are strings or integers, to codes; and comparisons of strings."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.rows import is_untyped, narrowed, row_count, valid_of, with_valid
from .._columns.sizes import require_same_size
from .._columns.strings import StringsKind, empty_strings, one_string
from .._columns.tensors import align_left, both
from .._library import ops
from .elementwise import as_operand, pointwise
from .levels import leaf_of, with_leaf
from .line_up import leader, line_up, prepared, trim_operands


def _holds_nothing(leaf: object) -> bool:
    """Numbers with no item present, which is how pandas and others store blank strings."""
    if not isinstance(leaf, (Tensor, MaskedKind)) or len(leaf.shape) != 1:
        return False
    if is_untyped(leaf) or torch.compiler.is_compiling():
        return is_untyped(leaf)
    return len(leaf) == 0 if isinstance(leaf, Tensor) else not leaf.valid.any()


def _described(leaf: object) -> str:
    if isinstance(leaf, (Tensor, MaskedKind)):
        return f"{type(leaf).__name__} of {leaf.dtype}"
    fields = f" of the fields {leaf.fields}" if hasattr(leaf, "fields") else ""
    return type(leaf).__name__ + fields


def strings_of(column: object, name: str) -> StringsKind:
    """The strings of a column, under any list levels."""
    leaf = leaf_of(column)
    if isinstance(leaf, StringsKind):
        return leaf
    if not _holds_nothing(leaf):
        raise TypeError(
            f"{name} must be Strings or a Ragged of them, but got {_described(leaf)}; "
            "see Strings.from_list and from_arrow"
        )
    return empty_strings(row_count(leaf), valid_of(leaf), leaf.device)


def is_integers(leaf: object) -> bool:
    """Of any width and sign, or bool."""
    return (
        isinstance(leaf, (Tensor, MaskedKind))
        and not (leaf.dtype.is_floating_point or leaf.dtype.is_complex)
        and not is_untyped(leaf)
    )


def keys_of(column: object, name: str, like: object = None) -> Any:
    """The strings or integers of a column, under any list levels.

    They must be of the same sort as the keys `like`. A column of nothing takes that sort, and
    without one counts as strings.
    """
    if isinstance(like, StringsKind):
        return strings_of(column, name)
    leaf = leaf_of(column)
    if is_integers(leaf) or (like is None and isinstance(leaf, StringsKind)):
        return leaf
    if not _holds_nothing(leaf):
        wanted = "Strings or integers," if like is None else "integers"
        raise TypeError(f"{name} must be {wanted} or a Ragged of them, but got {_described(leaf)}")
    if like is None:
        return strings_of(leaf, name)
    zeros = torch.zeros(row_count(leaf), dtype=torch.int64, device=leaf.device)
    return with_valid(zeros, valid_of(leaf))


def narrowed_lists(column: Any) -> Any:
    """A lookup touches only the visible strings of a plain column, so that needs no read-back."""
    return column if isinstance(column, StringsKind) else narrowed(column)


def parts(strings: StringsKind, as_view: bool) -> tuple[Tensor, ...]:
    """A column as the arguments of an operator, or of its `.view` overload."""
    return (
        (strings.data, strings.starts, strings.stops) if as_view else (strings.data, strings.bounds)
    )


def integer_parts(integers: Any) -> tuple[Tensor, Tensor | None]:
    """The values and a mask of their shape, as the operators take them."""
    if isinstance(integers, Tensor):
        return integers, None
    values, valid = integers.values, integers.valid
    if valid.dim() < values.dim():
        valid = align_left(valid, values.dim()).expand(values.shape)
    return values, valid


def find(queries: Any, keys: Any, index: Tensor | None, unknown: int, null: int) -> Tensor:
    """The row of `keys` for each of `queries`, of the same sort. Without an index it builds one."""
    if not isinstance(keys, StringsKind):
        (ours, valid), (theirs, keys_valid) = integer_parts(queries), integer_parts(keys)
        if index is None:
            return ops.index_in_integers.default(
                ours, theirs, valid, keys_valid, unknown=unknown, null=null
            )
        return ops.lookup_integers.default(
            ours, theirs, index, valid, keys_valid, unknown=unknown, null=null
        )
    view = queries.ends is not None or keys.ends is not None
    if index is None:
        packet, rest = ops.index_in, (queries.valid, keys.valid)
    else:
        packet, rest = ops.lookup, (index, queries.valid)
    return (packet.view if view else packet.default)(
        *parts(queries, view), *parts(keys, view), *rest, unknown=unknown, null=null, check=False
    )


def find_many(
    requests: Sequence[tuple[Any, Any, Tensor | None]], unknown: int, null: int
) -> list[Tensor]:
    """`find` of each (queries, keys, index). The columns of strings share one call."""
    shared = [request for request in requests if isinstance(request[1], StringsKind)]
    is_indexed = all(index is not None for _, _, index in shared)
    view = any(a.ends is not None or b.ends is not None for a, b, _ in shared)
    rows = [
        parts(a, view) + parts(b, view) + ((index, a.valid) if is_indexed else (a.valid, b.valid))
        for a, b, index in shared
    ]
    arguments = [list(argument) for argument in zip(*rows, strict=True)]
    packet = ops.lookup_many if is_indexed else ops.index_in_many
    many = packet.view if view else packet.default
    found = iter(many(*arguments, unknown=unknown, null=null, check=False) if shared else [])
    return [
        next(found) if isinstance(keys, StringsKind) else find(queries, keys, index, unknown, null)
        for queries, keys, index in requests
    ]


def matched(queries: Any, categories: Any, name: str = "queries") -> tuple[Any, Any]:
    """The keys of both, which must be of one sort."""
    if is_untyped(categories):
        ours = keys_of(queries, name)
        return ours, keys_of(categories, "categories", ours)
    if not isinstance(categories, StringsKind):
        if not is_integers(categories):
            raise TypeError(
                f"categories must be Strings or integers, but are {_described(categories)}"
            )
        if len(categories.shape) != 1:
            raise ValueError(f"categories must be 1-D, but are {len(categories.shape)}-D")
    return keys_of(queries, name, categories), categories


def index_in(queries: Any, categories: Any, unknown: int = -1, null: int = -1) -> Any:
    queries = narrowed_lists(queries)
    return with_leaf(queries, find(*matched(queries, categories), None, unknown, null))


def index_in_many(
    queries: Sequence[Any], categories: Any, unknown: int = -1, null: int = -1
) -> list[Any]:
    queries = [narrowed_lists(column) for column in queries]
    if not isinstance(categories, (list, tuple)) or len(categories) != len(queries):
        for column in queries:  # a plain list of keys is the likelier mistake
            keys_of(column, "each column of queries")
        raise ValueError(f"{len(queries)} columns of queries need a list of as many categories")
    requests = [(*matched(a, b), None) for a, b in zip(queries, categories, strict=True)]
    results = find_many(requests, unknown, null)
    return [with_leaf(column, codes) for column, codes in zip(queries, results, strict=True)]


def within_lists(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """`function` of the leaves of `prepared` operands, once their lists are lined up."""
    lead = leader(operands)
    if lead is None:
        return function(*operands)
    lead, contents = line_up(lead, operands)
    content = within_lists(function, trim_operands(contents, lead.offsets))
    return RaggedKind._new(content, lead.offsets, lead.valid)


def _equal_rows(ours: StringsKind, theirs: StringsKind) -> Tensor:
    """Whatever their masks say. `theirs` may have one row for all."""
    view = ours.ends is not None or theirs.ends is not None
    equal = ops.equal_strings.view if view else ops.equal_strings.default
    return equal(*parts(ours, view), *parts(theirs, view), check=False)


def _equal_leaves(ours: StringsKind, theirs: StringsKind) -> Any:
    require_same_size(theirs.rows, ours.rows, "operands must have as many rows")
    return with_valid(_equal_rows(ours, theirs), both(ours.valid, theirs.valid))


def _equal_strings(x: Any, other: Any) -> Any:
    name = "what strings are compared with"
    if not isinstance(other, (str, bytes)):
        return within_lists(
            _equal_leaves, [with_leaf(y, strings_of(y, name)) for y in prepared((x, other))]
        )
    x = narrowed_lists(x)
    ours = strings_of(x, name)
    return with_leaf(x, with_valid(_equal_rows(ours, one_string(other, ours.device)), ours.valid))


def compare(function: Callable[[Any, Any], Any], x: Any, other: Any) -> Any:
    """`==` or `!=`, of numbers or of strings."""
    leaf = leaf_of(x)
    is_text = isinstance(leaf, StringsKind) or (
        isinstance(leaf_of(other), (str, bytes, StringsKind)) and is_untyped(leaf)
    )
    if not is_text:
        return pointwise(function, (x, as_operand(other)))
    equal = _equal_strings(x, other)
    if function is operator.eq:
        return equal
    flags = leaf_of(equal)
    return with_leaf(equal, with_valid(~with_valid(flags, None), valid_of(flags)))
