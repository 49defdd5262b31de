"""How a correction attaches to torch, and what the corrections share."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ..._columns.kind import Kind
from ..._columns.merged import MergedLists

PACKAGE_TAG = "torch_ops"
"""A key in the metadata of each package that takes containers or calls our operators."""
CONSTANTS_TAG = "torch_ops.constants"
"""Another, for the example's arguments that are no tensors."""


def wraps(owner: object, name: str) -> Callable[[Callable[..., Any]], None]:
    """Puts the decorated function in place of `owner.name`, which becomes its first argument."""

    def replace(wrapper: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        is_static = isinstance(inspect.getattr_static(owner, name), staticmethod)
        setattr(owner, name, staticmethod(wrapped) if is_static else wrapped)

    return replace


def calls_our_operators(module: torch.nn.Module) -> bool:
    """Whether a traced module does, in its own graph or in that of a branch or a checkpoint."""
    return any(
        node.op == "call_function" and str(node.target).startswith("torch_ops.")
        for part in module.modules()
        if isinstance(part, torch.fx.GraphModule)
        for node in part.graph.nodes
    )


def sizes_may_be_0_or_1(allowed: bool) -> AbstractContextManager[None]:
    from torch.fx.experimental import _config

    return _config.patch(backed_size_oblivious=allowed)  # type: ignore[attr-defined]


def tests_for_size_below(least: int, question: Any) -> bool:
    """Whether it is an `==` or a `!=` whose sides differ when no size is below `least`."""
    from torch.utils._sympy.numbers import int_oo
    from torch.utils._sympy.value_ranges import ValueRanges, bound_sympy

    if getattr(question, "rel_op", None) not in ("==", "!="):
        return False
    larger = dict.fromkeys(question.free_symbols, ValueRanges(least, int_oo))
    return 0 not in bound_sympy(question.lhs - question.rhs, larger)


def container_class(variable: Any) -> type | None:
    """The class of the container that a variable of Dynamo's stands for, if it does."""
    from torch._dynamo.variables import UserDefinedObjectVariable

    is_object = isinstance(variable, UserDefinedObjectVariable)
    is_ours = is_object and isinstance(variable.value, (Kind, MergedLists))
    return variable.python_type() if is_ours else None


def _is_container(value: object) -> bool:
    return isinstance(value, Kind)


def holds_containers(tree: object) -> bool:
    return any(map(_is_container, pytree.tree_leaves(tree, is_leaf=_is_container)))


def describes_containers(serialized_spec: str) -> bool:
    return '"type": "torch_ops.' in serialized_spec


def is_our_program(program: torch.export.ExportedProgram) -> bool:
    return holds_containers(program.example_inputs) or calls_our_operators(program.graph_module)


def traced_inputs(module: torch.fx.GraphModule) -> list[Any]:
    return [node.meta.get("val") for node in module.graph.find_nodes(op="placeholder")]


def shape_env_of(module: torch.fx.GraphModule) -> Any:
    """None for a module with no symbolic sizes."""
    return getattr(torch._guards.detect_fake_mode(traced_inputs(module)), "shape_env", None)
