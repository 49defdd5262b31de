"""The answer to `__torch_function__`: the functions that take containers, and who serves each."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._columns.kind import AnyColumn, Kind
from .._columns.ragged import visible_content
from . import attention, dense_dims, derivatives, distinct, layers, losses, pool
from . import torch_signatures as signatures
from .elementwise import pointwise
from .indexing import index_tensor
from .levels import as_lists, depth_of, merged_levels
from .operands import Operand
from .where import where

# By name, since Dynamo does not know torch's Python functions by identity in every release.
_POINTWISE = frozenset(
    """
    abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_not bitwise_or bitwise_xor
    ceil clamp clamp_max clamp_min clip cos cosh div eq erf exp exp2 expm1 floor floor_divide fmod
    ge gt hypot isfinite isinf isnan le log log10 log1p log2 logical_and logical_not logical_or
    logical_xor lt maximum minimum mul nan_to_num ne neg pow reciprocal relu remainder round rsqrt
    sigmoid sign sin sinh sqrt square sub tan tanh true_divide trunc
    copysign deg2rad erfc erfinv frac heaviside isclose isneginf isposinf lerp lgamma log_sigmoid
    logaddexp logit masked_fill rad2deg signbit sinc xlogy addcdiv addcmul clone detach positive
    bitwise_left_shift bitwise_right_shift __lshift__ __rshift__
    alpha_dropout celu dropout elu gelu hardshrink hardsigmoid hardswish hardtanh leaky_relu mish
    relu6 rrelu selu silu softplus softshrink softsign tanhshrink threshold _threshold
    __add__ __and__ __eq__ __floordiv__ __ge__ __gt__ __le__ __lt__ __mod__ __mul__ __ne__ __or__
    __pow__ __sub__ __truediv__ __xor__
""".split()  # noqa: SIM905
)
_DIVIDING = ("div", "floor_divide", "fmod", "remainder", "__floordiv__", "__mod__")

# Where `torch.nn.functional` has `inplace`. Dynamo hands it over by place, as the modules give it.
_INPLACE_AT = {
    **dict.fromkeys(("relu", "relu6", "selu", "silu", "mish", "hardswish", "hardsigmoid"), 1),
    **dict.fromkeys(("elu", "celu", "leaky_relu"), 2),
    **dict.fromkeys(("dropout", "alpha_dropout", "hardtanh", "threshold", "_threshold"), 3),
    "rrelu": 4,
}


def _where(condition: Operand, input: Operand, other: Operand) -> AnyColumn:
    """Has torch's names for the arguments."""
    return where(condition, input, other)


def _tensor_where(input: Operand, condition: Operand, other: Operand) -> AnyColumn:
    return where(condition, input, other)


def _isin(elements: AnyColumn, test_elements: AnyColumn, *, invert: bool = False) -> AnyColumn:
    """Unlike the method, it takes all the items of lists as one set."""
    if depth_of(test_elements) > 0:
        test_elements = visible_content(merged_levels(as_lists(test_elements)))
    found = distinct.isin(elements, test_elements)
    return pointwise(torch.logical_not, (found,)) if invert else found


