"""A tensor's pointwise methods and casts."""

from __future__ import annotations

import builtins
from typing import Generic, TypeVar

import torch
from typing_extensions import Self

from .._algorithms.elementwise import pointwise
from .._algorithms.missing import nan_to_none
from .._algorithms.operands import as_operand, astype
from .._algorithms.where import where
from .._columns.kind import Kind

Operand = TypeVar("Operand")
"""A number, a tensor, or a container with no more list levels than the result."""


class TensorMethods(Kind, Generic[Operand]):
    def dim(self) -> builtins.int:
        """The rows, list levels and dense dimensions, as torch would count them.

        >>> Ragged.from_counts(torch.ones(3, 8), torch.tensor([2, 1])).dim()
        3
        """
        return self._dimensions()

    def nan_to_none(self) -> Self:
        """The same column, in which NaN is missing.

        >>> Ragged.from_list([[1.0, torch.nan]]).nan_to_none().tolist()
        [[1.0, None]]
        """
        return nan_to_none(self)

    def nan_to_num(
        self,
        nan: builtins.float = 0.0,
        posinf: builtins.float | None = None,
        neginf: builtins.float | None = None,
    ) -> Self:
        """Numbers in place of NaN and the infinities: by default 0, and the dtype's extremes."""
        return pointwise(lambda items: items.nan_to_num(nan, posinf, neginf), (self,))

    def clamp(self, min: Operand | None = None, max: Operand | None = None) -> Self:
        """Each item, brought within the bounds that are given.

        >>> Ragged.from_list([[1, 5], [7]]).clamp(2, 6).tolist()
        [[2, 5], [6]]
        """
        bounds = [None if bound is None else as_operand(bound) for bound in (min, max)]
        return pointwise(torch.clamp, (self, *bounds))

    def clamp_min(self, min: Operand) -> Self:
        """`clamp(min=min)`."""
        return self.clamp(min=min)

    def clamp_max(self, max: Operand) -> Self:
        """`clamp(max=max)`."""
        return self.clamp(max=max)

    def masked_fill(self, mask: Operand, value: Operand) -> Self:
        """`torch.where(mask, value, self)`."""
        return where(as_operand(mask), as_operand(value), self)

    def maximum(self, other: Operand) -> Self:
        """The greater of each item and `other`."""
        return pointwise(torch.maximum, (self, as_operand(other)))

    def minimum(self, other: Operand) -> Self:
        """The lesser of each item and `other`."""
        return pointwise(torch.minimum, (self, as_operand(other)))

    def atan2(self, other: Operand) -> Self:
        """The angle of the point (`other`, `self`)."""
        return pointwise(torch.atan2, (self, as_operand(other)))

    def hypot(self, other: Operand) -> Self:
        """`sqrt(self ** 2 + other ** 2)`."""
        return pointwise(torch.hypot, (self, as_operand(other)))

    def exp(self) -> Self:
        """e to the power of each item."""
        return pointwise(torch.exp, (self,))

    def expm1(self) -> Self:
        """`exp() - 1`, accurate near 0."""
        return pointwise(torch.expm1, (self,))

    def log(self) -> Self:
        """The natural logarithm."""
        return pointwise(torch.log, (self,))

    def log1p(self) -> Self:
        """`log(1 + self)`, accurate near 0."""
        return pointwise(torch.log1p, (self,))

    def log2(self) -> Self:
        """The logarithm to base 2."""
        return pointwise(torch.log2, (self,))

    def log10(self) -> Self:
        """The logarithm to base 10."""
        return pointwise(torch.log10, (self,))

    def sqrt(self) -> Self:
        """The square root."""
        return pointwise(torch.sqrt, (self,))

    def rsqrt(self) -> Self:
        """`1 / sqrt()`."""
        return pointwise(torch.rsqrt, (self,))

    def square(self) -> Self:
        """`self * self`."""
        return pointwise(torch.square, (self,))

    def reciprocal(self) -> Self:
        """`1 / self`."""
        return pointwise(torch.reciprocal, (self,))

    def sin(self) -> Self:
        """The sine."""
        return pointwise(torch.sin, (self,))

    def cos(self) -> Self:
        """The cosine."""
        return pointwise(torch.cos, (self,))

    def tan(self) -> Self:
        """The tangent."""
        return pointwise(torch.tan, (self,))

    def asin(self) -> Self:
        """The inverse sine."""
        return pointwise(torch.asin, (self,))

    def acos(self) -> Self:
        """The inverse cosine."""
        return pointwise(torch.acos, (self,))

    def atan(self) -> Self:
        """The inverse tangent."""
        return pointwise(torch.atan, (self,))

    def sinh(self) -> Self:
        """The hyperbolic sine."""
        return pointwise(torch.sinh, (self,))

    def cosh(self) -> Self:
        """The hyperbolic cosine."""
        return pointwise(torch.cosh, (self,))

    def tanh(self) -> Self:
        """The hyperbolic tangent."""
        return pointwise(torch.tanh, (self,))

    def asinh(self) -> Self:
        """The inverse hyperbolic sine."""
        return pointwise(torch.asinh, (self,))

    def acosh(self) -> Self:
        """The inverse hyperbolic cosine."""
        return pointwise(torch.acosh, (self,))

    def atanh(self) -> Self:
        """The inverse hyperbolic tangent."""
        return pointwise(torch.atanh, (self,))

    def erf(self) -> Self:
        """The error function."""
        return pointwise(torch.erf, (self,))

    def sigmoid(self) -> Self:
        """The logistic function."""
        return pointwise(torch.sigmoid, (self,))

    def relu(self) -> Self:
        """Each item, or 0 if that is greater."""
        return pointwise(torch.relu, (self,))

    def floor(self) -> Self:
        """Rounded down."""
        return pointwise(torch.floor, (self,))

    def ceil(self) -> Self:
        """Rounded up."""
        return pointwise(torch.ceil, (self,))

    def round(self) -> Self:
        """Rounded to the nearest whole number, and a half to the even one."""
        return pointwise(torch.round, (self,))

    def trunc(self) -> Self:
        """Rounded towards 0."""
        return pointwise(torch.trunc, (self,))

    def sign(self) -> Self:
        """-1, 0 or 1."""
        return pointwise(torch.sign, (self,))

    def isnan(self) -> Self:
        """Where the items are NaN."""
        return pointwise(torch.isnan, (self,))

    def isinf(self) -> Self:
        """Where the items are infinite."""
        return pointwise(torch.isinf, (self,))

    def isfinite(self) -> Self:
        """Where the items are neither infinite nor NaN."""
        return pointwise(torch.isfinite, (self,))

    def double(self) -> Self:
        """`astype(torch.float64)`."""
        return astype(self, torch.float64)

    def float(self) -> Self:
        """`astype(torch.float32)`."""
        return astype(self, torch.float32)

    def half(self) -> Self:
        """`astype(torch.float16)`."""
        return astype(self, torch.float16)

    def bfloat16(self) -> Self:
        """`astype(torch.bfloat16)`."""
        return astype(self, torch.bfloat16)

    def long(self) -> Self:
        """`astype(torch.int64)`."""
        return astype(self, torch.int64)

    def int(self) -> Self:
        """`astype(torch.int32)`."""
        return astype(self, torch.int32)

    def bool(self) -> Self:
        """`astype(torch.bool)`."""
        return astype(self, torch.bool)
