"""Keeps the accidents of an example out of the program that `torch.export` makes from it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext
from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram, ShapesCollection
from torch.utils import _pytree as pytree

from ..shapes import OpenShapes
from .scope import calls_our_operators, holds_containers, sizes_may_be_0_or_1, wraps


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
    is_open = isinstance(dynamic_shapes, OpenShapes)
    if not (is_open or holds_containers((args, kwargs))):
        # Only the trace shows whether a model of plain tensors calls our operators.
        program = original(mod, args, kwargs, dynamic_shapes, **options)
        if not (_has_repeats((args, kwargs)) and calls_our_operators(program.graph_module)):
            return program
    if isinstance(dynamic_shapes, ShapesCollection):  # which knows tensors by their identity
        dynamic_shapes = dynamic_shapes.dynamic_shapes(mod, args, kwargs)
    args, kwargs = pytree.tree_map_only(Tensor, _own_copy, (args, kwargs))
    with sizes_may_be_0_or_1(True) if is_open else nullcontext():
        return original(mod, args, kwargs, dynamic_shapes, **options)


def generalize_examples(trace: ModuleType) -> None:
    wraps(trace, "_export")(_export)
