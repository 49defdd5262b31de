"""The public class for numbers with missing entries."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, Literal, TypeAlias, overload

import numpy as np
import torch
from torch import Tensor

from .._algorithms import distinct, factories, indexing, missing, select, torch_signatures
from .._algorithms.derivatives import only_number
from .._columns.masked import MaskedKind
from .._interop import constants, numpy_arrays, python_lists
from .._interop.host import Device
from .arithmetic import Arithmetic
from .container import Container
from .in_order import InOrder
from .reducers import Reducers
from .shapes import Shapes
from .singletons import Singletons


@dataclass(frozen=True, eq=False, repr=False)
class Masked(
    Reducers[Tensor, "Masked"],
    Arithmetic["complex | Tensor | Masked"],
    Singletons[Any],
    Shapes,
    InOrder["Tensor | Masked", "Masked"],
    Container,
    MaskedKind,
):
    """A tensor with missing entries. `valid` has the leading dimensions of `values`.

    It is reduced, and its operands broadcast, as a tensor's are. The constructor checks
    nothing: use `from_values` or `from_list`.

    >>> Masked.from_list([1, None, 3]) * 2
    Masked([2, None, 6], dtype=torch.int64)
    """

    @staticmethod
    def from_values(values: Tensor, valid: Tensor) -> Masked:
        """`valid` has the leading dimensions of `values`, and is false at missing entries.

        >>> Masked.from_values(torch.tensor([1, 2]), torch.tensor([True, False])).tolist()
        [1, None]
        """
        return factories.masked_from_values(values, valid)

    @staticmethod
    def from_list(
        items: Iterable[Any], dtype: torch.dtype | None = None, *, device: Device = None
    ) -> Masked:
        """Numbers, or equally long vectors of them, with None for a missing one.

        >>> Masked.from_list([[1, 2], None]).shape
        torch.Size([2, 2])
        """
        return python_lists.masked_from_list(items, dtype, device)

    def __getitem__(self, key: int | Rows | tuple[Any, ...] | EllipsisType | None) -> Masked:
        """Rows by number, slice, mask or index. A missing entry of a key gives a missing row.

        A tuple goes on into the dense dimensions.
        """
        return indexing.getitem(self, python_lists.as_key(key, self))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """The numbers. It raises if any is missing: see `fill_none`."""
        return numpy_arrays.to_numpy(self, dtype)

    def item(self) -> int | float | bool:
        """The number of a column with no dimensions. It raises if that is missing.

        `float`, `int`, `bool` and `format` take such a column too.

        >>> best = Ragged.from_list([[1.0, 4.0], []]).max()
        >>> best.item(), f"{best:.2f}", bool(best > 3)
        (4.0, '4.00', True)
        """
        return only_number(self, "item").item()

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Sequence[Tensor] | None = None,
    ) -> None:
        """A tensor's `backward`, for a column with no dimensions. It raises if that is missing."""
        only_number(self, "backward").backward(gradient, retain_graph, create_graph, inputs)

    def __float__(self) -> float:
        """`item`, as a float."""
        return float(only_number(self, "float").item())

    def __int__(self) -> int:
        """`item`, as an integer."""
        return int(only_number(self, "int").item())

    def __bool__(self) -> bool:  # type: ignore[override]
        """Whether `item` is not zero. For a column with rows, that is ambiguous, and raises."""
        return bool(only_number(self, "a truth value, which is otherwise ambiguous,").item())

    def __format__(self, spec: str) -> str:
        """`item` in that format, or with none the `repr`."""
        return format(self.item(), spec) if spec else repr(self)

    def flatten(self, start_dim: int = 0, end_dim: int = -1) -> Masked:
        """The dimensions from `start_dim` to `end_dim` as one."""
        return torch_signatures.flatten(self, start_dim, end_dim)

    @overload
    def select(
        self, chooser: Tensor | Masked, *, capacity: int, check: Literal[False]
    ) -> tuple[Masked, Tensor]: ...
    @overload
    def select(
        self, chooser: Tensor | Masked, *, capacity: int | None = None, check: bool = True
    ) -> Masked: ...
    def select(
        self, chooser: Tensor | Masked, *, capacity: int | None = None, check: bool = True
    ) -> Masked | tuple[Masked, Tensor]:
        """`self[chooser]`, with a `capacity` for the rows that a mask keeps."""
        return select.select(self, chooser, capacity, check)

    def isin(self, values: Tensor | Masked | list[Any]) -> Masked:
        """Whether each entry is among `values`.

        >>> Masked.from_list([1, None, 3]).isin([3, 4]).tolist()
        [False, None, True]
        """
        return distinct.isin(self, constants.as_values(values, self))

    def is_none(self, axis: int = 0) -> Tensor:
        """True where an entry is missing."""
        return missing.is_none(self, axis)

    @overload
    def fill_none(self, value: complex | Tensor, axis: int = -1) -> Tensor: ...
    @overload
    def fill_none(self, value: Masked, axis: int = -1) -> Masked: ...
    def fill_none(self, value: complex | Tensor | Masked, axis: int = -1) -> Tensor | Masked:
        """`value` wherever an entry is missing. A float among integers promotes them.

        >>> Masked.from_list([1, None]).fill_none(0)
        tensor([1, 0])
        """
        return missing.fill_none(self, value, axis)

    @overload
    def drop_none(
        self, axis: int | None = None, *, capacity: int, check: Literal[False]
    ) -> tuple[Tensor, Tensor]: ...
    @overload
    def drop_none(
        self, axis: int | None = None, *, capacity: int | None = None, check: bool = True
    ) -> Tensor: ...
    def drop_none(
        self, axis: int | None = None, *, capacity: int | None = None, check: bool = True
    ) -> Tensor | tuple[Tensor, Tensor]:
        """The rows that are present. NaN is not missing.

        >>> Masked.from_list([1, None, 3]).drop_none()
        tensor([1, 3])
        """
        return missing.drop_none(self, axis, capacity, check)


Rows: TypeAlias = slice | Tensor | Masked | list[int] | list[bool] | list[int | None] | np.ndarray
"""A key that picks rows of any column."""
