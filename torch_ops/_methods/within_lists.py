"""The methods of `Ragged` whose results are lists again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, overload

from torch import Tensor
from typing_extensions import Self

from .._algorithms import combine, distinct, indexing, inner_axes, sort, structure, torch_signatures
from .._algorithms.dims import dim_or_axis, in_place_of_pair, refuse_both, resolve_dim
from .._algorithms.line_up import broadcast
from .._algorithms.scans import scan
from .._columns.ragged import RaggedKind
from .masked import Masked


class WithinLists(RaggedKind):
    """A dimension by position, or `dim`, counts as in torch. `axis` leaves the dense ones out."""

    def softmax(self, dim: int | None = None, *, axis: int | None = None) -> Self:
        """The softmax within each innermost list. Missing items take no part and stay missing.

        `dim` counts as in torch, so for items that are vectors `softmax(-1)` works within each.

        >>> Ragged.from_list([[1.0, None, 1.0], []]).softmax().tolist()
        [[0.5, None, 0.5], []]
        """
        return scan(self, "softmax", dim_or_axis(self, "softmax", dim, axis))

    def log_softmax(self, dim: int | None = None, *, axis: int | None = None) -> Self:
        """The logarithm of `softmax`, which does not underflow.

        >>> Ragged.from_list([[0.0, None, 1000.0], []]).log_softmax().tolist()
        [[-1000.0, None, 0.0], []]
        """
        return scan(self, "log_softmax", dim_or_axis(self, "log_softmax", dim, axis))

    def cumsum(
        self, dim: int | None = None, *, axis: int | None = None, reverse: bool = False
    ) -> Self:
        """Running sums within each innermost list. Missing items add nothing and stay missing.

        >>> Ragged.from_list([[1, None, 2], [3]]).cumsum().tolist()
        [[1, None, 3], [3]]
        """
        return scan(self, "cumsum", dim_or_axis(self, "cumsum", dim, axis), reverse)

    def broadcast(self, per_list: Tensor | Masked) -> Self:
        """Lists like these, in which every item is the entry of `per_list` for its row.

        >>> Ragged.from_list([["a", "b"], ["c"]]).broadcast(torch.tensor([7, 8])).tolist()
        [[7, 7], [8]]
        """
        return broadcast(self, per_list)

    def sort(
        self, dim: int | None = None, *, axis: int | None = None, descending: bool = False
    ) -> Self:
        """Sorts each innermost list: stably, with NaN largest and missing items last.

        Items that are vectors are each sorted, as in torch. Unlike torch's it gives no indices.

        >>> Ragged.from_list([[None, 3, 1], []]).sort().tolist()
        [[1, 3, None], []]
        """
        values = sort.sort(self, dim_or_axis(self, "sort", dim, axis, dense=True), descending)
        return in_place_of_pair(values, "sort", dim)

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

    def unique(self) -> Self:
        """The first appearance of each number or string in each innermost list.

        Missing items are dropped, and no NaN equals another.

        >>> Ragged.from_list([[3, 1, None, 3], [1]]).unique().tolist()
        [[3, 1], [1]]
        """
        return distinct.unique(self)

    def run_lengths(self) -> Self:
        """The lengths of the runs of equal items in each innermost list. Missing items are equal.

        >>> Ragged.from_list([[7, 7, None, None, 7], [7]]).run_lengths().tolist()
        [[2, 2, 1], [1]]
        """
        return distinct.run_lengths(self)

    def flip(self, dims: int | Sequence[int] | None = None, *, axis: int | None = None) -> Self:
        """Reverses the order along `dims` or along `axis`: by default, in the innermost lists.

        >>> Ragged.from_list([[1, 2], [3]]).flip().tolist()
        [[2, 1], [3]]
        """
        if axis is not None:
            refuse_both("flip", dims, axis)
        if dims is None:
            return inner_axes.flip(self, -1 if axis is None else axis)
        return torch_signatures.flip(self, dims)

    def slice(
        self,
        start: int | Tensor | Masked | Self | None = None,
        stop: int | Tensor | Masked | Self | None = None,
        step: int = 1,
        axis: int = -1,
    ) -> Self:
        """`start:stop:step` of each list along `axis`. Unlike a slice, it compiles with tensors.

        An end may have an entry per list, and a list is missing where its entry is.

        >>> x = Ragged.from_list([[1, 5, 2], []])
        >>> x.slice(x.argmax(axis=-1)).tolist()
        [[5, 2], None]
        """
        return indexing.slice_lists(self, inner_axes.Bounds(start, stop, step), axis)

    @overload
    def pad_none(
        self,
        target: int,
        axis: int = 1,
        *,
        clip: bool = False,
        capacity: int,
        check: Literal[False],
    ) -> tuple[Self, Tensor]: ...
    @overload
    def pad_none(
        self,
        target: int,
        axis: int = 1,
        *,
        clip: bool = False,
        capacity: int | None = None,
        check: bool = True,
    ) -> Self: ...
    def pad_none(
        self,
        target: int,
        axis: int = 1,
        *,
        clip: bool = False,
        capacity: int | None = None,
        check: bool = True,
    ) -> Self | tuple[Self, Tensor]:
        """Pads lists with missing items to at least `target`, or with `clip` to exactly that.

        Missing lists stay missing. Clipping reads nothing back, even without a capacity.

        >>> Ragged.from_list([[1, 2, 3], [4], None]).pad_none(2, clip=True).tolist()
        [[1, 2], [4, None], None]
        """
        return structure.pad_none(self, target, axis, clip, capacity, check)

    @overload
    def combinations(
        self,
        n: int,
        axis: int = 1,
        *,
        replacement: bool = False,
        capacity: int,
        check: Literal[False],
    ) -> tuple[tuple[Self, ...], Tensor]: ...
    @overload
    def combinations(
        self,
        n: int,
        axis: int = 1,
        *,
        replacement: bool = False,
        capacity: int | None = None,
        check: bool = True,
    ) -> tuple[Self, ...]: ...
    def combinations(
        self,
        n: int,
        axis: int = 1,
        *,
        replacement: bool = False,
        capacity: int | None = None,
        check: bool = True,
    ) -> tuple[Self, ...] | tuple[tuple[Self, ...], Tensor]:
        """Each list's combinations of `n` different items in lexical order, as a column a member.

        With `replacement`, an item can be more than one member.

        >>> a, b = Ragged.from_list([[1, 2, 3], [4]]).combinations(2)
        >>> a.tolist(), b.tolist()
        ([[1, 1, 2], []], [[2, 3, 3], []])
        """
        return combine.combinations(self, n, axis, replacement, capacity, check, items=True)

    @overload
    def argcombinations(
        self,
        n: int,
        axis: int = 1,
        *,
        replacement: bool = False,
        capacity: int,
        check: Literal[False],
    ) -> tuple[tuple[Self, ...], Tensor]: ...
    @overload
    def argcombinations(
        self,
        n: int,
        axis: int = 1,
        *,
        replacement: bool = False,
        capacity: int | None = None,
        check: bool = True,
    ) -> tuple[Self, ...]: ...
    def argcombinations(
        self,
        n: int,
        axis: int = 1,
        *,
        replacement: bool = False,
        capacity: int | None = None,
        check: bool = True,
    ) -> tuple[Self, ...] | tuple[tuple[Self, ...], Tensor]:
        """The positions of the members of `combinations` in their lists."""
        return combine.combinations(self, n, axis, replacement, capacity, check, items=False)
