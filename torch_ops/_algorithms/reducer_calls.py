"""A reducer's public arguments, in either spelling, and the algorithm that they call for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeGuard, cast

from .._columns.kind import AnyColumn
from .._columns.ragged import RaggedKind
from .._columns.rows import dimensions, family_of, narrowed
from .._columns.sizes import Bounded
from .dims import Dims, refuse_both, resolve_dims
from .levels import depth_of, leaf_of, resolve_axis
from .operands import cast_if_asked
from .reduce import Reducer, reduce, reduce_last
from .reduce_dims import reduce_dims
from .weighted import weighted

_OF_ALL = ("axis", "dim", "keepdims", "keepdim", "width", "check")
_OF_MOMENTS = ("skip_nan", "weights", "correction")
_KEYWORDS = {
    **dict.fromkeys(("count_nonzero", "any", "all"), ()),
    **dict.fromkeys(("logsumexp", "ptp", "argmin", "argmax", "count"), ("skip_nan",)),
    **dict.fromkeys(("sum", "prod"), ("skip_nan", "dtype")),
    **dict.fromkeys(("min", "max"), ("skip_nan", "initial")),
    **dict.fromkeys(("var", "std"), _OF_MOMENTS),
    "mean": ("skip_nan", "weights", "dtype"),
}
_PLAIN = {name: Reducer(name, {}) for name in _KEYWORDS}


def _reducer(name: str, given: Mapping[str, Any]) -> Reducer:
    options = {}
    for keyword, value in given.items():
        if keyword in _OF_ALL:
            continue
        if keyword not in _KEYWORDS[name]:
            raise TypeError(f"{name}() got an unexpected keyword argument {keyword!r}")
        if keyword not in ("weights", "dtype") and value is not None and value is not False:
            options[keyword] = value
    return Reducer(name, options)


def _names_last_axis(x: AnyColumn, dim: Dims, given: Mapping[str, Any]) -> TypeGuard[RaggedKind]:
    if not isinstance(x, RaggedKind):
        return False
    if dim is None:
        return given.get("axis") == -1
    return type(dim) is int and (dim == x.depth or (dim == -1 and dimensions(x) == x.depth + 1))


def call_reducer(
    x: AnyColumn,
    name: str,
    dim: Dims,
    given: Mapping[str, Any],
    keepdim: bool = False,
    unbiased: bool | None = None,
) -> Bounded[AnyColumn]:
    """With neither `dim` nor an axis it reduces every dimension, as torch does."""
    given = {**given, "keepdim": keepdim} if keepdim else given
    given = given if unbiased is None else {"correction": int(unbiased), **given}
    if len(given) + (dim is not None) == 1 and _names_last_axis(x, dim, given):
        return reduce_last(narrowed(x), _PLAIN[name], False)  # the commonest call
    reducer, keepdims = _reducer(name, given), given.get("keepdims") or given.get("keepdim", False)
    x = cast_if_asked(x, given.get("dtype"))
    width, check, axis, dims = given.get("width"), given.get("check", True), given.get("axis"), None
    if axis is not None:
        refuse_both(name, dim, axis)
    elif dim is not None:
        dims = resolve_dims(x, dim)
    elif "axis" not in given:
        leaf = leaf_of(x)
        has_dense = family_of(leaf) == "numbers" and dimensions(leaf) > 1
        dims = list(range(dimensions(x))) if has_dense else None

    def along(column: AnyColumn, reducer: Reducer, keeps: bool) -> Bounded[AnyColumn]:
        if dims is None:
            return reduce(column, reducer, axis, keeps, width, check)
        return reduce_dims(column, reducer, dims, keeps, width, check)

    weights = given.get("weights")
    if weights is None:
        return along(x, reducer, keepdims)
    if width is not None:
        raise ValueError(f"{name} takes weights or a width, but got both")
    depth = depth_of(x)
    last = dims[-1] if dims is not None else depth if axis is None else resolve_axis(x, axis)
    if name != "mean" and last < depth:
        raise ValueError(
            f"{name} takes weights along the last axis or all of them, but axis is {last}"
        )

    def total(column: AnyColumn, keeps: bool) -> AnyColumn:
        return cast("AnyColumn", along(column, _PLAIN["sum"], keeps))  # there is no width

    return weighted(x, weights, reducer, total, keepdims, last > depth)


def call_with_axis(
    x: AnyColumn, name: str, axis: int | None, given: Mapping[str, Any]
) -> Bounded[AnyColumn]:
    """For the reducers that torch lacks, whose first argument is an axis."""
    return call_reducer(x, name, given.get("dim"), {**given, "axis": axis})
