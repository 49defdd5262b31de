"""One graph for every size: torch otherwise specializes on sizes of 0 and 1."""

from __future__ import annotations

import warnings
from typing import TypeVar

import torch
from torch import Tensor
from torch.export import ShapesCollection
from torch.utils import _pytree as pytree

from .._columns.marks import marks_of

_T = TypeVar("_T")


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

    It warns if one tensor stands in two places, as shared offsets do: export takes those for one
    input, and the program would never read the second.
    """
    tensors = _sized_tensors(inputs)
    if len({id(tensor) for tensor in tensors}) < len(tensors):
        warnings.warn(
            "one tensor, such as shared offsets, stands twice in these inputs, so the exported "
            "program will take it from one place and assume that the other equals it. Join such "
            "columns with zip_fields, or compact() one of them.",
            stacklevel=2,
        )
    if any(marks_of(tensor) for tensor in tensors):
        warnings.warn(
            "one of these inputs has no type yet, or comes from keepdims=True, which an exported "
            "program cannot see in its inputs. Export with an ordinary batch.",
            stacklevel=2,
        )
    shapes = ShapesCollection()
    for tensor in tensors:
        shapes[tensor] = {0: torch.export.Dim.DYNAMIC}
    return shapes
