"""The reducers of `Ragged` and `Masked`."""

from __future__ import annotations

from collections.abc import Callable
from typing import (
    Any,
    Concatenate,
    Generic,
    Literal,
    ParamSpec,
    Protocol,
    TypedDict,
    TypeVar,
    overload,
)

import torch
from torch import Tensor
from typing_extensions import Unpack

from .._algorithms.dims import Dims, in_place_of_pair
from .._algorithms.reducer_calls import call_reducer, call_with_axis
from .._columns.kind import Kind
from .container import Container

Total = TypeVar("Total")
"""The result of a reducer that has an answer for an empty list."""

Found = TypeVar("Found")
"""The result of a reducer that is missing for an empty list."""

_Result = TypeVar("_Result", covariant=True)
_Arguments = ParamSpec("_Arguments")


class Common(TypedDict, total=False):
    keepdims: bool
    width: int | None
    check: bool


class Plain(Common, total=False):
    axis: int | None


class Skipping(Plain, total=False):
    skip_nan: bool


class Typed(Skipping, total=False):
    dtype: torch.dtype | None


class Weighted(Typed, total=False):
    weights: Tensor | Container | None


class Corrected(Skipping, total=False):
    weights: Tensor | Container | None
    correction: float


class Seeded(Skipping, total=False):
    initial: complex | Tensor | None


class NotInTorch(Common, total=False):
    dim: Dims
    keepdim: bool
    skip_nan: bool


class Reducer(Protocol[_Arguments, _Result]):
    """A reducer as a type checker sees it: `needed` comes only with a width that is not checked."""

    @overload
    def __call__(
        self, *dim: Dims, width: int, check: Literal[False], **options: object
    ) -> tuple[_Result, Tensor]: ...
    @overload
    def __call__(self, *args: _Arguments.args, **options: _Arguments.kwargs) -> _Result: ...


def _reducer(
    method: Callable[Concatenate[Any, _Arguments], _Result],
) -> Reducer[_Arguments, _Result]:
    return method


