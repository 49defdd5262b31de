"""The public class for what `x.view(-1, width)` makes of lists."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from .._algorithms import dense_dims, torch_protocol
from .._algorithms.dense_dims import Shape, as_sizes
from .._algorithms.levels import leaf_of, merged_levels
from .._columns.kind import AnyColumn, Kind
from .._columns.merged import MergedLists
from .._columns.ragged import RaggedKind, visible_content
from .._columns.rows import dimensions
from .._columns.sizes import surely_equal


def merges_lists(sizes: Sequence[Any]) -> bool:
    """Whether a shape puts one open size in place of the rows and all list levels."""
    has_levels = any([size is None for size in sizes])  # noqa: C419
    return len(sizes) > 0 and not has_levels and surely_equal(sizes[0], -1)


def _flat(x: Any) -> Any:
    if isinstance(x, (list, tuple)):
        return type(x)([_flat(part) for part in x])
    return visible_content(merged_levels(x.lists)) if isinstance(x, MergedLists) else x


def _apply(
    function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], by_item: bool
) -> Any:
    """On the lists if it works `by_item`, unless an operand may have a row for each item."""
    operands = [*args, *kwargs.values()]
    lead = next((x.lists for x in operands if isinstance(x, MergedLists)), None)
    rank = 0 if lead is None else dimensions(leaf_of(lead))
    takes_weights = function.__name__ in torch_protocol.WITH_WEIGHTS
    for place, x in enumerate(operands):
        if isinstance(x, MergedLists):
            # Only lists of one layout are known to pair their items as their flat forms do.
            is_like = lead is not None and lead.depth == 1 and x.lists.offsets is lead.offsets
            by_item = by_item and (x.lists is lead or is_like)
            by_item = by_item and dimensions(leaf_of(x.lists)) == rank
        elif isinstance(x, (Tensor, Kind)):
            is_weight = takes_weights and place > 0
            by_item = by_item and isinstance(x, Tensor) and (is_weight or x.dim() < rank)

    def unwrap(x: Any) -> Any:
        return x.lists if by_item and isinstance(x, MergedLists) else _flat(x)

    result = function(*map(unwrap, args), **{key: unwrap(x) for key, x in kwargs.items()})
    return Merged(result) if by_item and isinstance(result, RaggedKind) else result


def _operator(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        return _apply(function, operands[::-1] if reflected else operands, {}, True)

    return method


@dataclass(frozen=True, eq=False, repr=False)
class Merged(MergedLists):
    """The items of all lists as rows, which `x.view(-1, width)` gives. `view` takes them back.

    It stays one through arithmetic, pointwise functions and layers, with no copy and no read-back.
    For anything else it serves as the flat column of its items.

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
        return getattr(self.lists if name in ("dtype", "device") else _flat(self), name)

    def __getitem__(self, key: Any) -> Any:
        return _flat(self)[_flat(key) if isinstance(key, MergedLists) else key]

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
        return _apply(func, args, kwargs or {}, func.__name__ in torch_protocol.BY_ITEM)

    __add__, __radd__ = _operator(operator.add), _operator(operator.add, True)
    __sub__, __rsub__ = _operator(operator.sub), _operator(operator.sub, True)
    __mul__, __rmul__ = _operator(operator.mul), _operator(operator.mul, True)
    __truediv__, __rtruediv__ = _operator(operator.truediv), _operator(operator.truediv, True)
    __pow__, __matmul__ = _operator(operator.pow), _operator(operator.matmul)
    __eq__, __ne__ = _operator(operator.eq), _operator(operator.ne)
    __lt__, __le__ = _operator(operator.lt), _operator(operator.le)
    __gt__, __ge__ = _operator(operator.gt), _operator(operator.ge)
    __and__, __or__ = _operator(operator.and_), _operator(operator.or_)
    __neg__, __invert__ = _operator(operator.neg), _operator(operator.invert)
    __hash__ = object.__hash__
