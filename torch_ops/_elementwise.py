"""Elementwise operations on `Ragged` and `Masked`."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from . import _concatenate, _line_up, _lookup, _python_lists, _rows
from . import _containers as c
from ._library import ops

Function = Callable[..., Any]

_POINTWISE_NAMES = """
    abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_not bitwise_or bitwise_xor
    ceil clamp clamp_max clamp_min clip cos cosh div eq erf exp exp2 expm1 floor floor_divide fmod
    ge gt hypot isfinite isinf isnan le log log10 log1p log2 logical_and logical_not logical_or
    logical_xor lt maximum minimum mul nan_to_num ne neg pow reciprocal relu remainder round rsqrt
    sigmoid sign sin sinh sqrt square sub tan tanh true_divide trunc where
    __add__ __and__ __eq__ __floordiv__ __ge__ __gt__ __le__ __lt__ __mod__ __mul__ __ne__ __or__
    __pow__ __sub__ __truediv__ __xor__
""".split()  # noqa: SIM905
_DIVIDING_NAMES = ("div", "floor_divide", "fmod", "remainder", "__floordiv__", "__mod__")


def _torch_functions(names: Sequence[str]) -> frozenset[Any]:
    of_tensors = (getattr(Tensor, name) for name in names if hasattr(Tensor, name))
    return frozenset((*of_tensors, *(getattr(torch, name) for name in names if "__" not in name)))


_POINTWISE = _torch_functions(_POINTWISE_NAMES)
_DIVIDING = _torch_functions(_DIVIDING_NAMES)


def _apply_to_lists(function: Function, operands: Sequence[Any], guard: bool) -> c.Ragged:
    at = 0
    for place, operand in enumerate(operands):
        at = place if _rows.depth(operand) > _rows.depth(operands[at]) else at
    lead, contents = _line_up.line_up(operands[at], [*operands[:at], *operands[at + 1 :]])
    contents.insert(at, lead.content)
    if isinstance(lead.content, c.Ragged):
        content = _apply_to_lists(
            function, _line_up.trim_operands(contents, lead.offsets, guard), guard
        )
    else:
        used = _rows.used_items(lead.offsets, _rows.rows(lead.content)) if guard else None
        content = _apply_to_items(function, contents, used)
    return c.Ragged(content, lead.offsets, lead.valid)


def _harmless(values: Tensor, safe: Tensor) -> Tensor:
    """`values` with a copy of a real item wherever `safe` is false, or 1 if there is none."""
    stand_in = values.new_ones(())
    if safe.dim() == 1:
        first = ops.argmax.default(safe, None, check=False)
        item = _rows.gather(values.detach(), first)
        stand_in = _rows.fill_where_not(_rows.gather(safe, first), item, stand_in)
    return _rows.fill_where_not(safe, values, stand_in)


def _numbers(operand: Any) -> Any:
    if isinstance(operand, c.Container):
        return _rows.values_of(operand, "an elementwise operation")  # type: ignore[arg-type]
    return operand


def _finish(result: Tensor, valid: Tensor | None) -> Any:
    if valid is not None and result.dim() < valid.dim():
        raise ValueError("dimensions with missing cells cannot be removed: call fill_none first")
    return _rows.with_valid(result, valid)


def _apply_to_items(function: Function, operands: Sequence[Any], used: Tensor | None) -> Any:
    """Every operand is a scalar or has a row per item. `used` is given if items need a guard."""
    valid = None
    for operand in operands:
        valid = _rows.both(valid, _rows.valid_of(operand))
    safe = None if used is None else _rows.both(valid, used)
    arguments = [_numbers(operand) for operand in operands]
    rank = max([x.dim() for x in arguments if isinstance(x, Tensor)])
    for place, argument in enumerate(arguments):
        if _line_up.has_rows(argument):
            argument = _rows.align_left(argument, rank)
            arguments[place] = argument if safe is None else _harmless(argument, safe)
    return _finish(function(*arguments), valid)


def _apply_to_masked(function: Function, operands: Sequence[Any], guard: bool) -> Any:
    """By torch's broadcasting, so that a result means the same whether or not it has a mask."""
    arguments = [_numbers(operand) for operand in operands]
    shape = torch.broadcast_shapes(*[x.shape for x in arguments if isinstance(x, Tensor)])
    valid: Any = None
    for operand in operands:
        if isinstance(operand, c.Masked):
            added = len(shape) - operand.values.dim()
            valid = _rows.both(valid, operand.valid.expand(shape[: added + operand.valid.dim()]))
    for place, operand in enumerate(operands):
        if guard and (isinstance(operand, c.Masked) or _line_up.has_rows(operand)):
            arguments[place] = _harmless(arguments[place].expand(shape), valid)
    return _finish(function(*arguments), valid)


def _leaf_values(operand: object) -> Tensor | None:
    leaf = _rows.leaf_of(operand)
    values = leaf.values if isinstance(leaf, c.Masked) else leaf
    return values if isinstance(values, Tensor) else None


def _needs_gradient(operand: object) -> bool:
    values = _leaf_values(operand)
    return values is not None and values.requires_grad


def _holds_integers(operand: object) -> bool:
    values = _leaf_values(operand)
    return values is not None and not values.is_floating_point()


def apply(function: Function, operands: Sequence[Any], guard: bool = False) -> Any:
    """`function` of the operands' items.

    Under `guard`, and whenever gradients flow, unused and missing items are first replaced: what
    is stored there could divide by zero, or put NaN into a gradient.
    """
    guard = guard or (torch.is_grad_enabled() and any(_needs_gradient(x) for x in operands))
    if any(isinstance(x, c.Ragged) for x in operands):
        return _apply_to_lists(function, operands, guard)
    return _apply_to_masked(function, operands, guard)


