"""Facts about where a tensor came from, which its dtype and shape cannot show.

A mark is a Python attribute of the tensor. So it is no part of a container's fields or pytree
structure, and a marked batch fits every graph and exported program that an unmarked one does.
Dynamo traces reading and setting it. Losing a mark is safe: the column then counts as what its
tensors say.
"""

import torch
from torch import Tensor

UNTYPED = 1
"""On values that stand for nothing (no items, or only missing ones), and whose type nobody told."""

KEPT_ITEM = 2
"""On offsets whose present lists have the one item that `keepdims=True` left."""

KEPT_ROW = 4
"""On the offsets of the one row that `keepdims=True` left."""

_ATTRIBUTE = "_torch_ops_marks"
_EMPTY_LISTS = "_torch_ops_empty_lists"


def marks_of(tensor: object) -> int:
    return getattr(tensor, _ATTRIBUTE, 0)


def mark(tensor: Tensor, marks: int) -> Tensor:
    """`tensor` with these marks. It must not be one that the user can already hold."""
    if marks == 0 or marks == marks_of(tensor):
        return tensor
    if torch.compiler.is_compiling():  # Dynamo sets no attribute on one of several results
        tensor = tensor.view_as(tensor)
    setattr(tensor, _ATTRIBUTE, marks)
    return tensor


def unmarked(tensor: Tensor) -> Tensor:
    return tensor.view_as(tensor) if marks_of(tensor) != 0 else tensor


def has_mark(tensor: object, which: int) -> bool:
    return getattr(tensor, _ATTRIBUTE, 0) & which != 0


def carry_marks(source: Tensor, rows: Tensor) -> Tensor:
    """Returns `rows`, a selection from `source`, with the marks that hold for any selection."""
    marks = getattr(source, _ATTRIBUTE, 0)
    return rows if marks == 0 else mark(rows, marks & (UNTYPED | KEPT_ITEM))


class Unsaved:
    """An attribute that is not saved or copied with its tensor, but turns into something else."""

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return set, ()  # which `weights_only` accepts


class _EmptyLists(Unsaved):
    def __init__(self, offsets: Tensor) -> None:
        self.offsets = offsets


def mark_false_only_if_empty(valid: Tensor, offsets: Tensor) -> Tensor:
    """A new mask, with the fact that it is true for every one of these lists that has items."""
    valid = valid.view_as(valid) if torch.compiler.is_compiling() else valid
    setattr(valid, _EMPTY_LISTS, _EmptyLists(offsets))
    return valid


def is_false_only_if_empty(valid: Tensor, offsets: Tensor) -> bool:
    """If so, hiding lists by the mask has no items to drop."""
    fact = getattr(valid, _EMPTY_LISTS, None)
    return isinstance(fact, _EmptyLists) and fact.offsets is offsets
