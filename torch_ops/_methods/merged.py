"""The public class for what `x.view(-1, width)` makes of lists."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .._algorithms import dense_dims, losses
from .._algorithms.dense_dims import Shape, as_sizes
from .._algorithms.levels import leaf_of
from .._algorithms.merged_calls import flat, in_lists_of, may_keep_rows, works_on_lists
from .._columns.kind import AnyColumn
from .._columns.merged import MergedLists
from .._columns.ragged import RaggedKind
from .._columns.rows import has_rows, row_count
from .._columns.sizes import require_same_size, surely_equal
from .._interop.numpy_arrays import to_numpy


def merges_lists(sizes: Sequence[Any]) -> bool:
    """Whether a shape puts one open size in place of the rows and all list levels."""
    has_levels = any([size is None for size in sizes])  # noqa: C419
    return len(sizes) > 0 and not has_levels and surely_equal(sizes[0], -1)


def _merged(lead: MergedLists, items: int, result: Any) -> Any:
    if isinstance(result, tuple):
        parts = [_merged(lead, items, part) for part in result]
        return type(result)(*parts) if hasattr(result, "_fields") else type(result)(parts)
    has_items = has_rows(result) and surely_equal(row_count(result), items)
    return Merged(in_lists_of(lead, result)) if has_items else result


def _apply(
    name: str, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]
) -> Any:
    def call(operands: Sequence[Any]) -> Any:
        return function(
            *operands[: len(args)], **dict(zip(kwargs, operands[len(args) :], strict=True))
        )

    operands = [*args, *kwargs.values()]
    lead = next(x for x in _opened(operands) if isinstance(x, MergedLists))
    has_lists = any([isinstance(x, RaggedKind) for x in _opened(operands)])  # noqa: C419
    if has_lists and name not in ("to", "type_as", "view_as", "reshape_as"):
        raise TypeError(
            f"{name} got lists beside rows that view(-1, ...) has merged: merge both, or neither"
        )
    if works_on_lists(name, lead, operands):
        result = call([x.lists if isinstance(x, MergedLists) else x for x in operands])
        return Merged(result) if isinstance(result, RaggedKind) else result
    columns = flat(operands)
    pairs = zip(_opened(operands), _opened(columns), strict=True)
    items, *others = [row_count(column) for x, column in pairs if isinstance(x, MergedLists)]
    for count in others if name in losses.BY_NAME else ():  # which torch would compare in Python
        require_same_size(count, items, "a loss needs a target for each item")
    result = call(columns)
    return (
        _merged(lead, items, result) if may_keep_rows(name, lead, items, args, kwargs) else result
    )


def _opened(operands: Sequence[Any]) -> list[Any]:
    return [part for x in operands for part in (x if isinstance(x, (list, tuple)) else [x])]


def _operator(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        return _apply(function.__name__, function, operands[::-1] if reflected else operands, {})

    return method


@dataclass(frozen=True, eq=False, repr=False)
class Merged(MergedLists):
    """The items of all lists as rows, which `x.view(-1, width)` gives. `view` takes them back.

    It stays one through arithmetic, pointwise functions and layers, with no copy and no read-back.
    For anything else it serves as the flat column of its items, and a result that has a row for
    each item is a `Merged` again.

    >>> x = Ragged.from_counts(torch.ones(3, 8), torch.tensor([2, 1]))
    >>> rows = torch.relu(x.view(-1, 8) @ torch.ones(8, 4))
    >>> rows.view(*x.shape[:-1], 4).shape, rows.sum(0)
    ((2, None, 4), tensor([24., 24., 24., 24.]))
    """

    @property
    def shape(self) -> Shape:
        """None for the rows, and the sizes of an item."""
        return dense_dims.shape_of(self.lists)[self.lists.depth :]

    def size(self, dim: int | None = None) -> Shape | int | None:
        """The shape, or one of its sizes."""
        return self.shape if dim is None else self.shape[dim]

    def reshape(self, *shape: int | Sequence[int | None] | None) -> Merged | AnyColumn:
        """The lists again, for a shape that has their rows and levels."""
        sizes = as_sizes(shape)
        if merges_lists(sizes) or sizes[0] is None:
            return Merged(dense_dims.reshape_items("reshape", self.lists, sizes[1:]))  # type: ignore[arg-type]
        return dense_dims.reshape("reshape", self.lists, sizes)

    def view(self, *shape: int | Sequence[int | None] | None) -> Merged | AnyColumn:
        """`reshape`."""
        return self.reshape(*shape)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "lists":  # which a blank instance lacks
            raise AttributeError(name)
        if name in ("dtype", "device"):
            return getattr(self.lists, name)
        if not callable(getattr(type(leaf_of(self.lists)), name, None)):
            return getattr(flat(self), name)

        def method(x: Any, *args: Any, **kwargs: Any) -> Any:
            has_it = hasattr(x, name)  # lists have most of a tensor's methods only as functions
            return (
                getattr(x, name)(*args, **kwargs)
                if has_it
                else getattr(torch, name)(x, *args, **kwargs)
            )

        return lambda *args, **kwargs: _apply(name, method, (self, *args), kwargs)

    def __bool__(self) -> bool:
        return bool(flat(self))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return to_numpy(flat(self), dtype)

    def __repr__(self) -> str:
        return f"Merged({self.lists!r})"

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        # Traced, torch's l1_loss loses the weight of plain tensors too.
        function = losses.l1_loss if func.__name__ == "l1_loss" else func
        return _apply(func.__name__, function, args, kwargs or {})

    __add__, __radd__ = _operator(operator.add), _operator(operator.add, True)
    __sub__, __rsub__ = _operator(operator.sub), _operator(operator.sub, True)
    __mul__, __rmul__ = _operator(operator.mul), _operator(operator.mul, True)
    __truediv__, __rtruediv__ = _operator(operator.truediv), _operator(operator.truediv, True)
    __floordiv__, __mod__ = _operator(operator.floordiv), _operator(operator.mod)
    __pow__, __rpow__ = _operator(operator.pow), _operator(operator.pow, True)
    __matmul__, __abs__ = _operator(operator.matmul), _operator(operator.abs)
    __eq__, __ne__ = _operator(operator.eq), _operator(operator.ne)
    __lt__, __le__ = _operator(operator.lt), _operator(operator.le)
    __gt__, __ge__ = _operator(operator.gt), _operator(operator.ge)
    __and__, __or__ = _operator(operator.and_), _operator(operator.or_)
    __xor__ = _operator(operator.xor)
    __neg__, __invert__ = _operator(operator.neg), _operator(operator.invert)
    __getitem__ = _operator(operator.getitem)
    __hash__ = object.__hash__
