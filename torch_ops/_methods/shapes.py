"""A tensor's methods for shapes, which work on the dense dimensions of the items."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, overload

import torch
from torch import Tensor
from typing_extensions import Self

from .._algorithms import dense_dims, derivatives
from .._algorithms.dense_dims import Shape, as_sizes
from .._algorithms.dims import Dims, resolve_dim
from .._algorithms.levels import as_lists, depth_of, leaf_of, with_leaf
from .._algorithms.operands import astype
from .._columns.kind import AnyColumn, Kind
from .._columns.masked import NumbersKind
from .._columns.rows import map_tensors, narrowed
from .merged import Merged, merges_lists

Size = int | Sequence[int | None] | None
"""One of several sizes, or all of them."""


def _reshaped(name: str, x: Kind, sizes: list[Any]) -> AnyColumn | Merged:
    if depth_of(x) > 0 and merges_lists(sizes):
        return Merged(as_lists(dense_dims.reshape_items(name, x, sizes[1:])))
    return dense_dims.reshape(name, x, sizes)


class Shapes(Kind):
    """Dimensions count as in torch, and a list level has the size None.

    These methods work on the dense dimensions of the items. One that names a list level, or the
    rows of lists, would mix items, and raises.
    """

    is_nested = False  # torch's attention modules ask, before they fail with a clearer message

    @property
    def ndim(self) -> int:
        """The rows, list levels and dense dimensions, as `dim()` counts them."""
        return self._dimensions()

    @overload
    def size(self, dim: None = None) -> Shape: ...
    @overload
    def size(self, dim: int) -> int | Any: ...
    def size(self, dim: int | None = None) -> Shape | int | None:
        """The shape, or one of its sizes.

        >>> x = Ragged.from_counts(torch.ones(3, 8), torch.tensor([2, 1]))
        >>> x.size(), x.size(-1)
        ((2, None, 8), 8)
        """
        shape = self.shape if isinstance(self, NumbersKind) else dense_dims.shape_of(self)
        return shape if dim is None else shape[resolve_dim(self, dim)]

    def reshape(self, *shape: Size) -> Self | Any:
        """Items of another shape. A list level is None or -1, and the rows are their count or -1.

        `x.reshape(-1, 8)` joins the rows and the lists, and gives a `Merged`.

        >>> x = Ragged.from_counts(torch.ones(3, 8), torch.tensor([2, 1]))
        >>> x.reshape(*x.shape[:-1], 2, -1).shape
        (2, None, 2, 4)
        """
        return _reshaped("reshape", self, as_sizes(shape))

    def view(self, *shape: Size) -> Self | Any:
        """`reshape`. It copies the items only where their strides leave no other way."""
        return _reshaped("view", self, as_sizes(shape))

    def view_as(self, other: Tensor | Shapes) -> Self:
        """`view(other.shape)`."""
        return self.reshape(other.size())

    def expand(self, *sizes: Size) -> Self:
        """A view in which dense dimensions of size 1 are repeated."""
        return dense_dims.expand(self, as_sizes(sizes))

    def expand_as(self, other: Tensor | Shapes) -> Self:
        """`expand(other.shape)`, which also fills `other`'s lists with what `keepdim` left."""
        return dense_dims.expand_as(self, other)

    def repeat(self, *repeats: Size) -> Self:
        """Each item tiled. The counts for the rows and the list levels must be 1."""
        return dense_dims.repeat(self, as_sizes(repeats))

    def repeat_interleave(self, repeats: int | Tensor, dim: int | None = None) -> Self:
        """Each entry along a dense dimension, several times in a row."""
        return dense_dims.move("repeat_interleave", self, repeats, dim)

    def unflatten(self, dim: int, sizes: Sequence[int]) -> Self:
        """A dense dimension cut into several."""
        return dense_dims.move("unflatten", self, dim, sizes)

    def unsqueeze(self, dim: int) -> Self:
        """One more dense dimension, of size 1."""
        return dense_dims.move("unsqueeze", self, dim)

    def squeeze(self, dim: Dims = None) -> Self:
        """Without the dense dimensions of size 1, or without those of them that `dim` names."""
        return dense_dims.move("squeeze", self, dim)

    def transpose(self, dim0: int, dim1: int) -> Self:
        """Two dense dimensions swapped."""
        return dense_dims.move("transpose", self, dim0, dim1)

    def movedim(self, source: int | Sequence[int], destination: int | Sequence[int]) -> Self:
        """Dense dimensions in other places."""
        return dense_dims.move("movedim", self, source, destination)

    def permute(self, *dims: Size) -> Self:
        """The dense dimensions in another order. The others must keep their places."""
        return dense_dims.permute(self, as_sizes(dims))

    def narrow(self, dim: int, start: int, length: int) -> Self:
        """A stretch of a dense dimension."""
        return dense_dims.move("narrow", self, dim, start, length)

    def chunk(self, chunks: int, dim: int = 0) -> tuple[Self, ...]:
        """A dense dimension cut into about equal parts, which share the lists.

        >>> gate, value = Ragged.from_counts(torch.ones(3, 8), torch.tensor([2, 1])).chunk(2, -1)
        >>> (gate * value).shape
        (2, None, 4)
        """
        return dense_dims.move("chunk", self, chunks, dim)

    def split(self, split_size: int | Sequence[int], dim: int = 0) -> tuple[Self, ...]:
        """A dense dimension cut into parts of that size, or of those sizes."""
        return dense_dims.move("split", self, split_size, dim)

    def unbind(self, dim: int = 0) -> tuple[Self, ...]:
        """Each entry along a dense dimension, as a column of its own."""
        return dense_dims.move("unbind", self, dim)

    def gather(self, dim: int, index: Tensor | Shapes) -> Self:
        """The entries along a dense dimension that the item of `index` names."""
        return dense_dims.compute("gather", torch.gather, self, dim, index)

    def norm(self, p: float | str | None = "fro", dim: Dims = None, keepdim: bool = False) -> Self:
        """The norm of each item along dense dimensions.

        >>> Ragged.from_counts(torch.tensor([[3.0, 4.0]]), torch.tensor([1])).norm(dim=-1).tolist()
        [[5.0]]
        """
        return dense_dims.compute("norm", torch.norm, self, p, dim, keepdim)

    def clone(self) -> Self:
        """A copy of the items and their mask. It shares the offsets, and so lines up at no cost."""
        x = narrowed(self)
        return with_leaf(x, map_tensors(leaf_of(x), lambda part: part.clone()))

    def contiguous(self) -> Self:
        """The same column, with its items side by side in memory."""
        x = narrowed(self)
        return with_leaf(x, map_tensors(leaf_of(x), lambda part: part.contiguous()))

    def type_as(self, other: Tensor | Any) -> Self:
        """`astype(other.dtype)`."""
        return astype(self, other.dtype)

    def is_floating_point(self) -> bool:
        """Whether the numbers are real floats."""
        return derivatives.numbers_in(self, "is_floating_point").is_floating_point()

    @property
    def requires_grad(self) -> bool:
        """Whether autograd records what is done with the numbers."""
        return derivatives.numbers_in(self, "requires_grad").requires_grad

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Sets that for the tensor of numbers, in place, and returns the column."""
        derivatives.numbers_in(self, "requires_grad_").requires_grad_(requires_grad)
        return self

    @property
    def grad(self) -> Self | None:
        """The gradient that `backward` has left for the numbers, in the same lists.

        >>> x = Ragged.from_list([[1.0, 2.0], [3.0]]).requires_grad_()
        >>> (x * x).sum().backward()
        >>> x.grad.tolist()
        [[2.0, 4.0], [6.0]]
        """
        return derivatives.shaped_like(self, derivatives.numbers_in(self, "grad").grad)
