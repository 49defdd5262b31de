"""The reducers of `Ragged` and `Masked`."""

from __future__ import annotations

from typing import Generic, Literal, TypeAlias, TypedDict, TypeVar, overload

from torch import Tensor
from typing_extensions import Unpack

from .._algorithms.reduce import reduce
from .._algorithms.statistics import moment
from .container import Container

Total = TypeVar("Total")
"""The result of a reducer that has an answer for an empty list."""

Found = TypeVar("Found")
"""The result of a reducer that is missing for an empty list."""


Weights: TypeAlias = Tensor | Container
"""Numbers: one per item, or one per list."""


class Plain(TypedDict, total=False):
    keepdims: bool
    dim: int | None
    keepdim: bool
    width: int | None


class Skipping(Plain, total=False):
    skip_nan: bool


class Weighted(Skipping, total=False):
    weights: Weights | None


class Corrected(Weighted, total=False):
    correction: float


class Seeded(Skipping, total=False):
    initial: complex | Tensor | None


class Reducers(Generic[Total, Found]):
    """Each reducer works along `axis`, or over all items. A `Masked` reduces over its rows.

    Missing items are skipped, a missing list gives a missing result, and trailing dense dimensions
    are never reduced. `keepdims` leaves a list of one, which broadcasts. `skip_nan` treats NaN as
    missing. `width` fixes the length of the merged lists on an outer or middle axis, in place of a
    read-back: longer ones raise, and with `check=False` the result is `(result, needed)`.

    `dim` and `keepdim` are torch's spellings. A negative `dim` counts from the last dense
    dimension, as in torch, and one that names a dense dimension is refused.
    """

    @overload
    def sum(
        self, axis: int | None = None, *, check: Literal[True] = True, **options: Unpack[Skipping]
    ) -> Total: ...
    @overload
    def sum(
        self, axis: int, *, check: Literal[False], **options: Unpack[Skipping]
    ) -> tuple[Total, Tensor]: ...
    def sum(
        self,
        axis: int | None = None,
        *,
        keepdims: bool = False,
        skip_nan: bool = False,
        width: int | None = None,
        check: bool = True,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Total | tuple[Total, Tensor]:
        """The sum: 0 for an empty list. Bool and integers give int64.

        >>> Ragged.from_list([[1.0, None, 3.0], []]).sum(axis=-1)
        tensor([4., 0.])
        """
        return reduce(self, "sum", axis, keepdims or keepdim, width, check, skip_nan, dim=dim)

    @overload
    def prod(
        self, axis: int | None = None, *, check: Literal[True] = True, **options: Unpack[Skipping]
    ) -> Total: ...
    @overload
    def prod(
        self, axis: int, *, check: Literal[False], **options: Unpack[Skipping]
    ) -> tuple[Total, Tensor]: ...
    def prod(
        self,
        axis: int | None = None,
        *,
        keepdims: bool = False,
        skip_nan: bool = False,
        width: int | None = None,
        check: bool = True,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Total | tuple[Total, Tensor]:
        """The product: 1 for an empty list. Bool and integers give int64.

        >>> Ragged.from_list([[1.0, None, 3.0], []]).prod(axis=-1)
        tensor([3., 1.])
        """
        return reduce(self, "prod", axis, keepdims or keepdim, width, check, skip_nan, dim=dim)

    @overload
    def mean(
        self, axis: int | None = None, *, check: Literal[True] = True, **options: Unpack[Weighted]
    ) -> Total: ...
    @overload
    def mean(
        self, axis: int, *, check: Literal[False], **options: Unpack[Weighted]
    ) -> tuple[Total, Tensor]: ...
    def mean(
        self,
        axis: int | None = None,
        *,
        keepdims: bool = False,
        skip_nan: bool = False,
        weights: Weights | None = None,
        width: int | None = None,
        check: bool = True,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Total | tuple[Total, Tensor]:
        """The mean: NaN for an empty list. Bool and integers give float64.

        `weights` line up with the items as an operand does, and a missing one skips its item.

        >>> x = Ragged.from_list([[1.0, None, 3.0], []])
        >>> x.mean(axis=-1), x.mean(axis=-1, weights=x)
        (tensor([2., nan]), tensor([2.5000,    nan]))
        """
        return moment(
            self,
            "mean",
            axis,
            keepdims or keepdim,
            width,
            check,
            skip_nan,
            weights=weights,
            dim=dim,
        )

    @overload
    def var(
        self, axis: int | None = None, *, check: Literal[True] = True, **options: Unpack[Corrected]
    ) -> Total: ...
    @overload
    def var(
        self, axis: int, *, check: Literal[False], **options: Unpack[Corrected]
    ) -> tuple[Total, Tensor]: ...
    def var(
        self,
        axis: int | None = None,
        *,
        keepdims: bool = False,
        skip_nan: bool = False,
        correction: float = 1,
        weights: Weights | None = None,
        width: int | None = None,
        check: bool = True,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Total | tuple[Total, Tensor]:
        """The variance, divided by the count less `correction`: NaN for an empty list.

        With `weights`, along the last axis or all of them, each item counts that many times.

        >>> Ragged.from_list([[1.0, None, 3.0], []]).var(axis=-1, correction=0)
        tensor([1., nan])
        """
        return moment(
            self,
            "var",
            axis,
            keepdims or keepdim,
            width,
            check,
            skip_nan,
            correction=correction,
            weights=weights,
            dim=dim,
        )

    @overload
    def std(
        self, axis: int | None = None, *, check: Literal[True] = True, **options: Unpack[Corrected]
    ) -> Total: ...
    @overload
    def std(
        self, axis: int, *, check: Literal[False], **options: Unpack[Corrected]
    ) -> tuple[Total, Tensor]: ...
    def std(
        self,
        axis: int | None = None,
        *,
        keepdims: bool = False,
        skip_nan: bool = False,
        correction: float = 1,
        weights: Weights | None = None,
        width: int | None = None,
        check: bool = True,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Total | tuple[Total, Tensor]:
        """The square root of `var`.

        >>> Ragged.from_list([[1.0, None, 3.0], []]).std(axis=-1)
        tensor([1.4142,    nan])
        """
        return moment(
            self,
            "std",
            axis,
            keepdims or keepdim,
            width,
            check,
            skip_nan,
            correction=correction,
            weights=weights,
            dim=dim,
        )

    @overload
    def logsumexp(
        self, axis: int | None = None, *, check: Literal[True] = True, **options: Unpack[Skipping]
    ) -> Total: ...
    @overload
    def logsumexp(
        self, axis: int, *, check: Literal[False], **options: Unpack[Skipping]
    ) -> tuple[Total, Tensor]: ...
    def logsumexp(
        self,
        axis: int | None = None,
        *,
        keepdims: bool = False,
        skip_nan: bool = False,
        width: int | None = None,
        check: bool = True,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Total | tuple[Total, Tensor]:
        """The logarithm of the summed exponentials, without overflow: -inf for an empty list.

        >>> Ragged.from_list([[1000.0], []]).logsumexp(axis=-1)
        tensor([1000.,  -inf])
        """
        return reduce(self, "logsumexp", axis, keepdims or keepdim, width, check, skip_nan, dim=dim)

    @overload
    def min(
        self, axis: int | None = None, *, check: Literal[True] = True, **options: Unpack[Seeded]
    ) -> Found: ...
    @overload
    def min(
        self, axis: int, *, check: Literal[False], **options: Unpack[Seeded]
    ) -> tuple[Found, Tensor]: ...
    def min(
        self,
        axis: int | None = None,
        *,
        keepdims: bool = False,
        skip_nan: bool = False,
        initial: complex | Tensor | None = None,
        width: int | None = None,
        check: bool = True,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Found | tuple[Found, Tensor]:
        """The least item, or `initial` if that is less: missing for an empty list.

        >>> Ragged.from_list([[1.0, None, 3.0], []]).min(axis=-1).tolist()
        [1.0, None]
        """
        return reduce(
            self, "min", axis, keepdims or keepdim, width, check, skip_nan, initial, dim=dim
        )

    @overload
    def max(
        self, axis: int | None = None, *, check: Literal[True] = True, **options: Unpack[Seeded]
    ) -> Found: ...
    @overload
    def max(
        self, axis: int, *, check: Literal[False], **options: Unpack[Seeded]
    ) -> tuple[Found, Tensor]: ...
    def max(
        self,
        axis: int | None = None,
        *,
        keepdims: bool = False,
        skip_nan: bool = False,
        initial: complex | Tensor | None = None,
        width: int | None = None,
        check: bool = True,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Found | tuple[Found, Tensor]:
        """The greatest item, or `initial` if that is greater: missing for an empty list.

        >>> Ragged.from_list([[1.0, None, 3.0], []]).max(axis=-1, initial=5).tolist()
        [5.0, None]
        """
        return reduce(
            self, "max", axis, keepdims or keepdim, width, check, skip_nan, initial, dim=dim
        )

    @overload
    def ptp(
        self, axis: int | None = None, *, check: Literal[True] = True, **options: Unpack[Skipping]
    ) -> Found: ...
    @overload
    def ptp(
        self, axis: int, *, check: Literal[False], **options: Unpack[Skipping]
    ) -> tuple[Found, Tensor]: ...
    def ptp(
        self,
        axis: int | None = None,
        *,
        keepdims: bool = False,
        skip_nan: bool = False,
        width: int | None = None,
        check: bool = True,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Found | tuple[Found, Tensor]:
        """The greatest item less the least: missing for an empty list.

        >>> Ragged.from_list([[1.0, None, 3.0], []]).ptp(axis=-1).tolist()
        [2.0, None]
        """
        return reduce(self, "ptp", axis, keepdims or keepdim, width, check, skip_nan, dim=dim)

    @overload
    def argmin(
        self, axis: int | None = None, *, check: Literal[True] = True, **options: Unpack[Skipping]
    ) -> Found: ...
    @overload
    def argmin(
        self, axis: int, *, check: Literal[False], **options: Unpack[Skipping]
    ) -> tuple[Found, Tensor]: ...
    def argmin(
        self,
        axis: int | None = None,
        *,
        keepdims: bool = False,
        skip_nan: bool = False,
        width: int | None = None,
        check: bool = True,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Found | tuple[Found, Tensor]:
        """The position of the first least item or NaN: missing for an empty list.

        >>> Ragged.from_list([[1.0, None, 3.0], []]).argmin(axis=-1).tolist()
        [0, None]
        """
        return reduce(self, "argmin", axis, keepdims or keepdim, width, check, skip_nan, dim=dim)

    @overload
    def argmax(
        self, axis: int | None = None, *, check: Literal[True] = True, **options: Unpack[Skipping]
    ) -> Found: ...
    @overload
    def argmax(
        self, axis: int, *, check: Literal[False], **options: Unpack[Skipping]
    ) -> tuple[Found, Tensor]: ...
    def argmax(
        self,
        axis: int | None = None,
        *,
        keepdims: bool = False,
        skip_nan: bool = False,
        width: int | None = None,
        check: bool = True,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Found | tuple[Found, Tensor]:
        """The position of the first greatest item or NaN: missing for an empty list.

        >>> x = Ragged.from_list([[1.0, None, 3.0], []])
        >>> x[x.argmax(axis=-1, keepdims=True)].tolist()
        [[3.0], [None]]
        """
        return reduce(self, "argmax", axis, keepdims or keepdim, width, check, skip_nan, dim=dim)

    @overload
    def count(
        self, axis: int | None = None, *, check: Literal[True] = True, **options: Unpack[Skipping]
    ) -> Total: ...
    @overload
    def count(
        self, axis: int, *, check: Literal[False], **options: Unpack[Skipping]
    ) -> tuple[Total, Tensor]: ...
    def count(
        self,
        axis: int | None = None,
        *,
        keepdims: bool = False,
        skip_nan: bool = False,
        width: int | None = None,
        check: bool = True,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Total | tuple[Total, Tensor]:
        """The number of items that are present: numbers, strings or records.

        >>> Ragged.from_list([[1.0, None, 3.0], []]).count(axis=-1)
        tensor([2, 0])
        """
        return reduce(self, "count", axis, keepdims or keepdim, width, check, skip_nan, dim=dim)

    @overload
    def count_nonzero(
        self, axis: int | None = None, *, check: Literal[True] = True, **options: Unpack[Plain]
    ) -> Total: ...
    @overload
    def count_nonzero(
        self, axis: int, *, check: Literal[False], **options: Unpack[Plain]
    ) -> tuple[Total, Tensor]: ...
    def count_nonzero(
        self,
        axis: int | None = None,
        *,
        keepdims: bool = False,
        width: int | None = None,
        check: bool = True,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Total | tuple[Total, Tensor]:
        """The number of items that are not zero.

        >>> Ragged.from_list([[0, 7], []]).count_nonzero(axis=-1)
        tensor([1, 0])
        """
        return reduce(self, "count_nonzero", axis, keepdims or keepdim, width, check, dim=dim)

    @overload
    def any(
        self, axis: int | None = None, *, check: Literal[True] = True, **options: Unpack[Plain]
    ) -> Total: ...
    @overload
    def any(
        self, axis: int, *, check: Literal[False], **options: Unpack[Plain]
    ) -> tuple[Total, Tensor]: ...
    def any(
        self,
        axis: int | None = None,
        *,
        keepdims: bool = False,
        width: int | None = None,
        check: bool = True,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Total | tuple[Total, Tensor]:
        """Whether some item is not zero: false for an empty list.

        >>> Ragged.from_list([[0, 7], []]).any(axis=-1)
        tensor([ True, False])
        """
        return reduce(self, "any", axis, keepdims or keepdim, width, check, dim=dim)

    @overload
    def all(
        self, axis: int | None = None, *, check: Literal[True] = True, **options: Unpack[Plain]
    ) -> Total: ...
    @overload
    def all(
        self, axis: int, *, check: Literal[False], **options: Unpack[Plain]
    ) -> tuple[Total, Tensor]: ...
    def all(
        self,
        axis: int | None = None,
        *,
        keepdims: bool = False,
        width: int | None = None,
        check: bool = True,
        dim: int | None = None,
        keepdim: bool = False,
    ) -> Total | tuple[Total, Tensor]:
        """Whether no item is zero: true for an empty list.

        >>> Ragged.from_list([[0, 7], []]).all(axis=-1)
        tensor([False,  True])
        """
        return reduce(self, "all", axis, keepdims or keepdim, width, check, dim=dim)
