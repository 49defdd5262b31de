"""The methods of `Ragged` whose results are lists again."""

from __future__ import annotations

from typing import Literal, overload

from torch import Tensor
from typing_extensions import Self

from .._algorithms import combine, distinct, inner_axes, reduce, select, sort, structure
from .._algorithms.levels import axis_or_dim
from .._algorithms.torch_spellings import scanned
from .masked import Masked


class WithinLists:
    def softmax(self, axis: int = -1, *, dim: int | None = None) -> Self:
        """The softmax within each innermost list. Missing items take no part and stay missing.

        `dim` counts as in torch, so for items that are vectors `dim=-1` works within each.

        >>> Ragged.from_list([[1.0, None, 1.0], []]).softmax().tolist()
        [[0.5, None, 0.5], []]
        """
        return scanned(self, "softmax", axis, dim)

    def log_softmax(self, axis: int = -1, *, dim: int | None = None) -> Self:
        """The logarithm of `softmax`, which does not underflow.

        >>> Ragged.from_list([[0.0, None, 1000.0], []]).log_softmax().tolist()
        [[-1000.0, None, 0.0], []]
        """
        return scanned(self, "log_softmax", axis, dim)

    def cumsum(self, axis: int = -1, *, reverse: bool = False, dim: int | None = None) -> Self:
        """Running sums within each innermost list. Missing items add nothing and stay missing.

        >>> Ragged.from_list([[1, None, 2], [3]]).cumsum().tolist()
        [[1, None, 3], [3]]
        """
        return scanned(self, "cumsum", axis, dim, reverse=reverse)

    def broadcast(self, per_list: Tensor | Masked) -> Self:
        """Lists like these, in which every item is the entry of `per_list` for its row.

        >>> Ragged.from_list([["a", "b"], ["c"]]).broadcast(torch.tensor([7, 8])).tolist()
        [[7, 7], [8]]
        """
        return reduce.broadcast(self, per_list)

    def sort(self, axis: int = -1, *, descending: bool = False, dim: int | None = None) -> Self:
        """Sorts each innermost list: stably, with NaN largest and missing items last.

        >>> Ragged.from_list([[None, 3, 1], []]).sort().tolist()
        [[1, 3, None], []]
        """
        return sort.sort(self, axis_or_dim(self, "sort", axis, dim, -1), descending)

    def argsort(self, axis: int = -1, *, descending: bool = False, dim: int | None = None) -> Self:
        """The positions that `sort` takes its items from, so `x[x.argsort()]` is sorted.

        >>> Ragged.from_list([[None, 3, 1], []]).argsort().tolist()
        [[2, 1, 0], []]
        """
        return sort.argsort(self, axis_or_dim(self, "argsort", axis, dim, -1), descending)

    def topk(self, k: int, largest: bool = True) -> tuple[Self, Self]:
        """The first `k` items of each sorted innermost list, and their positions in it.

        A short list gives what it has, and missing items come last.

        >>> values, positions = Ragged.from_list([[4, None, 9, 1], [None, 5], []]).topk(2)
        >>> values.tolist(), positions.tolist()
        ([[9, 4], [5, None], []], [[2, 0], [1, 0], []])
        """
        return sort.topk(self, k, largest)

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

    def flip(self, axis: int = -1) -> Self:
        """Reverses the lists along `axis`, or for axis 0 the rows.

        >>> Ragged.from_list([[1, 2], [3]]).flip().tolist()
        [[2, 1], [3]]
        """
        return inner_axes.flip(self, axis)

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
        return select.slice_lists(self, inner_axes.Bounds(start, stop, step), axis)  # type: ignore[arg-type]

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
