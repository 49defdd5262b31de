"""Forward mode takes offsets and masks for numbers, and would give them a tangent of 0."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

from torch import Tensor
from torch.utils import _pytree as pytree

from ..._columns.kind import Kind
from .scope import holds_containers, wraps


def _in_structure_of(primal: object, tangent: object) -> object:
    def part(of_primal: Tensor, own: Tensor) -> Tensor:
        return own if own.is_floating_point() or own.is_complex() else of_primal

    if not isinstance(primal, Kind):
        return tangent
    return pytree.tree_map(part, primal, tangent)


def keep_structure_in_forward_mode(transforms: ModuleType) -> None:
    @wraps(transforms, "_jvp_with_argnums")  # which `jacfwd` calls with `argnums`
    def _(original: Callable[..., Any], *args: Any, argnums: object, **options: Any) -> Any:
        result, tangents, *aux = original(*args, argnums=argnums, **options)
        if holds_containers(result):
            if argnums is not None:
                raise TypeError(
                    "jacfwd needs a function that returns tensors, but it returned a container: "
                    "call to_padded(), fill_none() or flatten() on that"
                )
            tangents = pytree.tree_map(
                _in_structure_of, result, tangents, is_leaf=lambda x: isinstance(x, Kind)
            )
        return result, tangents, *aux
