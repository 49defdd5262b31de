"""The public classes of columns that have no type yet."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch.utils._pytree import tree_map_only

from .._algorithms import indexing, torch_protocol
from .._columns.untyped import EmptyKind, NullsKind
from .._interop import python_lists
from .arithmetic import Arithmetic
from .container import Container
from .masked import Masked
from .nested import Column


@dataclass(frozen=True, eq=False, repr=False)
class Nulls(Masked, NullsKind):
    """A `Masked` of only missing entries, whose type nobody told: it takes the one that it meets.

    >>> Masked.from_list([None]).fill_none("n/a")
    Strings(['n/a'])
    """


@dataclass(frozen=True, eq=False, repr=False)
class Empty(Arithmetic["complex | Column"], Container, EmptyKind):
    """A column of no items, whose type nobody told: it takes the one that it meets.

    By itself it serves as an empty tensor of floats, with a tensor's methods and in torch's
    functions.

    >>> nothing = Ragged.from_list([[], []]).flatten()
    >>> concatenate([nothing, torch.tensor([7])]), nothing.numel()
    (tensor([7]), 0)
    """

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "values":  # which a blank instance lacks
            raise AttributeError(name)
        return getattr(self.values, name)

    def clone(self) -> Empty:
        """A copy, which has no type either."""
        return Empty(self.values.clone())

    def contiguous(self) -> Empty:
        """Itself."""
        return self

    def __getitem__(self, key: Any) -> Column:
        """Rows, as of any column."""
        return indexing.getitem(self, python_lists.as_key(key, self))

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        has_others = any(kind is not Empty and issubclass(kind, Container) for kind in types)
        if has_others or func.__name__ == "__getitem__":
            return torch_protocol.call(func, args, kwargs or {})
        args, kwargs = tree_map_only(
            Empty, lambda x: x.values, (args, kwargs or {}), lambda x: isinstance(x, Empty)
        )
        result = func(*args, **kwargs)
        return Empty(result) if func.__name__ in ("clone", "detach") else result
