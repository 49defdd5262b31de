"""Has Dynamo apply Python's operators to containers as Python does.

By itself it asks a class of ours for only some of them. It fails on the others, or compares a
container with a symbolic number by identity.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import torch

from .scope import container_class, wraps

_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()  # noqa: SIM905
_MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}

# For each operator, the methods that Python tries in turn: in place, of the left, and of the right.
_METHODS: dict[Any, tuple[str, str, str]] = {
    **{getattr(operator, f"__{op}__"): ("", op, f"r{op}") for op in _ARITHMETIC},
    **{getattr(operator, f"__i{op}__"): (f"i{op}", op, f"r{op}") for op in _ARITHMETIC},
    **{getattr(operator, op): ("", op, mirror) for op, mirror in _MIRRORED.items()},
    **{getattr(operator, op): ("", op, "") for op in ("neg", "pos", "invert", "abs")},
    abs: ("", "abs", ""),
    pow: ("", "pow", "rpow"),
    divmod: ("", "divmod", "rdivmod"),
}


def _call_method(owner: object, name: str, *others: object) -> object:
    return getattr(owner, name)(*others)


def _defers_to_containers(variable: Any, function: Any) -> bool:
    """Whether Python would pass over this left operand, and ask the container on the right."""
    from torch._dynamo.variables import ConstantVariable, NumpyNdarrayVariable, SymNodeVariable

    in_place, name, _ = _METHODS[function]
    if isinstance(variable, (SymNodeVariable, NumpyNdarrayVariable)):
        return True
    if variable.is_tensor():  # which otherwise reaches the container by `__torch_function__`
        return in_place != ""
    if isinstance(variable, ConstantVariable):  # `%` on text formats it
        return name != "mod" or not isinstance(variable.value, (str, bytes))
    return False


def _attempts(function: Any, operands: Sequence[Any]) -> list[tuple[Any, str, Sequence[Any]]]:
    """The method calls that Python would try, each as an owner, a name and its arguments."""
    in_place, forward, reflected = (f"__{name}__" for name in _METHODS[function])
    left, right = container_class(operands[0]), container_class(operands[-1])
    if left is None and (right is None or not _defers_to_containers(operands[0], function)):
        return []
    order = [(left, forward, operands), (right, reflected, operands[::-1])]
    if left and right and left is not right and issubclass(right, left):
        is_comparison = _METHODS[function][1] in _MIRRORED
        if is_comparison or getattr(right, reflected, None) is not getattr(left, reflected, None):
            order.reverse()
    return [
        (owner, name, others)
        for cls, name, (owner, *others) in [(left, in_place, operands), *order]
        if inspect.isfunction(getattr(cls, name, None))
    ]


def _index_tensor(table: Any, key: Any, container: Any) -> object:
    return container.__torch_function__(torch.Tensor.__getitem__, (), (table, key))


def _with_containers_in_index(fallback: Callable[..., Any]) -> Callable[..., Any]:
    """Dynamo does not look into the tuple of `tensor[i, j]`."""

    def handler(tx: Any, operands: Sequence[Any], options: dict[str, Any]) -> Any:
        from torch._dynamo.variables import VariableTracker

        containers = [key for key in operands[1].items if container_class(key)]
        if not (operands[0].is_tensor() and containers):
            return fallback(tx, operands, options)
        index = VariableTracker.build(tx, _index_tensor)
        return index.call_function(tx, [*operands, containers[0]], {})

    return handler


def ask_containers(builtin: ModuleType) -> None:
    # Dynamo has already bound `call_function` for the comparisons, but looks this up on each call.
    @wraps(builtin.BuiltinVariable, "_make_handler")
    def _(original: Callable[..., Any], function: Any, types: list[type], named: bool) -> Any:
        from torch._dynamo.variables import (
            TupleVariable,
            UserDefinedObjectVariable,
            VariableTracker,
        )

        fallback = original(function, types, named)
        if function is operator.getitem and len(types) == 2 and types[1] is TupleVariable:
            return _with_containers_in_index(fallback)
        has_object = any(issubclass(cls, UserDefinedObjectVariable) for cls in types)
        if function not in _METHODS or named or len(types) > 2 or not has_object:
            return fallback

        def handler(tx: Any, operands: Sequence[Any], options: dict[str, Any]) -> Any:
            for owner, name, others in _attempts(function, operands):
                arguments = [owner, VariableTracker.build(tx, name), *others]
                result = VariableTracker.build(tx, _call_method).call_function(tx, arguments, {})
                if not result.is_constant_match(NotImplemented):
                    return result
            return fallback(tx, operands, options)

        return handler

    builtin.BuiltinVariable.call_function_handler_cache.clear()
