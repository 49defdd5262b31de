"""Has AOTInductor compile a package for all the sizes that its program allows, with checks."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import nullcontext
from contextvars import ContextVar
from types import ModuleType
from typing import Any

import torch
from torch.fx import GraphModule

from .package_checks import PROGRAM_GUARDS, write_checks
from .scope import (
    PACKAGE_TAG,
    calls_our_operators,
    describes_containers,
    is_our_program,
    shape_env_of,
    sizes_may_be_0_or_1,
    traced_inputs,
    wraps,
)

_limits: ContextVar[dict[Any, Any] | None] = ContextVar("limits", default=None)
"""While one of our packages is compiled: the range of each symbolic size in its program."""


def add_checks(cpp_wrapper: ModuleType) -> None:
    @wraps(cpp_wrapper.CppWrapperCpu, "codegen_inputs")
    def _(original: Callable[..., None], wrapper: Any) -> None:
        limits = _limits.get()
        if limits is None or cpp_wrapper.V.graph.is_const_graph:
            original(wrapper)
        else:
            write_checks(wrapper, lambda: original(wrapper), limits)


def _limits_of(module: GraphModule, shapes: Any) -> dict[Any, Any]:
    """The program's own ranges, less the sizes 0 and 1 where its trace has ruled those out."""
    limits = dict(getattr(module, "range_constraints", {}))
    traced = shapes.var_to_range if shapes else {}
    for symbol in limits.keys() & traced.keys():
        lowest = max(limits[symbol].lower, min(traced[symbol].lower, 2))
        limits[symbol] = type(limits[symbol])(lowest, limits[symbol].upper)
    return limits


def _allows_0_or_1(module: GraphModule, limits: dict[Any, Any]) -> bool:
    tensors: list[Any] = [x for x in traced_inputs(module) if isinstance(x, torch.Tensor)]
    sizes = [size.node.expr for x in tensors for size in x.shape if isinstance(size, torch.SymInt)]
    return any(limits[n].lower < 2 for size in sizes for n in size.free_symbols & limits.keys())


def notice_our_packages(compile_fx: ModuleType) -> None:
    @wraps(compile_fx, "compile_fx_aot")
    def _(original: Callable[..., Any], module: GraphModule, *args: Any, **options: Any) -> Any:
        settings = options.get("config_patches") or {}
        spec = settings.get("aot_inductor.serialized_in_spec", "")
        if not (describes_containers(spec) or calls_our_operators(module)):
            return original(module, *args, **options)
        metadata = settings.get("aot_inductor.metadata", compile_fx.config.aot_inductor.metadata)
        tagged = {"aot_inductor.metadata": metadata | {PACKAGE_TAG: "1"}}
        shapes = shape_env_of(module)
        if shapes:
            vars(shapes).setdefault(PROGRAM_GUARDS, len(shapes.guards))
        limits = _limits_of(module, shapes)
        token = _limits.set(limits)
        try:
            with sizes_may_be_0_or_1(True) if _allows_0_or_1(module, limits) else nullcontext():
                return original(module, *args, **options | {"config_patches": settings | tagged})
        finally:
            _limits.reset(token)


def restore_guards(debug: ModuleType) -> None:
    """A program that was loaded from a file has its guards only as code, which packages omit."""

    @wraps(debug, "aot_inductor_minifier_wrapper")  # the one step that still sees the program
    def _(original: Callable[..., str], compiler: Any, program: Any, **options: Any) -> str:
        if program._guards_code and is_our_program(program):
            module = program.module()
            if hasattr(module, "_guards_fn"):  # symbolic sizes record what is asked of them
                module._guards_fn(*traced_inputs(module))
        return original(compiler, program, **options)


def guard_slices(lowering: ModuleType) -> None:
    """Inductor 2.11 fails on some slices of open sizes unless it may guard. Guards are checked."""
    target = torch.ops.aten.slice.Tensor
    original = lowering.lowerings[target]

    @functools.wraps(original)
    def lower(*args: Any, **kwargs: Any) -> Any:
        try:
            return original(*args, **kwargs)
        except KeyError as error:
            if _limits.get() is None or error.args != ("unbacked_bindings",):
                raise
        with sizes_may_be_0_or_1(False):
            return original(*args, **kwargs)

    lowering.lowerings[target] = lower
