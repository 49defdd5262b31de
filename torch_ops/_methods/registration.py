"""Makes the public classes known to the layers below, to pytree, to export and to pickling."""

from __future__ import annotations

from typing import Any, get_type_hints

import torch
from torch.utils import _pytree as pytree

from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.record import RecordKind
from .._columns.regular import RegularKind
from .._columns.stored import assign_cast, state_of
from .._columns.strings import StringsKind
from .._columns.untyped import EmptyKind, NullsKind
from .masked import Masked
from .merged import Merged
from .nested import Ragged, Record
from .regular import Regular
from .strings import Strings, Unique
from .untyped import Empty, Nulls


def publish(cls: type) -> None:
    """Has pickles name the class by its public path, which outlives any move of its source."""
    hints = get_type_hints(cls)  # while its own module can still resolve them
    cls.__annotations__ = {name: hints[name] for name in vars(cls).get("__annotations__", ())}
    cls.__module__ = "torch_ops"


def _register_with_context(cls: type, fact: str) -> None:
    """Unlike a plain dataclass, it keeps the field `fact` out of the leaves, which are tensors."""

    def flatten_with_keys(column: Any) -> tuple[list[Any], Any]:
        state = state_of(column)
        value = state.pop(fact)
        names = [name for name, part in state.items() if part is not None]
        # A saved context is JSON, which has lists and no tuples.
        context = [names, list(value) if isinstance(value, tuple) else value]
        return [(pytree.GetAttrKey(name), state[name]) for name in names], context

    def flatten(column: Any) -> tuple[list[Any], Any]:
        keyed, context = flatten_with_keys(column)
        return [part for _, part in keyed], context

    def unflatten(parts: Any, context: Any) -> Any:
        names, value = context
        value = tuple(value) if isinstance(value, list) else value
        return cls(**dict(zip(names, parts, strict=True)), **{fact: value})

    pytree.register_pytree_node(
        cls,
        flatten,
        unflatten,
        serialized_type_name=f"torch_ops.{cls.__name__}",
        flatten_with_keys_fn=flatten_with_keys,
    )


def register() -> None:
    kinds: dict[Any, Any] = {
        Masked: MaskedKind,
        Nulls: NullsKind,
        Empty: EmptyKind,
        Strings: StringsKind,
        Ragged: RaggedKind,
        Regular: RegularKind,
        Record: RecordKind,
    }
    for cls, kind in kinds.items():
        kind._new = cls
        cls.__setattr__ = assign_cast  # a frozen dataclass may not define its own
        publish(cls)
    for cls in (Masked, Nulls, Empty, Strings, Ragged):
        torch.export.register_dataclass(cls, serialized_type_name=f"torch_ops.{cls.__name__}")
    _register_with_context(Record, "role")
    _register_with_context(Regular, "_fixed_axes")
    torch.export.register_dataclass(Merged, serialized_type_name="torch_ops.Merged")
    publish(Merged)
    publish(Unique)
    pytree._register_namedtuple(Unique, serialized_type_name="torch_ops.Unique")
    torch.serialization.add_safe_globals([*kinds, Merged, Unique])
