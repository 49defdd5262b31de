"""What all the containers have."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, NoReturn, overload

import torch
from torch import Tensor
from typing_extensions import Self

from .._algorithms import missing, structure
from .._algorithms.dims import refuse_half_of_pair
from .._algorithms.operands import astype
from .._columns import stored
from .._columns.kind import Kind
from .._columns.rows import entry_at, map_tensors, narrowed, to_python
from .._interop import awkward, display, to_arrow


class Container(Kind):
    """A column with `rows` entries, made of tensors on one device. It has a `len`, and iterates."""

    # NumPy must defer to the reflected operators, and not take a container apart.
    __array_ufunc__ = None

    def to(
        self,
        device: torch.device | str | int | torch.dtype | Tensor | None = None,
        dtype: torch.dtype | None = None,
        *,
        non_blocking: bool = False,
    ) -> Self:
        """The same column on `device`, with its numbers in `dtype`.

        As for a tensor, the first argument may be a dtype, or a tensor that has both.
        """
        if isinstance(device, Tensor):
            dtype, device = device.dtype, device.device
        elif isinstance(device, torch.dtype):
            device, dtype = None, device
        if dtype is not None:
            return astype(self, dtype).to(device, non_blocking=non_blocking)  # type: ignore[union-attr]
        if device is None:
            return self
        target = torch.device(device)
        if target == self.device:
            return self
        source = self if target.type == self.device.type else narrowed(self)
        return map_tensors(source, lambda part: part.to(target, non_blocking=non_blocking))

    def cpu(self) -> Self:
        """The same column on the CPU."""
        return self.to("cpu")

    def cuda(self) -> Self:
        """The same column on the current GPU."""
        return self.to("cuda")

    def pin_memory(self) -> Self:
        """A copy in pinned memory, which `to(device, non_blocking=True)` uploads at full speed."""
        return map_tensors(narrowed(self), lambda part: part.contiguous().pin_memory())

    def detach(self) -> Self:
        """The same column, with no gradient flowing through it."""
        return map_tensors(self, lambda part: part.detach())

    @overload
    def compact(self, *, capacity: int, check: Literal[False]) -> tuple[Self, Tensor]: ...
    @overload
    def compact(self, *, capacity: int | None = None, check: bool = True) -> Self: ...
    def compact(
        self, *, capacity: int | None = None, check: bool = True
    ) -> Self | tuple[Self, Tensor]:
        """A copy that holds only what is visible, with offsets from 0.

        Slices and views keep their whole buffers, which pickling and compiled code pay for.
        `capacity` is for `Strings`, and counts bytes.

        >>> Ragged.from_list([[1, 2], [3]])[1:].compact().content
        tensor([3])
        """
        return structure.compact(self, capacity, check)

    def mask(self, keep: Tensor | Container) -> Self:
        """Makes entries missing where `keep` is false or missing; all stay in their places.

        A tensor masks rows, and a `Ragged` masks the items at its own depth.

        >>> x = Ragged.from_list([[1, -2], [3]])
        >>> x.mask(x > 0).tolist(), x.mask(x.num() > 1).tolist()
        ([[1, None], [3]], [[1, -2], None])
        """
        return missing.mask(self, keep)

    def tolist(self, *, as_bytes: bool = False) -> list[Any] | Any:
        """Nested Python lists, with a dict for a record and None for what is missing.

        Strings come as `str` if they are UTF-8, and else, or if asked, as `bytes`. A `Masked` with
        no dimensions gives a number or None.

        >>> Strings.from_list(["a", None]).tolist(as_bytes=True)
        [b'a', None]
        """
        return to_python(self, as_bytes)

    def to_arrow(self, *, schema: object = None, copy: bool = True) -> Any:
        """A `pyarrow.Array`: see the function `to_arrow`."""
        return to_arrow.to_arrow(self, schema, copy)

    def to_awkward(self, *, copy: bool = True) -> Any:
        """An `awkward.Array` on the CPU: see the function `to_awkward`."""
        return awkward.to_awkward(self, copy)

    def __len__(self) -> int:
        """The row count. In a compiled function use `rows`, since this can fix the batch size."""
        return self.rows

    def __iter__(self) -> Iterator[Any]:
        """Each row, as `x[i]` gives it."""
        refuse_half_of_pair(self)
        return (entry_at(self, row) for row in range(self.rows))

    def __reversed__(self) -> Iterator[Any]:
        """Each row, from the last."""
        return (entry_at(self, row) for row in reversed(range(self.rows)))

    def __bool__(self) -> NoReturn:
        """Raises, since a column has no single truth value."""
        raise TypeError(
            f"the truth value of a {type(self).__name__} is ambiguous: use any() or all()"
        )

    def __getstate__(self) -> dict[str, object]:
        return stored.state_of(self)

    def __setstate__(self, state: dict[str, object]) -> None:
        stored.restore(self, state)

    def __repr__(self) -> str:
        """The first few rows, their type, and their shape unless the rows show it."""
        return display.describe(self)
