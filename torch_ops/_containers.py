"""The three containers: what they hold, how they are made, and which methods they have.

The methods live in modules by subject. Those import this module as `c` and use its names only when
called, which lets the classes here bind their functions directly.

Factories validate. Constructors do not, since pytree calls them with things other than tensors.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias, TypeVar

import torch
from torch import Tensor

from . import (
    _arrow,
    _awkward,
    _combinations,
    _dense,
    _elementwise,
    _factories,
    _python_lists,
    _reduce,
    _rows,
    _selection,
    _sorting,
    _structure,
    _tensor_formats,
)

MAX_DEPTH = 32
"""The most list levels that a `Ragged` can have."""

_Self = TypeVar("_Self", bound="Container")


class Container:
    """A column with `rows` entries, made of tensors on one device."""

    # NumPy must defer to the reflected operators, and not take a container apart.
    __array_ufunc__ = None

    @property
    def rows(self) -> int:
        """The row count. Unlike `len`, it stays symbolic when traced."""
        raise NotImplementedError

    @property
    def device(self) -> torch.device:
        raise NotImplementedError

    def to(self: _Self, device: torch.device | str | int, *, non_blocking: bool = False) -> _Self:
        """The same column on `device`. To change the dtype, use `astype`."""
        if isinstance(device, torch.dtype):
            raise TypeError("to() takes a device; to change the dtype, use astype()")
        target = torch.device(device)
        return _rows.map_tensors(self, lambda part: part.to(target, non_blocking=non_blocking))

    def cpu(self: _Self) -> _Self:
        return self.to("cpu")

    def cuda(self: _Self) -> _Self:
        return self.to("cuda")

    def pin_memory(self: _Self) -> _Self:
        return _rows.map_tensors(self, lambda part: part.contiguous().pin_memory())

    def detach(self: _Self) -> _Self:
        return _rows.map_tensors(self, lambda part: part.detach())

    def __len__(self) -> int:
        return self.rows

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(self.rows))

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"the truth value of a {type(self).__name__} is ambiguous: use any() or all()"
        )

    __getitem__ = _selection.getitem
    __repr__ = _python_lists.describe
    select = _selection.select
    compact = _rows.compact
    is_none = _structure.is_none
    drop_none = _structure.drop_none
    fill_none = _structure.fill_none
    tolist = _python_lists.tolist
    to_arrow = _arrow.to_arrow
    to_awkward = _awkward.to_awkward


@dataclass(frozen=True, eq=False, repr=False)
class Masked(_reduce.Reducers, _elementwise.Arithmetic, Container):
    """A tensor with missing entries. `valid` has the leading dimensions of `values`."""

    values: Tensor
    valid: Tensor

    from_values = staticmethod(_factories.masked_from_values)
    from_list = staticmethod(_python_lists.masked_from_list)

    @property
    def rows(self) -> int:
        if self.values.dim() == 0:
            raise TypeError("a 0-d Masked has no rows; use tolist() or fill_none()")
        return self.values.shape[0]

    @property
    def device(self) -> torch.device:
        return self.values.device

    @property
    def dtype(self) -> torch.dtype:
        return self.values.dtype

    @property
    def shape(self) -> torch.Size:
        return self.values.shape


@dataclass(frozen=True, eq=False, repr=False)
class Strings(Container):
    """Byte strings. `bounds` holds offsets or, in a view, the starts that go with `ends`."""

    data: Tensor
    bounds: Tensor
    valid: Tensor | None = None
    ends: Tensor | None = None

    from_offsets = staticmethod(_factories.strings_from_offsets)
    from_ranges = staticmethod(_factories.strings_from_ranges)
    from_list = staticmethod(_python_lists.strings_from_list)

    @property
    def rows(self) -> int:
        return self.bounds.shape[0] - (1 if self.ends is None else 0)

    @property
    def device(self) -> torch.device:
        return self.data.device

    @property
    def offsets(self) -> Tensor:
        if self.ends is not None:
            raise ValueError("a view of strings has only starts and stops: call compact() first")
        return self.bounds

    @property
    def starts(self) -> Tensor:
        return self.bounds.narrow(0, 0, self.rows) if self.ends is None else self.bounds

    @property
    def stops(self) -> Tensor:
        return self.bounds.narrow(0, 1, self.rows) if self.ends is None else self.ends

    __eq__ = eq = _elementwise.equal
    __ne__ = ne = _elementwise.not_equal
    __hash__ = object.__hash__
    unique = _sorting.unique_strings
    argsort = _sorting.argsort_strings


@dataclass(frozen=True, eq=False, repr=False)
class Ragged(_reduce.Reducers, _elementwise.Arithmetic, Container):
    """Lists of varying length. List i is `content[offsets[i]:offsets[i + 1]]`.

    `valid` says which lists are present. A missing list is always empty.
    """

    content: Column
    offsets: Tensor
    valid: Tensor | None = None

    from_offsets = staticmethod(_factories.ragged_from_offsets)
    from_counts = staticmethod(_factories.ragged_from_counts)
    from_padded = staticmethod(_dense.from_padded)
    from_list = staticmethod(_python_lists.ragged_from_list)

    @property
    def rows(self) -> int:
        return self.offsets.shape[0] - 1

    @property
    def device(self) -> torch.device:
        return self.offsets.device

    # `narrow`, since Inductor cannot lower an open-ended slice of a size that depends on data.
    @property
    def starts(self) -> Tensor:
        return self.offsets.narrow(0, 0, self.rows)

    @property
    def stops(self) -> Tensor:
        return self.offsets.narrow(0, 1, self.rows)

    @property
    def depth(self) -> int:
        """The number of list levels, which is also the last axis."""
        return 1 + _rows.depth(self.content)

    @property
    def dtype(self) -> torch.dtype:
        if isinstance(self.content, Strings):
            raise TypeError("a Ragged of strings has no dtype")
        return self.content.dtype

    softmax = _reduce.softmax
    cumsum = _reduce.cumsum
    broadcast = _reduce.broadcast

    num = _structure.num
    local_index = _structure.local_index
    firsts = _structure.firsts
    flatten = _structure.flatten
    pad_none = _structure.pad_none
    to_regular = _dense.to_regular
    to_padded = _dense.to_padded
    to_nested = _tensor_formats.to_nested

    sort = _sorting.sort
    argsort = _sorting.argsort
    argcombinations = _combinations.argcombinations
    combinations = _combinations.combinations


Column: TypeAlias = Tensor | Masked | Strings | Ragged


def _register(classes: Iterable[type]) -> None:
    for cls in classes:
        # Pickles and exported programs then name only the public path.
        cls.__module__ = "torch_ops"
        torch.export.register_dataclass(cls, serialized_type_name=f"torch_ops.{cls.__name__}")
        torch.serialization.add_safe_globals([cls])


_register((Masked, Strings, Ragged))
