"""Keeps the accidents of an example out of the program that `torch.export` makes from it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from types import ModuleType
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.export import ExportedProgram, ShapesCollection
from torch.utils import _pytree as pytree

from ..shapes import OpenShapes
from .scope import (
    calls_our_operators,
    describes_containers,
    holds_containers,
    is_our_program,
    shape_env_of,
    sizes_may_be_0_or_1,
    tests_for_size_below,
    wraps,
)

_are_sizes_open = ContextVar("are_sizes_open", default=False)


@contextmanager
def _open_sizes() -> Iterator[None]:
    token = _are_sizes_open.set(True)
    try:
        with sizes_may_be_0_or_1(True):
            yield
    finally:
        _are_sizes_open.reset(token)


def let_sizes_be_0(symbolic_shapes: ModuleType) -> None:
    """torch declares each size positive, whatever its range. SymPy would then settle `n >= 1` with
    no guard, and `t[:1]` of no rows would read one."""

    @wraps(symbolic_shapes, "make_symbol")
    def _(original: Callable[..., Any], kind: Any, number: int, **facts: bool | None) -> Any:
        if _are_sizes_open.get() and kind is symbolic_shapes.SymT.SIZE and facts.get("positive"):
            facts = {"integer": True, "nonnegative": True}
        return original(kind, number, **facts)


def take_no_shortcuts(sym_node: ModuleType) -> None:
    """torch's C++ asks whether a size is 0 or 1 to choose strides, and the answer becomes a guard.

    Its way for the larger sizes serves those two as well.
    """

    @wraps(sym_node.SymNode, "guard_bool")
    def _(original: Callable[..., bool], node: Any, file: str, line: int) -> bool:
        is_asked_by_cpp = _are_sizes_open.get() and file.endswith((".h", ".cpp"))
        if is_asked_by_cpp and tests_for_size_below(3, node.expr):  # offsets have one entry more
            differs = node.expr.rel_op == "!="
            if node.hint in (differs, None):  # a size that depends on data has no hint
                return differs
        return original(node, file, line)


def _drop_settled_alternatives(program: ExportedProgram) -> None:
    """Tracing the guard `n == 1 or n == m` again would add `n != 1`, though m is n by now."""
    import sympy  # type: ignore[import-untyped]
    from torch.export.exported_program import _convert_guards_to_code

    shapes = shape_env_of(program.graph_module)
    if shapes is not None:
        shapes.guards[:] = [
            guard
            for guard in shapes.guards
            if not (isinstance(guard.expr, sympy.Or) and shapes.replace(guard.expr) is sympy.true)
        ]
        program._guards_code = _convert_guards_to_code(program.graph_module)


def _unguarded(builtin: Callable[..., Any], symbolic: Callable[..., Any]) -> Callable[..., Any]:
    def extreme(*sizes: int | torch.SymInt) -> Any:
        if any(isinstance(size, torch.SymInt) for size in sizes):
            return functools.reduce(symbolic, sizes)
        return builtin(sizes)  # Dynamo cannot trace the other on plain integers

    return extreme


def keep_guards_general(unlift: ModuleType) -> None:
    """A guard's code calls Python's `min` and `max`, which would pin the example's choice when it
    is traced again, as it is for a package."""
    from torch.fx.experimental.symbolic_shapes import SYMPY_INTERP

    symbolic = {"min": _unguarded(min, torch.sym_min), "max": _unguarded(max, torch.sym_max)}

    @wraps(unlift, "_unlift_exported_program_lifted_states")
    def _(original: Callable[..., Any], program: ExportedProgram, *args: Any, **kwargs: Any) -> Any:
        with mock.patch.dict(SYMPY_INTERP, symbolic) if is_our_program(program) else nullcontext():
            return original(program, *args, **kwargs)


def _has_repeats(tree: object) -> bool:
    tensors = [id(leaf) for leaf in pytree.tree_leaves(tree) if isinstance(leaf, Tensor)]
    return len(set(tensors)) < len(tensors)


def _own_copy(tensor: Tensor) -> Tensor:
    return tensor.detach().clone().requires_grad_(tensor.requires_grad)


def _export(
    original: Callable[..., ExportedProgram],
    mod: torch.nn.Module,
    args: tuple[Any, ...],
    kwargs: dict[str, Any] | None = None,
    dynamic_shapes: Any = None,
    **options: Any,
) -> ExportedProgram:
    """Traces copies of the inputs, which have no gaps and share nothing.

    Export takes a tensor that stands twice, as shared offsets do, for one input, and its program
    then never reads the second.
    """
    from torch.fx.experimental._config import backed_size_oblivious

    is_ours = isinstance(dynamic_shapes, OpenShapes) or holds_containers((args, kwargs))
    is_open = isinstance(dynamic_shapes, OpenShapes) or (is_ours and backed_size_oblivious)
    if not is_ours:
        # Only the trace shows whether a model of plain tensors calls our operators.
        program = original(mod, args, kwargs, dynamic_shapes, **options)
        if not (_has_repeats((args, kwargs)) and calls_our_operators(program.graph_module)):
            return program
    if isinstance(dynamic_shapes, ShapesCollection):  # which knows tensors by their identity
        dynamic_shapes = dynamic_shapes.dynamic_shapes(mod, args, kwargs)
    args, kwargs = pytree.tree_map_only(Tensor, _own_copy, (args, kwargs))
    with _open_sizes() if is_open else nullcontext():
        program = original(mod, args, kwargs, dynamic_shapes, **options)
    if is_open:
        _drop_settled_alternatives(program)
    return program


def generalize_examples(trace: ModuleType) -> None:
    wraps(trace, "_export")(_export)


def load_open_sizes(serialize: ModuleType) -> None:
    """Loading makes fake tensors again, which would rule out the sizes 0 and 1 for a package."""

    @wraps(serialize.ExportedProgramDeserializer, "deserialize")
    def _(original: Callable[..., Any], reader: Any, saved: Any, *args: Any, **kwargs: Any) -> Any:
        module = saved.graph_module
        specs = [call.signature.in_spec for call in module.module_call_graph if call.signature]
        is_ours = any(map(describes_containers, specs)) or any(
            node.target.startswith("torch.ops.torch_ops.") for node in module.graph.nodes
        )
        with _open_sizes() if is_ours else nullcontext():
            return original(reader, saved, *args, **kwargs)


def decompose_with_open_sizes(exported_program: ModuleType) -> None:
    @wraps(exported_program.ExportedProgram, "run_decompositions")
    def _(original: Callable[..., Any], program: ExportedProgram, *args: Any, **kwargs: Any) -> Any:
        allows_small = any(sizes.lower < 2 for sizes in program.range_constraints.values())
        with _open_sizes() if allows_small and is_our_program(program) else nullcontext():
            return original(program, *args, **kwargs)
