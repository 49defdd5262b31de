"""The methods of `Ragged` whose results are lists again."""

from __future__ import annotations

from typing import Literal, overload

from torch import Tensor
from typing_extensions import Self

from .._algorithms import (
    combine,
    distinct,
    indexing,
    inner_axes,
    regroup,
    structure,
)
from .._algorithms.line_up import broadcast
from .._columns.ragged import RaggedKind
from .masked import Masked


class WithinLists(RaggedKind):
    def broadcast(self, per_list: Tensor | Masked) -> Self:
        """Lists like these, in which every item is the entry of `per_list` for its row.

        >>> Ragged.from_list([["a", "b"], ["c"]]).broadcast(torch.tensor([7, 8])).tolist()
        [[7, 7], [8]]
        """
        return broadcast(self, per_list)

    @overload
    def unique(self, *, return_counts: Literal[True]) -> tuple[Self, Self]: ...
    @overload
    def unique(self, *, return_counts: bool = False) -> Self: ...
    def unique(self, *, return_counts: bool = False) -> Self | tuple[Self, Self]:
        """The first appearance of each number or string in each innermost list.

        Missing items are dropped, and no NaN equals another. `return_counts` adds how often each
        appears.

        >>> values, counts = Ragged.from_list([[3, 1, None, 3], [1]]).unique(return_counts=True)
        >>> values.tolist(), counts.tolist()
        ([[3, 1], [1]], [[2, 1], [1]])
        """
        return distinct.unique(self, return_counts)

    @overload
    def windows(
        self, size: int, step: int = 1, *, capacity: int, check: Literal[False]
    ) -> tuple[Self, Tensor]: ...
    @overload
    def windows(
        self, size: int, step: int = 1, *, capacity: int | None = None, check: bool = True
    ) -> Self: ...
    def windows(
        self, size: int, step: int = 1, *, capacity: int | None = None, check: bool = True
    ) -> Self | tuple[Self, Tensor]:
        """Each innermost list as windows of `size` items, which start every `step` items.

        They go on until one reaches the list's end, and that one may be short. Windows that overlap
        are copies, whose items a `capacity` counts.

        >>> Ragged.from_list([[1, 2, 3, 4], [5], []]).windows(3, 2).tolist()
        [[[1, 2, 3], [3, 4]], [[5]], []]
        """
        return regroup.windows(self, size, step, capacity, check)

    @overload
    def split_where(
        self, starts: Self, *, capacity: int, check: Literal[False]
    ) -> tuple[Self, Tensor]: ...
    @overload
    def split_where(
        self, starts: Self, *, capacity: int | None = None, check: bool = True
    ) -> Self: ...
    def split_where(
        self, starts: Self, *, capacity: int | None = None, check: bool = True
    ) -> Self | tuple[Self, Tensor]:
        """Each list as lists, of which a new one begins at each item whose flag is true.

        A missing flag is false. No item is copied, and a `capacity` counts the new lists.

        >>> times = Ragged.from_list([[1, 2, 50, 51], [7]])
        >>> times.split_where(times.diff() > 30).tolist()
        [[[1, 2], [50, 51]], [[7]]]
        """
        return regroup.split_where(self, starts, capacity, check)

    def run_lengths(self) -> Self:
        """The lengths of the runs of equal items in each innermost list. Missing items are equal.

        >>> Ragged.from_list([[7, 7, None, None, 7], [7]]).run_lengths().tolist()
        [[2, 2, 1], [1]]
        """
        return distinct.run_lengths(self)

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
