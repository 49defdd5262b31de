"""Two failures of Inductor that graphs with our operators run into."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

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
