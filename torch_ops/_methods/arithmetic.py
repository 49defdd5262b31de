"""Operators and their named forms, item by item."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, Literal

import torch
from torch import Tensor
from typing_extensions import Self

from .._algorithms import elementwise, layers, torch_protocol
from .._algorithms.compare import compare
from .._algorithms.elementwise import pointwise
from .._algorithms.operands import as_operand, astype
from .._columns.merged import MergedLists
from .tensor_index import TensorIndex
from .tensor_methods import Operand, TensorMethods


class Arithmetic(TensorIndex, TensorMethods[Operand]):
    """Python's operators, their named forms and a tensor's pointwise methods work item by item.

    Missing items and lists give missing results, and dtypes are torch's.
    """

    __hash__ = object.__hash__

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        """Serves torch's functions and layers that take containers, and `tensor[container]`."""
        if any([issubclass(kind, MergedLists) for kind in types]):  # noqa: C419
            return NotImplemented  # which leaves the call to that class
        return torch_protocol.call(func, args, kwargs or {})

    def map(self, function: Callable[..., Tensor], *others: Operand) -> Self:
        """`function` of all the items as one tensor, and of `others` lined up with them.

        Each operand comes with a row per item and its own trailing dimensions. A plain tensor has a
        row per list, and outside any list comes as it is. The function gets the items of all lists
        together, so it must treat each row on its own. It may change the trailing dimensions.

        >>> points = Ragged.from_counts(torch.tensor([[1, 2], [3, 4]]), torch.tensor([1, 1]))
        >>> points.map(lambda p, scale: p[:, 0] * scale, torch.tensor([10, 100])).tolist()
        [[10], [300]]
        """
        return elementwise.map_items(self, function, others, may_write=True)

    def astype(self, dtype: torch.dtype) -> Self:
        """The same column with its numbers converted to `dtype`.

        >>> Ragged.from_list([[1.5], []]).astype(torch.int32)
        Ragged([[1], []], dtype=torch.int32)
        """
        return astype(self, dtype)

    def add(self, other: Operand) -> Self:
        """`self + other`.

        Beside a `Ragged`, a tensor with no more dimensions than an item is the same for each item.
        With one more it has a row per list, and so it has with a 1 at each list level.

        >>> (Ragged.from_list([[1, 2], [None]]) + torch.tensor([10, 20])).tolist()
        [[11, 12], [None]]
        """
        return pointwise(operator.add, (self, as_operand(other)))

    def sub(self, other: Operand) -> Self:
        """`self - other`."""
        return pointwise(operator.sub, (self, as_operand(other)))

    def mul(self, other: Operand) -> Self:
        """`self * other`."""
        return pointwise(operator.mul, (self, as_operand(other)))

    def div(
        self, other: Operand, *, rounding_mode: Literal["trunc", "floor"] | None = None
    ) -> Self:
        """`self / other`, or that rounded as in torch."""
        if rounding_mode is None:
            return pointwise(operator.truediv, (self, as_operand(other)))
        return torch.div(self, as_operand(other), rounding_mode=rounding_mode)  # type: ignore[arg-type]

    def floor_divide(self, other: Operand) -> Self:
        """`self // other`."""
        return pointwise(operator.floordiv, (self, as_operand(other)), guard=True)

    def remainder(self, other: Operand) -> Self:
        """`self % other`."""
        return pointwise(operator.mod, (self, as_operand(other)), guard=True)

    def pow(self, other: Operand) -> Self:
        """`self ** other`."""
        return pointwise(operator.pow, (self, as_operand(other)))

    def matmul(self, other: Tensor) -> Self:
        """`self @ other`: each item, a vector or a matrix, times one weight.

        >>> (Ragged.from_counts(torch.ones(2, 3), torch.tensor([2])) @ torch.ones(3)).tolist()
        [[3.0, 3.0]]
        """
        return layers.matmul(self, other)

    def bitwise_and(self, other: Operand) -> Self:
        """`self & other`."""
        return pointwise(operator.and_, (self, as_operand(other)), open_as=torch.bool)

    def bitwise_or(self, other: Operand) -> Self:
        """`self | other`."""
        return pointwise(operator.or_, (self, as_operand(other)), open_as=torch.bool)

    def bitwise_xor(self, other: Operand) -> Self:
        """`self ^ other`."""
        return pointwise(operator.xor, (self, as_operand(other)), open_as=torch.bool)

    def bitwise_left_shift(self, other: Operand) -> Self:
        """`self << other`."""
        return pointwise(operator.lshift, (self, as_operand(other)), open_as=torch.int64)

    def bitwise_right_shift(self, other: Operand) -> Self:
        """`self >> other`."""
        return pointwise(operator.rshift, (self, as_operand(other)), open_as=torch.int64)

    def eq(self, other: Operand | str | bytes) -> Self:
        """`self == other`, of numbers or of strings."""
        return compare(operator.eq, self, other)

    def ne(self, other: Operand | str | bytes) -> Self:
        """`self != other`, of numbers or of strings."""
        return compare(operator.ne, self, other)

    def lt(self, other: Operand) -> Self:
        """`self < other`."""
        return pointwise(operator.lt, (self, as_operand(other)))

    def le(self, other: Operand) -> Self:
        """`self <= other`."""
        return pointwise(operator.le, (self, as_operand(other)))

    def gt(self, other: Operand) -> Self:
        """`self > other`."""
        return pointwise(operator.gt, (self, as_operand(other)))

    def ge(self, other: Operand) -> Self:
        """`self >= other`."""
        return pointwise(operator.ge, (self, as_operand(other)))

    def logical_and(self, other: Operand) -> Self:
        """Where both are nonzero."""
        return pointwise(torch.logical_and, (self, as_operand(other)))

    def logical_or(self, other: Operand) -> Self:
        """Where either is nonzero."""
        return pointwise(torch.logical_or, (self, as_operand(other)))

    def logical_xor(self, other: Operand) -> Self:
        """Where exactly one is nonzero."""
        return pointwise(torch.logical_xor, (self, as_operand(other)))

    def logical_not(self) -> Self:
        """Where the items are zero."""
        return pointwise(torch.logical_not, (self,))

    def bitwise_not(self) -> Self:
        """`~self`."""
        return pointwise(torch.bitwise_not, (self,), open_as=torch.bool)

    def neg(self) -> Self:
        """`-self`."""
        return pointwise(torch.neg, (self,))

    def abs(self) -> Self:
        """`abs(self)`."""
        return pointwise(torch.abs, (self,))

    __add__ = add
    __sub__ = sub
    __mul__ = mul
    __truediv__ = div
    __floordiv__ = floor_divide
    __mod__ = remainder
    __pow__ = pow
    __matmul__ = matmul
    __and__ = bitwise_and
    __or__ = bitwise_or
    __xor__ = bitwise_xor
    __lshift__ = bitwise_left_shift
    __rshift__ = bitwise_right_shift
    __eq__ = eq  # type: ignore[assignment]
    __ne__ = ne  # type: ignore[assignment]
    __lt__ = lt
    __le__ = le
    __gt__ = gt
    __ge__ = ge
    __neg__ = neg
    __abs__ = abs
    __invert__ = bitwise_not

    def __radd__(self, other: Operand) -> Self:
        """`other + self`."""
        return pointwise(operator.add, (as_operand(other), self))

    def __rsub__(self, other: Operand) -> Self:
        """`other - self`."""
        return pointwise(operator.sub, (as_operand(other), self))

    def __rmul__(self, other: Operand) -> Self:
        """`other * self`."""
        return pointwise(operator.mul, (as_operand(other), self))

    def __rtruediv__(self, other: Operand) -> Self:
        """`other / self`."""
        return pointwise(operator.truediv, (as_operand(other), self))

    def __rfloordiv__(self, other: Operand) -> Self:
        """`other // self`."""
        return pointwise(operator.floordiv, (as_operand(other), self), guard=True)

    def __rmod__(self, other: Operand) -> Self:
        """`other % self`."""
        return pointwise(operator.mod, (as_operand(other), self), guard=True)

    def __rpow__(self, other: Operand) -> Self:
        """`other ** self`."""
        return pointwise(operator.pow, (as_operand(other), self))

    def __rand__(self, other: Operand) -> Self:
        """`other & self`."""
        return pointwise(operator.and_, (as_operand(other), self), open_as=torch.bool)

    def __ror__(self, other: Operand) -> Self:
        """`other | self`."""
        return pointwise(operator.or_, (as_operand(other), self), open_as=torch.bool)

    def __rxor__(self, other: Operand) -> Self:
        """`other ^ self`."""
        return pointwise(operator.xor, (as_operand(other), self), open_as=torch.bool)

    def __rlshift__(self, other: Operand) -> Self:
        """`other << self`."""
        return pointwise(operator.lshift, (as_operand(other), self), open_as=torch.int64)

    def __rrshift__(self, other: Operand) -> Self:
        """`other >> self`."""
        return pointwise(operator.rshift, (as_operand(other), self), open_as=torch.int64)