# Each takes the arguments of torch's function.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{
        name: signatures.reducer(name)
        for name in "sum prod mean logsumexp argmin argmax count_nonzero any all".split()  # noqa: SIM905
    },
    **{name: signatures.scan(name) for name in ("softmax", "log_softmax", "cumsum", "cumprod")},
    **{name: signatures.running_extreme(name) for name in ("cummax", "cummin")},
    **dict.fromkeys(("cat", "concat", "concatenate"), signatures.cat),
    **losses.BY_NAME,
    "__getitem__": index_tensor,
    "addmm": layers.addmm,
    "amax": signatures.reducer("max"),
    "amin": signatures.reducer("min"),
    "argsort": signatures.argsort,
    "batch_norm": layers.batch_norm,
    "bucketize": layers.bucketize,
    "diff": signatures.diff,
    "embedding": pool.embedding,
    "embedding_bag": pool.embedding_bag,
    "flatten": signatures.flatten,
    "flip": signatures.flip,
    "glu": layers.glu,
    "grad": derivatives.grad,
    "isin": _isin,
    "layer_norm": layers.layer_norm,
    "linear": layers.linear,
    "matmul": layers.matmul,
    "max": signatures.min_or_max("max", torch.maximum),
    "min": signatures.min_or_max("min", torch.minimum),
    "mm": layers.matmul,
    "nanmean": signatures.reducer("mean", skip_nan=True),
    "nansum": signatures.reducer("sum", skip_nan=True),
    "normalize": layers.normalize,
    "one_hot": layers.one_hot,
    "pad": dense_dims.pad,
    "permute": dense_dims.permute,
    "prelu": layers.prelu,
    "quantile": signatures.quantile,
    "reshape": lambda input, shape: input.reshape(shape),
    "rms_norm": layers.rms_norm,
    "roll": signatures.roll,
    "scaled_dot_product_attention": attention.scaled_dot_product_attention,
    "searchsorted": signatures.searchsorted,
    "sort": signatures.sort,
    "stack": dense_dims.stack,
    "std": signatures.var_or_std("std"),
    "topk": signatures.topk,
    "var": signatures.var_or_std("var"),
}
WITH_WEIGHTS = frozenset(("linear", "addmm", "matmul", "mm", "layer_norm", "rms_norm"))
"""Layers whose tensors after the first argument are the same for all items."""
BY_ITEM = _POINTWISE | WITH_WEIGHTS
"""The functions that treat each item by itself, whatever their arguments."""

_NUMPY_NAMES = {"axis": "dim", "keepdims": "keepdim"}  # which torch takes too


def _require_plain(name: str, options: Sequence[object]) -> None:
    if any([isinstance(option, Kind) for option in options]):  # noqa: C419
        raise TypeError(
            f"{name} takes a container only as its input: call fill_none() or item() on the others"
        )


def call(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    name = function.__name__
    by_place = len(args) > _INPLACE_AT.get(name, len(args)) and args[_INPLACE_AT[name]]
    if kwargs.get("out") is not None or kwargs.get("inplace", by_place):
        raise TypeError("containers are immutable, so `out` and `inplace` are not supported")
    if name in _POINTWISE:
        keys = list(kwargs)

        def on_tensors(*operands: Operand) -> torch.Tensor:
            keywords = dict(zip(keys, operands[len(args) :], strict=True))
            return function(*operands[: len(args)], **keywords)

        operands = (*args, *kwargs.values())
        open_as = torch.int64 if "shift" in name else torch.bool if "bitwise" in name else None
        return pointwise(on_tensors, operands, guard=name in _DIVIDING, open_as=open_as)
    if name == "where" and len(args) + len(kwargs) == 3:
        return (_where if function is torch.where else _tensor_where)(*args, **kwargs)
    kwargs = {_NUMPY_NAMES.get(key, key): value for key, value in kwargs.items() if key != "out"}
    if name in dense_dims.MOVING or name.endswith("_like") or name == "topk":
        _require_plain(name, [*args[1:], *[x for key, x in kwargs.items() if key != "input"]])
    if name in _FUNCTIONS:
        return _FUNCTIONS[name](*args, **kwargs)
    args = (kwargs.pop("input"), *args) if "input" in kwargs else args
    if name in dense_dims.MOVING:
        return dense_dims.move(name, *args, **kwargs)
    if name in dense_dims.COMPUTING:
        return dense_dims.compute(name, function, *args, **kwargs)
    if name.endswith("_like"):
        return dense_dims.like(function, *args, **kwargs)
    if name.startswith("linear_dynamic"):
        return layers.quantized_linear(function, *args, **kwargs)
    raise TypeError(
        f"torch's {name} does not take a container. Call it on x.to_padded(), and make lists of "
        "the result with Ragged.from_padded"
    )
