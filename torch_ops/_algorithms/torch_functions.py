"""The functions of torch that take containers, and what they do with them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .elementwise import pointwise
from .select import index_tensor
from .where import where

# By name, since Dynamo does not know torch's Python functions by identity in every release.
_POINTWISE = frozenset(
    """
    abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_not bitwise_or bitwise_xor
    ceil clamp clamp_max clamp_min clip cos cosh div eq erf exp exp2 expm1 floor floor_divide fmod
    ge gt hypot isfinite isinf isnan le log log10 log1p log2 logical_and logical_not logical_or
    logical_xor lt maximum minimum mul nan_to_num ne neg pow reciprocal relu remainder round rsqrt
    sigmoid sign sin sinh sqrt square sub tan tanh true_divide trunc
    __add__ __and__ __eq__ __floordiv__ __ge__ __gt__ __le__ __lt__ __mod__ __mul__ __ne__ __or__
    __pow__ __sub__ __truediv__ __xor__
""".split()  # noqa: SIM905
)
_DIVIDING = ("div", "floor_divide", "fmod", "remainder", "__floordiv__", "__mod__")

# Dynamo turns `x - tensor` into `tensor.__rsub__(x)`, without asking `x` first.
_REFLECTED = {
    "__rsub__": operator.sub,
    "__rdiv__": operator.truediv,
    "__rtruediv__": operator.truediv,
    "__rfloordiv__": operator.floordiv,
    "__rmod__": operator.mod,
    "__rpow__": operator.pow,
}


def _where(condition: Any, input: Any, other: Any) -> Any:
    """Has torch's names for the arguments."""
    return where(condition, input, other)


def _tensor_where(input: Any, condition: Any, other: Any) -> Any:
    return where(condition, input, other)


def call(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """The answer to `__torch_function__`."""
    if "out" in kwargs or kwargs.get("inplace", False):
        raise TypeError("containers are immutable, so `out` and `inplace` are not supported")
    name = function.__name__
    if name in _POINTWISE:
        keys = list(kwargs)

        def on_tensors(*operands: Any) -> Any:
            keywords = dict(zip(keys, operands[len(args) :], strict=True))
            return function(*operands[: len(args)], **keywords)

        operands = (*args, *kwargs.values())
        divides, bitwise = name in _DIVIDING, name.startswith("bitwise")
        return pointwise(on_tensors, operands, divides=divides, bitwise=bitwise)
    if name in _REFLECTED:
        forward = _REFLECTED[name]
        divides = name in ("__rfloordiv__", "__rmod__")
        return pointwise(forward, (args[1], args[0]), divides=divides)
    if name == "where" and len(args) + len(kwargs) == 3:
        return (_where if function is torch.where else _tensor_where)(*args, **kwargs)
    if name == "__getitem__":
        return index_tensor(*args)
    return NotImplemented