def _compare_strings(x: Any, other: Any, function: Function) -> Any:
    """Compares codes, which are equal exactly where the strings are."""
    ours = _rows.leaf_of(x)
    if isinstance(other, (str, bytes)):
        codes = _lookup.index_in(ours, _python_lists.one_string(other, ours.device))
        return function(_rows.with_leaf(x, _rows.with_valid(codes, ours.valid)), 0)
    theirs = _lookup.strings_of(other, "what strings are compared with")
    _rows.require_same_size(other.rows, x.rows, "operands must have as many rows")
    joined = _concatenate.concatenate([ours, theirs])
    (_, _, codes), _ = joined.unique(capacity=joined.rows, check=False)
    return function(
        _rows.with_leaf(x, _rows.with_valid(codes.narrow(0, 0, ours.rows), ours.valid)),
        _rows.with_leaf(
            other, _rows.with_valid(codes.narrow(0, ours.rows, theirs.rows), theirs.valid)
        ),
    )


def _unary(function: Function) -> Callable[[Any], Any]:
    def method(x: Any) -> Any:
        return apply(function, (x,))

    return method


def _binary(function: Function, *, reflected: bool = False, guard: bool = False) -> Function:
    def method(x: Any, other: Any) -> Any:
        if not isinstance(other, (bool, int, float, complex, Tensor, c.Container, *_SYMBOLS)):
            if not hasattr(other, "__array__") or other.ndim > 0:
                raise TypeError(
                    "an operand must be a number, a tensor or a container, but is "
                    f"{type(other).__name__}"
                )
            other = other.item()
        return apply(function, (other, x) if reflected else (x, other), guard)

    return method


_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)


def _equality(function: Function) -> Function:
    of_numbers = _binary(function)

    def method(x: Any, other: Any) -> Any:
        if isinstance(_rows.leaf_of(x), c.Strings):
            return _compare_strings(x, other, function)
        return of_numbers(x, other)

    return method


equal, not_equal = _equality(operator.eq), _equality(operator.ne)


class Arithmetic:
    """Operators and their named forms. Missing items and lists give missing results."""

    __hash__ = object.__hash__

    @classmethod
    def __torch_function__(
        cls, func: Function, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func not in _POINTWISE:
            return NotImplemented
        names = list(kwargs or ())
        if "out" in names:
            raise TypeError("containers are immutable, so `out` is not supported")

        def call(*operands: Any) -> Any:
            keywords = dict(zip(names, operands[len(args) :], strict=True))
            return func(*operands[: len(args)], **keywords)

        return apply(call, (*args, *(kwargs[name] for name in names)), func in _DIVIDING)

    def map(self, function: Function, *others: Any) -> Any:
        """`function` of all the items as one tensor, and of `others` lined up with them.

        It must treat each row on its own and keep their number; it may change trailing dimensions.
        """

        has_rows = not isinstance(self, c.Masked) or self.valid.dim() > 0

        def checked(*tensors: Tensor) -> Tensor:
            result = function(*tensors)
            if not isinstance(result, Tensor) or (has_rows and result.dim() == 0):
                raise TypeError("map's function must return a tensor with a row per item")
            if has_rows:
                torch._check(
                    result.shape[0] == tensors[0].shape[0],
                    lambda: "map's function must return a tensor with a row per item",
                )
            return result

        # The function may hold parameters, or index or divide by integers; none of it shows here.
        operands = (self, *others)
        guard = torch.is_grad_enabled() or any(_holds_integers(x) for x in operands)
        return apply(checked, operands, guard)

    def astype(self, dtype: torch.dtype) -> Any:
        leaf = _rows.leaf_of(self)
        values = _rows.values_of(leaf, "astype").to(dtype)
        return _rows.with_leaf(self, _rows.with_valid(values, _rows.valid_of(leaf)))

    __add__ = add = _binary(operator.add)
    __sub__ = sub = _binary(operator.sub)
    __mul__ = mul = _binary(operator.mul)
    __truediv__ = div = _binary(operator.truediv)
    __floordiv__ = floor_divide = _binary(operator.floordiv, guard=True)
    __mod__ = remainder = _binary(operator.mod, guard=True)
    __pow__ = pow = _binary(operator.pow)
    __and__ = bitwise_and = _binary(operator.and_)
    __or__ = bitwise_or = _binary(operator.or_)
    __xor__ = bitwise_xor = _binary(operator.xor)

    __radd__ = _binary(operator.add, reflected=True)
    __rsub__ = _binary(operator.sub, reflected=True)
    __rmul__ = _binary(operator.mul, reflected=True)
    __rtruediv__ = _binary(operator.truediv, reflected=True)
    __rfloordiv__ = _binary(operator.floordiv, reflected=True, guard=True)
    __rmod__ = _binary(operator.mod, reflected=True, guard=True)
    __rpow__ = _binary(operator.pow, reflected=True)
    __rand__ = _binary(operator.and_, reflected=True)
    __ror__ = _binary(operator.or_, reflected=True)
    __rxor__ = _binary(operator.xor, reflected=True)

    __eq__ = eq = equal
    __ne__ = ne = not_equal
    __lt__ = lt = _binary(operator.lt)
    __le__ = le = _binary(operator.le)
    __gt__ = gt = _binary(operator.gt)
    __ge__ = ge = _binary(operator.ge)

    logical_and = _binary(torch.logical_and)
    logical_or = _binary(torch.logical_or)
    logical_xor = _binary(torch.logical_xor)
    logical_not = _unary(torch.logical_not)
    __invert__ = bitwise_not = _unary(torch.bitwise_not)
    __neg__ = neg = _unary(torch.neg)
    __abs__ = abs = _unary(torch.abs)
