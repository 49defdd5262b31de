"""Makes an AOTInductor package check its inputs, in its own C++ and so for any caller.

By itself a package reads each input as if it had the example's dtype and strides, and sizes that
fit all that the compiler assumed.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from torch.utils import _pytree as pytree

from .package_runtime import write, write_helpers
from .scope import tests_for_size_below
from .structure import leaf_names, takes_int32_too

PROGRAM_GUARDS = "_torch_ops_program_guards"
"""An attribute of a ShapeEnv: how many of its guards it had before it was first compiled."""
_CHOOSERS = re.compile(r"codegen/cpp\.py|_inductor/utils\.py:\d+ in evaluate|in is_stride_ordered")


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


@dataclass
class _Input:
    variable: str
    name: str
    layout: Any
    may_copy: bool
    """The graph reads it as contiguous and never writes to it, so a copy can stand in for it."""


def _inputs(graph: Any) -> list[_Input]:
    from torch._inductor import config, ir

    spec = config.aot_inductor.serialized_in_spec
    names = leaf_names(pytree.treespec_loads(spec)) if spec else graph.graph_input_names
    inputs = []
    for variable, name in zip(graph.graph_input_names, names, strict=True):
        if variable in graph.graph_inputs_original:
            layout = graph.graph_inputs_original[variable].get_layout()
            is_contiguous = ir.is_contiguous_strides_for_shape(layout.stride, layout.size)
            may_copy = is_contiguous and variable not in graph.mutated_inputs
            inputs.append(_Input(variable, name, layout, may_copy))
    return inputs


def _admission(input: _Input) -> str:
    """Checks what is known before any size is read. int32 offsets are widened."""
    layout = input.layout
    arguments = (
        input.variable,
        _literal(input.name),
        f"aoti_torch_device_type_{layout.device.type}()",
        _literal(layout.device.type),
        len(layout.size),
        f"aoti_torch_dtype_{str(layout.dtype).removeprefix('torch.')}()",
        int(input.may_copy),
        int(takes_int32_too(input.name, layout.dtype)),
    )
    return f"torch_ops_package::admit({', '.join(map(str, arguments))});"


def _require(what: str, given: str, relation: str, bound: Any) -> str:
    from torch._inductor.codegen.cpp_utils import cexpr

    words = {"==": "", ">=": "at least ", "<=": "at most "}[relation]
    rule, limit = _literal(f"{what} to be {words}"), cexpr(bound)
    return f"torch_ops_package::require({given} {relation} {limit}, {rule}, {limit}, {given});"


def _size_checks(input: _Input, shapes: Any, limits: dict[Any, Any]) -> Iterator[str]:
    """Checks an input's sizes and strides against the symbols that have been read from all."""
    import sympy  # type: ignore[import-untyped]
    from torch.utils._sympy.value_ranges import bound_sympy

    for dim, size in enumerate(map(sympy.sympify, input.layout.size)):
        what, given = f"{input.name}.size({dim})", f"{input.variable}.size({dim})"
        yield _require(what, given, "==", shapes.replace(size))
        if size.free_symbols and size.free_symbols <= limits.keys():
            allowed = bound_sympy(size, limits)
            for relation, limit in ((">=", allowed.lower), ("<=", allowed.upper)):
                if isinstance(limit, sympy.Integer) and 0 < limit < 2**63:
                    yield _require(what, given, relation, limit)
        if not input.may_copy:
            what, stride = f"{input.name}.stride({dim})", f"{input.variable}.stride({dim})"
            wanted = shapes.replace(sympy.sympify(input.layout.stride[dim]))
            yield f"if ({given} > 1) {_require(what, stride, '==', wanted)}"


def _matters(guard: Any) -> bool:
    """Whether a guard of the compiler's does more than choose among ways that serve all sizes.

    The generator of CPU loops guards such choices, and so does the ordering of strides, which can
    only tie at smaller sizes. So does code that would take a shortcut for a size of 0 or 1, since
    the program has already settled what broadcasts.
    """
    import sympy

    test = guard.expr
    skips_shortcut = isinstance(test, (sympy.Ne, sympy.Gt)) and (
        test.rhs in (0, 1) or tests_for_size_below(1, test)
    )
    return not (skips_shortcut or _CHOOSERS.search(str(guard.sloc)))


def _guard_checks(inputs: list[_Input], shapes: Any) -> Iterator[str]:
    """Checks whatever else tracing assumed of the sizes, where `torch.compile` would guard."""
    import sympy
    from torch._inductor.codegen.cpp_utils import cexpr

    names = {
        size: sympy.Symbol(f"{input.name}.size({dim})")
        for input in reversed(inputs)
        for dim, size in enumerate(input.layout.size)
        if sympy.sympify(size).free_symbols
    }
    known = sympy.Tuple(*names).free_symbols
    own = getattr(shapes, PROGRAM_GUARDS, 0)
    guards = shapes.guards[:own] + [guard for guard in shapes.guards[own:] if _matters(guard)]
    for guard in dict.fromkeys(shapes.replace(guard.expr) for guard in guards):
        if guard.free_symbols and guard.free_symbols <= known:
            rule = _literal(f"sizes for which {guard.xreplace(names)} holds")
            yield f"if (!({cexpr(guard)})) torch_ops_package::refuse({rule});"


def _other_names(inputs: list[_Input], shapes: Any, written: str) -> Iterator[str]:
    """Declares the symbols that were found equal to others, since assertions still name them."""
    import sympy
    from torch._inductor.codegen.cpp_utils import cexpr

    sizes = [n for input in inputs for n in (*input.layout.size, *input.layout.stride)]
    declared = sympy.Tuple(*sizes).free_symbols
    for symbol in shapes.replacements:
        same = shapes.replace(symbol)
        is_of_input = not shapes.is_unbacked_symint(symbol) and symbol.is_integer
        if is_of_input and f"int64_t {symbol} =" not in written and same.free_symbols <= declared:
            yield f"[[maybe_unused]] const int64_t {symbol} = {cexpr(same)};"


def write_checks(wrapper: Any, read_symbols: Callable[[], None], limits: dict[Any, Any]) -> None:
    """Surrounds the code that reads the symbolic sizes from the inputs with the checks."""
    from torch._inductor.virtualized import V

    inputs, shapes = _inputs(V.graph), V.graph.sizevars.shape_env
    write_helpers(wrapper.header)
    write(wrapper.prefix, "\n".join(map(_admission, inputs)))
    read_symbols()
    checks = [check for input in inputs for check in _size_checks(input, shapes, limits)]
    aliases = _other_names(inputs, shapes, wrapper.prefix.getvalue())
    write(wrapper.prefix, "\n".join([*checks, *_guard_checks(inputs, shapes), *aliases]))
