"""One graph for every size: torch otherwise specializes on sizes of 0 and 1."""

from __future__ import annotations

import inspect
from typing import TypeVar

import torch
from torch import Tensor
from torch.export import Dim, ExportedProgram, ShapesCollection
from torch.utils import _pytree as pytree

from .._columns.kind import Kind

_T = TypeVar("_T")


class OpenShapes(ShapesCollection):
    """Shapes whose open sizes may also be 0 or 1. `torch_fixes` has export honour that."""


def _sized_tensors(tree: object) -> list[Tensor]:
    return [
        leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, Tensor) and leaf.dim() > 0
    ]


def mark_dynamic(inputs: _T) -> _T:
    """Marks every row and item count in `inputs` as unknown to `torch.compile`, and returns them.

    Batches with no rows, one row or no items then reuse the graph too. Call it on each batch,
    outside the compiled function.

    >>> total = torch.compile(lambda x: x.sum(), backend="eager", fullgraph=True)
    >>> total(mark_dynamic(Ragged.from_list([[1, 2], [3]])))
    tensor(6)
    """
    for tensor in _sized_tensors(inputs):
        torch._dynamo.decorators.mark_unbacked(tensor, 0)
    return inputs


def dynamic_shapes(inputs: object) -> ShapesCollection:
    """`dynamic_shapes` for `torch.export`, with every row and item count in `inputs` left open.

    The program then takes batches of any size, 0 and 1 included. The first dimension of a plain
    tensor is open too, unless the model fixes it, as for a weight.
    """
    shapes = OpenShapes()
    columns = pytree.tree_leaves(inputs, is_leaf=lambda x: isinstance(x, Kind))
    counted = {id(part) for x in columns if isinstance(x, Kind) for part in _sized_tensors(x)}
    for tensor in _sized_tensors(inputs):
        shapes[tensor] = {0: Dim.DYNAMIC if id(tensor) in counted else Dim.AUTO}
    return shapes


def export(
    model: torch.nn.Module,
    inputs: tuple[object, ...] | object,
    kwargs: dict[str, object] | None = None,
) -> ExportedProgram:
    """`torch.export.export` with all row and item counts open, so for batches of any size.

    `inputs` are the model's arguments, or its only one.

    >>> program = export(torch.nn.ReLU(), Ragged.from_list([[1.0, -2.0], [3.0]]))
    >>> program.module()(Ragged.from_list([[-7.0]])).tolist()
    [[0.0]]
    """
    args = inputs if type(inputs) is tuple else (inputs,)
    shapes = dynamic_shapes((args, kwargs))
    try:
        return torch.export.export(model, args, kwargs, dynamic_shapes=shapes)  # type: ignore[arg-type]
    except AssertionError as error:
        if unnamed := sorted((kwargs or {}).keys() - inspect.signature(model.forward).parameters):
            raise TypeError(
                f"torch leaves no size open in what `forward` takes by **, which is {unnamed}: "
                "name these parameters, or pass one dict"
            ) from error
        raise