class Reducers(Kind, Generic[Total, Found]):
    """Each reducer works along `dim` or along `axis`, and with neither over all the numbers.

    `dim` is torch's: it counts the rows, the list levels and the dense dimensions, and may name
    several. The keyword `axis` leaves the dense dimensions out, so that -1 is the innermost lists,
    and `axis=None` gives one item. Missing items are skipped, and a missing list gives a missing
    result.

    - `keepdims`, or `keepdim`, leaves a size of 1, which broadcasts.
    - `dtype` converts the items first, for `sum`, `prod` and `mean`.
    - `width` fixes the length of the merged lists on an outer or middle axis, in place of a
      read-back. Longer ones raise, and with `check=False` the result is `(result, needed)`.
    - `skip_nan` treats NaN as missing. `count_nonzero`, `any` and `all` do not take it.
    - `weights` are for `mean`, `var` and `std`, and `correction=1` or `unbiased` for the last two.
    - `initial` is for `min` and `max`.
    """

    @_reducer
    def sum(self, dim: Dims = None, keepdim: bool = False, **options: Unpack[Typed]) -> Total:
        """The sum: 0 for an empty list. Bool and integers give int64.

        >>> Ragged.from_list([[1.0, None, 3.0], []]).sum(axis=-1)
        tensor([4., 0.])
        """
        return call_reducer(self, "sum", dim, options, keepdim)

    @_reducer
    def prod(self, dim: Dims = None, keepdim: bool = False, **options: Unpack[Typed]) -> Total:
        """The product: 1 for an empty list. Bool and integers give int64.

        >>> Ragged.from_list([[1.0, None, 3.0], []]).prod(axis=-1)
        tensor([3., 1.])
        """
        return call_reducer(self, "prod", dim, options, keepdim)

    @_reducer
    def mean(self, dim: Dims = None, keepdim: bool = False, **options: Unpack[Weighted]) -> Total:
        """The mean: NaN for an empty list. Bool and integers give float64.

        `weights` line up with the items as an operand does, and a missing one skips its item.

        >>> x = Ragged.from_list([[1.0, None, 3.0], []])
        >>> x.mean(axis=-1), x.mean(axis=-1, weights=x)
        (tensor([2., nan]), tensor([2.5000,    nan]))
        """
        return call_reducer(self, "mean", dim, options, keepdim)

    @_reducer
    def var(
        self,
        dim: Dims = None,
        unbiased: bool | None = None,
        keepdim: bool = False,
        **options: Unpack[Corrected],
    ) -> Total:
        """The variance, divided by the count less `correction`: NaN for an empty list.

        With `weights`, along the last axis or all of them, each item counts that many times.

        >>> Ragged.from_list([[1.0, None, 3.0], []]).var(axis=-1, correction=0)
        tensor([1., nan])
        """
        return call_reducer(self, "var", dim, options, keepdim, unbiased)

    @_reducer
    def std(
        self,
        dim: Dims = None,
        unbiased: bool | None = None,
        keepdim: bool = False,
        **options: Unpack[Corrected],
    ) -> Total:
        """The square root of `var`.

        >>> Ragged.from_list([[1.0, None, 3.0], []]).std(axis=-1)
        tensor([1.4142,    nan])
        """
        return call_reducer(self, "std", dim, options, keepdim, unbiased)

    @_reducer
    def logsumexp(
        self, dim: Dims = None, keepdim: bool = False, **options: Unpack[Skipping]
    ) -> Total:
        """The logarithm of the summed exponentials, without overflow: -inf for an empty list.

        >>> Ragged.from_list([[1000.0], []]).logsumexp(axis=-1)
        tensor([1000.,  -inf])
        """
        return call_reducer(self, "logsumexp", dim, options, keepdim)

    @_reducer
    def min(self, dim: Dims = None, keepdim: bool = False, **options: Unpack[Seeded]) -> Found:
        """The least item, or `initial` if that is less: missing for an empty list.

        >>> Ragged.from_list([[1.0, None, 3.0], []]).min(axis=-1).tolist()
        [1.0, None]
        """
        found = call_reducer(self, "min", dim, options, keepdim)
        return in_place_of_pair(found, "min", dim is not None)

    @_reducer
    def max(self, dim: Dims = None, keepdim: bool = False, **options: Unpack[Seeded]) -> Found:
        """The greatest item, or `initial` if that is greater: missing for an empty list.

        Unlike torch's it gives no indices, so after a `dim` its result refuses `[0]` and unpacking.

        >>> Ragged.from_list([[1.0, None, 3.0], []]).max(axis=-1, initial=5).tolist()
        [5.0, None]
        """
        found = call_reducer(self, "max", dim, options, keepdim)
        return in_place_of_pair(found, "max", dim is not None)

    @_reducer
    def amin(self, dim: Dims = None, keepdim: bool = False, **options: Unpack[Seeded]) -> Found:
        """`min`, under the name that gives the values alone in torch too."""
        return call_reducer(self, "min", dim, options, keepdim)

    @_reducer
    def amax(self, dim: Dims = None, keepdim: bool = False, **options: Unpack[Seeded]) -> Found:
        """`max`, under the name that gives the values alone in torch too."""
        return call_reducer(self, "max", dim, options, keepdim)

    @_reducer
    def ptp(self, axis: int | None = None, **options: Unpack[NotInTorch]) -> Found:
        """The greatest item less the least: missing for an empty list.

        >>> Ragged.from_list([[1.0, None, 3.0], []]).ptp(axis=-1).tolist()
        [2.0, None]
        """
        return call_with_axis(self, "ptp", axis, options)

    @_reducer
    def argmin(self, dim: Dims = None, keepdim: bool = False, **options: Unpack[Skipping]) -> Found:
        """The position of the first least item or NaN: missing for an empty list.

        >>> Ragged.from_list([[1.0, None, 3.0], []]).argmin(axis=-1).tolist()
        [0, None]
        """
        return call_reducer(self, "argmin", dim, options, keepdim)

    @_reducer
    def argmax(self, dim: Dims = None, keepdim: bool = False, **options: Unpack[Skipping]) -> Found:
        """The position of the first greatest item or NaN: missing for an empty list.

        >>> x = Ragged.from_list([[1.0, None, 3.0], []])
        >>> x[x.argmax(axis=-1, keepdims=True)].tolist()
        [[3.0], [None]]
        """
        return call_reducer(self, "argmax", dim, options, keepdim)

    @_reducer
    def count(self, axis: int | None = None, **options: Unpack[NotInTorch]) -> Total:
        """The number of items that are present: numbers, strings or records.

        >>> Ragged.from_list([[1.0, None, 3.0], []]).count(axis=-1)
        tensor([2, 0])
        """
        return call_with_axis(self, "count", axis, options)

    @_reducer
    def count_nonzero(
        self, dim: Dims = None, keepdim: bool = False, **options: Unpack[Plain]
    ) -> Total:
        """The number of items that are not zero.

        >>> Ragged.from_list([[0, 7], []]).count_nonzero(axis=-1)
        tensor([1, 0])
        """
        return call_reducer(self, "count_nonzero", dim, options, keepdim)

    @_reducer
    def any(self, dim: Dims = None, keepdim: bool = False, **options: Unpack[Plain]) -> Total:
        """Whether some item is not zero: false for an empty list.

        >>> Ragged.from_list([[0, 7], []]).any(axis=-1)
        tensor([ True, False])
        """
        return call_reducer(self, "any", dim, options, keepdim)

    @_reducer
    def all(self, dim: Dims = None, keepdim: bool = False, **options: Unpack[Plain]) -> Total:
        """Whether no item is zero: true for an empty list.

        >>> Ragged.from_list([[0, 7], []]).all(axis=-1)
        tensor([False,  True])
        """
        return call_reducer(self, "all", dim, options, keepdim)
