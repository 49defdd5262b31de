"""Failures of Inductor that graphs with our operators run into."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch.utils._pytree import SequenceKey

from .scope import calls_our_operators, wraps


def allow_sparse_results(fx_utils: ModuleType) -> None:
    """After a rewrite it asks what each user's result aliases, and a sparse one has no storage."""

    @wraps(fx_utils, "get_storage")
    def _(original: Callable[..., int], tensor: torch.Tensor) -> int:
        return tensor._cdata if tensor.is_sparse else original(tensor)


def declare_arrays_in_scope(cpp_wrapper: ModuleType) -> None:
    """Before torch 2.16 it finds declarations by the `id` of a bound method that is long gone."""

    @wraps(cpp_wrapper.CppWrapperCpu, "codegen_int_array_var")
    def _(
        original: Callable[..., str],
        wrapper: Any,
        array: str,
        writeline: Any,
        *args: Any,
        **kwargs: Any,
    ) -> str:
        from torch._inductor.virtualized import V

        if not hasattr(wrapper, "torch_ops_writers"):
            wrapper.torch_ops_writers = [] if calls_our_operators(V.graph.module) else None
        if wrapper.torch_ops_writers is not None:
            wrapper.torch_ops_writers.append(writeline)
        return original(wrapper, array, writeline, *args, **kwargs)


def find_sizes_in_lists_of_results(wrapper: ModuleType) -> None:
    """Its C++ cannot name a size of a tensor in a list that is one of several results."""

    @wraps(wrapper.PythonWrapperCodegen, "codegen_unbacked_symbol_defs_for_outputs")
    def _(
        original: Callable[..., None], codegen: Any, name: str, outputs: Any, bindings: Any
    ) -> None:
        graph = wrapper.V.graph
        if not (bindings and graph.cpp_wrapper and calls_our_operators(graph.module)):
            return original(codegen, name, outputs, bindings)
        for symbol, path in bindings.items():
            results = outputs
            if isinstance(path[0], SequenceKey) and isinstance(outputs[path[0].idx], list):
                results, path = outputs[path[0].idx], path[1:]
            original(codegen, name, results, {symbol: path})


def reuse_expanded_buffers_safely(wrapper: ModuleType) -> None:
    """It takes a number expanded to n rows for room for one number, but n = 0 allocates none."""

    @wraps(wrapper, "buffer_reuse_key")
    def _(original: Callable[..., tuple[object, ...]], buffer: Any) -> tuple[object, ...]:
        key, layout = original(buffer), buffer.get_layout()
        steps = zip(layout.size, layout.stride, strict=True)
        expanded = [size for size, stride in steps if stride == 0 and _is_symbolic(size)]
        return (
            (*key, *expanded) if expanded and calls_our_operators(wrapper.V.graph.module) else key
        )


def _is_symbolic(size: object) -> bool:
    return bool(getattr(size, "free_symbols", ()))


def skip_folding_of_unknown_sizes(joint_graph: ModuleType) -> None:
    """It asks whether a constant is contiguous, which depends on data if that was expanded."""

    @wraps(joint_graph, "constant_fold_uniform_value")
    def _(original: Callable[..., None], module: torch.fx.GraphModule) -> None:
        from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

        try:
            original(module)
        except GuardOnDataDependentSymNode:  # between two constants, so the graph is whole
            if not calls_our_operators(module):
                raise
