"""The methods that follow the order of the items: in each list, or in a flat column."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Generic, Literal, TypeVar

import torch
from torch import Tensor
from typing_extensions import Self

from .._algorithms import inner_axes, neighbours, quantile, rolling, search, sort, torch_signatures
from .._algorithms.dims import Dims, dim_or_axis, in_place_of_pair, refuse_both, resolve_dim
from .._algorithms.levels import depth_of, resolve_axis
from .._algorithms.operands import cast_if_asked
from .._algorithms.scans import decayed_sum, scan
from .._columns.kind import Kind
from .container import Container

Found = TypeVar("Found")
"""A result that is missing for a list with no items."""
Placed = TypeVar("Placed")
"""A result that is a tensor where nothing can be missing."""


class InOrder(Kind, Generic[Placed, Found]):
    """These work within each innermost list, and take the rows of a `Masked` for one list.

    A dimension by position, or `dim`, counts as in torch. `axis` leaves the dense ones out. The
    running values skip missing items, which stay missing.
    """

    def softmax(
        self, dim: int | None = None, dtype: torch.dtype | None = None, *, axis: int | None = None
    ) -> Self:
        """The softmax within each innermost list. Missing items take no part and stay missing.

        `dim` counts as in torch, so for items that are vectors `softmax(-1)` works within each.

        >>> Ragged.from_list([[1.0, None, 1.0], []]).softmax().tolist()
        [[0.5, None, 0.5], []]
        """
        return scan(cast_if_asked(self, dtype), "softmax", dim_or_axis(self, "softmax", dim, axis))

    def log_softmax(
        self, dim: int | None = None, dtype: torch.dtype | None = None, *, axis: int | None = None
    ) -> Self:
        """The logarithm of `softmax`, which does not underflow.

        >>> Ragged.from_list([[0.0, None, 1000.0], []]).log_softmax().tolist()
        [[-1000.0, None, 0.0], []]
        """
        return scan(
            cast_if_asked(self, dtype), "log_softmax", dim_or_axis(self, "log_softmax", dim, axis)
        )

    def cumsum(
        self,
        dim: int | None = None,
        *,
        axis: int | None = None,
        dtype: torch.dtype | None = None,
        reverse: bool = False,
        decay: float | Tensor | Container | None = None,
    ) -> Self:
        """Running sums. With a `decay`, `y[i] = x[i] + decay[i] * y[i - 1]`.

        The decay is a number, or lines up as an operand does. One of 0 starts afresh. An item whose
        decay is missing counts as missing, except for the first, which needs none.

        >>> x = Ragged.from_list([[4, None, 2], [3]])
        >>> x.cumsum().tolist(), x.cumsum(decay=0.5).tolist()
        ([[4, None, 6], [3]], [[4.0, None, 4.0], [3.0]])
        """
        x, along = cast_if_asked(self, dtype), dim_or_axis(self, "cumsum", dim, axis)
        if decay is None:
            return scan(x, "cumsum", along, reverse)
        return decayed_sum(x, decay, along, reverse)

    def cumprod(
        self, dim: int | None = None, *, axis: int | None = None, reverse: bool = False
    ) -> Self:
        """Running products. Bool and integers give int64.

        >>> Ragged.from_list([[2, None, 3], [4]]).cumprod().tolist()
        [[2, None, 6], [4]]
        """
        return scan(self, "cumprod", dim_or_axis(self, "cumprod", dim, axis), reverse)

    def cummax(
        self, dim: int | None = None, *, axis: int | None = None, reverse: bool = False
    ) -> Self:
        """The greatest item so far. NaN stays. Unlike torch's it gives no indices.

        >>> Ragged.from_list([[5, 1], [2, 3]]).cummax().tolist()
        [[5, 5], [2, 3]]
        """
        values = scan(self, "cummax", dim_or_axis(self, "cummax", dim, axis), reverse)
        return in_place_of_pair(values, "cummax", dim is not None)

    def cummin(
        self, dim: int | None = None, *, axis: int | None = None, reverse: bool = False
    ) -> Self:
        """The least item so far. NaN stays. Unlike torch's it gives no indices.

        >>> Ragged.from_list([[5, 1], [2, 3]]).cummin().tolist()
        [[5, 1], [2, 2]]
        """
        values = scan(self, "cummin", dim_or_axis(self, "cummin", dim, axis), reverse)
        return in_place_of_pair(values, "cummin", dim is not None)

    def shift(self, n: int = 1, *, axis: int = -1) -> Self:
        """For each item, the one `n` places earlier in its list: missing if there is none.

        >>> Ragged.from_list([["a", "b"], ["c"]]).shift().tolist()
        [[None, 'a'], [None]]
        """
        return neighbours.shift(self, n, resolve_axis(self, axis), wrap=False)

    def roll(self, shifts: int | Sequence[int], dims: Dims = None) -> Self:
        """`shift`, in which the items that leave at one end come back at the other.

        >>> Ragged.from_list([[1, 2, 3], [4]]).roll(1).tolist()
        [[3, 1, 2], [4]]
        """
        return torch_signatures.roll(self, shifts, depth_of(self) if dims is None else dims)

    def diff(self, n: int = 1, *, axis: int | None = None) -> Self:
        """`x - x.shift(n)`, which lines up with `x`. `torch.diff` gives torch's shorter lists.

        Lists of vectors need the `axis`, since torch's method would work within each vector.

        >>> Ragged.from_list([[1, 4, 9], [2]]).diff().tolist()
        [[None, 3, 5], [None]]
        """
        return neighbours.diff(self, n, axis)

    def fill_forward(self) -> Self:
        """The last present item of the list in place of each missing one, if there is any.

        >>> Ragged.from_list([[1, None, None], [None, 2]]).fill_forward().tolist()
        [[1, 1, 1], [None, 2]]
        """
        return neighbours.fill_forward(self)

    def rolling(
        self,
        reducer: Literal["sum", "mean", "min", "max", "count"],
        size: float,
        by: Tensor | Container | None = None,
    ) -> Placed:
        """For each item, the reducer over the present ones among the last `size` items.

        With the times `by`, the window has the items up to this one whose time is greater than its
        own less `size`. Times must not fall, and an item with a missing time is left out and gets a
        missing result. The cost does not grow with the window.

        >>> x, times = Ragged.from_list([[1, 2, 4], [8]]), Ragged.from_list([[0, 5, 20], [0]])
        >>> x.rolling("sum", 2).tolist(), x.rolling("sum", 10, by=times).tolist()
        ([[1, 3, 6], [8]], [[1, 3, 4], [8]])
        """
        return rolling.rolling(self, reducer, size, by)

    def sort(
        self, dim: int | None = None, *, axis: int | None = None, descending: bool = False
    ) -> Self:
        """Sorts each innermost list: stably, with NaN largest and missing items last.

        Items that are vectors are each sorted, as in torch. Unlike torch's it gives no indices.

        >>> Ragged.from_list([[None, 3, 1], []]).sort().tolist()
        [[1, 3, None], []]
        """
        values = sort.sort(self, dim_or_axis(self, "sort", dim, axis, dense=True), descending)
        return in_place_of_pair(values, "sort", axis is None)

    def argsort(
        self, dim: int | None = None, *, axis: int | None = None, descending: bool = False
    ) -> Self:
        """The positions that `sort` takes its items from, so `x[x.argsort()]` is sorted.

        >>> Ragged.from_list([[None, 3, 1], []]).argsort().tolist()
        [[2, 1, 0], []]
        """
        return sort.argsort(self, dim_or_axis(self, "argsort", dim, axis, dense=True), descending)

    def topk(self, k: int, dim: int = -1, largest: bool = True) -> tuple[Self, Self]:
        """The first `k` items of each sorted innermost list, and their positions in it.

        A short list gives what it has, and missing items come last. A bool in second place is
        `largest`.

        >>> values, positions = Ragged.from_list([[4, None, 9, 1], [None, 5], []]).topk(2)
        >>> values.tolist(), positions.tolist()
        ([[9, 4], [5, None], []], [[2, 0], [1, 0], []])
        """
        if isinstance(dim, bool):
            largest, dim = dim, -1
        return sort.topk(self, k, resolve_dim(self, dim), largest)

    def rank(self) -> Self:
        """For each number or string, how many in its list are smaller. NaN is largest.

        >>> Ragged.from_list([[30, None, 10, 30]]).rank().tolist()
        [[1, None, 0, 1]]
        """
        return search.rank(self)

    def searchsorted(
        self,
        queries: float | Tensor | Container,
        side: Literal["left", "right"] = "left",
        *,
        check: bool = True,
    ) -> Placed:
        """How many items of each sorted list are less than a query, or for "right" not greater.

        `queries` are one number, one for each list, or a list of them for each. A list that is not
        in the order of `sort` raises; with `check=False` nothing is checked or read back.

        >>> times = Ragged.from_list([[10, 20, 30], [5]])
        >>> times.searchsorted(20)
        tensor([1, 1])
        >>> times.searchsorted(Ragged.from_list([[20], []]), "right").tolist()
        [[2], []]
        """
        return search.searchsorted(self, queries, side, check)

    def quantile(
        self,
        q: float | Sequence[float] | Tensor,
        axis: int | None = -1,
        *,
        keepdims: bool = False,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Found:
        """The quantile of each innermost list, or for `axis=None` of all items: missing for none.

        It interpolates linearly, and NaN propagates. Several `q` give a last dense dimension.

        >>> Ragged.from_list([[4, None, 1, 2], []]).quantile([0.5, 0.75]).tolist()
        [[2.0, 3.0], None]
        """
        if dim is not None:
            axis = dim_or_axis(self, "quantile", dim, None if axis == -1 else axis)
        return quantile.quantile(self, q, axis, keepdims or keepdim)

    def flip(
        self, dims: int | Sequence[int] | None = None, *more: int, axis: int | None = None
    ) -> Self:
        """Reverses the order along `dims` or along `axis`: by default, in the innermost lists.

        >>> Ragged.from_list([[1, 2], [3]]).flip().tolist()
        [[2, 1], [3]]
        """
        if axis is not None:
            refuse_both("flip", dims, axis)
        if dims is None:
            return inner_axes.flip(self, -1 if axis is None else axis)
        return torch_signatures.flip(self, (dims, *more) if more else dims)  # type: ignore[arg-type]
