"""torch's pointwise operators and dense reductions, as C++."""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import Node

from ..nodes import arguments, aten, calls, prims, value
from .program import Program, Value, computed_as

# Operands are brought to the result's dtype.
_ARITHMETIC = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "neg": "-{0}",
    "clone": "{0}",
    "convert_element_type": "{0}",
    "maximum": "maximum({0}, {1})",
    "minimum": "minimum({0}, {1})",
    "clamp_min": "maximum({0}, {1})",
    "clamp_max": "minimum({0}, {1})",
    "relu": "rectified({0})",
    "sign": "({0} > 0) - ({0} < 0)",
    "bitwise_and": "{0} & {1}",
    "bitwise_or": "{0} | {1}",
    "bitwise_xor": "{0} ^ {1}",
    "logical_and": "{0} & {1}",
    "logical_or": "{0} | {1}",
    "logical_xor": "{0} != {1}",
    "logical_not": "!{0}",
}
_OF_FLOATS = {
    "div": "divided({0}, {1})",
    "reciprocal": "reciprocal({0})",
    "fma": "{0} * {1} + {2}",
    "abs": "fabs({0})",
    "sqrt": "root({0})",
    "round": "rint({0})",
    **{name: name + "({0})" for name in ("rsqrt", "floor", "ceil", "trunc")},
}
_OF_EXPONENTIALS = {"exp": "exp({0})", "sigmoid": "reciprocal(1 + exp(-{0}))"}
_OF_ONE = """exp2 expm1 log log1p log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh
    atanh erf erfc"""
# Only for a GPU. On the CPU each would be a call per number, where Inductor has vector code.
LIBRARY_FUNCTIONS = {
    **{name: name + "({0})" for name in _OF_ONE.split()},
    **{name: name + "({0}, {1})" for name in ("atan2", "hypot", "pow")},
}
_POWERS = {
    1: "{0}",
    2: "{0} * {0}",
    3: "{0} * {0} * {0}",
    0.5: "root({0})",
    -0.5: "rsqrt({0})",
    -1: "reciprocal({0})",
}

# Operands are brought to their common dtype.
_TESTS = {
    "eq": "{0} == {1}",
    "ne": "{0} != {1}",
    "lt": "{0} < {1}",
    "le": "{0} <= {1}",
    "gt": "{0} > {1}",
    "ge": "{0} >= {1}",
    "isnan": "{0} != {0}",
    "isinf": "({0} == infinity<double>()) | ({0} == -infinity<double>())",
}

_DENSE_REDUCERS = {
    aten.sum.dim_IntList: "Sum",
    aten.mean.dim: "Sum",
    aten.amax.default: "Max",
    aten.amin.default: "Min",
}


def operands_of(node: Node) -> list[Any]:
    return list(node.args[:1] if calls(node, prims.convert_element_type.default) else node.args)


def _name_of(node: Node) -> str | None:
    is_pointwise = torch.Tag.pointwise in getattr(node.target, "tags", ())
    if not (is_pointwise or calls(node, prims.convert_element_type.default, prims.fma.default)):
        return None
    options = {name: option for name, option in node.kwargs.items() if name != "memory_format"}
    is_plain = all(option == (1 if name == "alpha" else None) for name, option in options.items())
    return node.target._opname if is_plain else None  # type: ignore[union-attr]


def formula_of(node: Node) -> str | None:
    """None if it has none, or one that would be slow on the node's device."""
    name, result = _name_of(node), value(node)
    if name is None or len(operands_of(node)) > (3 if name in ("where", "fma") else 2):
        return None
    is_float, on_gpu = result.dtype.is_floating_point, result.device.type == "cuda"
    if name == "where":
        return "choose({0}, {1}, {2})"
    if name == "bitwise_not":
        return "!{0}" if result.dtype == torch.bool else "~{0}"
    if calls(node, aten.pow.Tensor_Scalar) and isinstance(node.args[1], (int, float)):
        exponent = node.args[1]
        if exponent in _POWERS and (is_float or exponent in (1, 2, 3)):
            return _POWERS[exponent]
    formulas = _ARITHMETIC | _TESTS | (_OF_FLOATS if is_float else {})
    if is_float and (on_gpu or result.dtype != torch.float64):
        formulas |= _OF_EXPONENTIALS | (LIBRARY_FUNCTIONS if on_gpu else {})
    return formulas.get(name)


def operand_dtypes(node: Node) -> list[torch.dtype]:
    """What each operand is converted to."""
    name, dtype, operands = _name_of(node), value(node).dtype, operands_of(node)
    if name == "where":
        return [torch.bool, dtype, dtype]
    if name in _TESTS:
        examples = [value(x) if isinstance(x, Node) else x for x in operands]
        examples = [1 if isinstance(x, torch.SymInt) else x for x in examples]
        return [torch.result_type(examples[0], examples[-1])] * len(operands)
    return [computed_as(dtype)] * len(operands)


def dense_reduction_of(node: Node) -> tuple[str, list[int]] | None:
    """Its state in `reducers.h`, and its dimensions, if it leaves the rows alone."""
    if node.target not in _DENSE_REDUCERS:
        return None
    given = arguments(node)
    rank = value(given["self"]).dim()
    dims = sorted(dim % rank for dim in given["dim"] or ()) if rank > 0 else []
    return (_DENSE_REDUCERS[node.target], dims) if dims and dims[0] > 0 else None


def reduced_across(program: Program, node: Node, cell: Value, count: int) -> Value:
    dtype = value(node).dtype
    state = _DENSE_REDUCERS[node.target]
    total = program.across(state, program.cast(cell, computed_as(dtype)), count)
    return program.formula(f"{{}} / {count}" if calls(node, aten.mean.dim) else "{}", dtype, total)
