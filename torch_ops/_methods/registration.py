"""Makes the public classes known to the layers below, to pytree, to export and to pickling."""

from __future__ import annotations

import ctypes
from multiprocessing.reduction import ForkingPickler
from typing import Any, get_type_hints

import torch
from torch.utils import _pytree as pytree

from .._columns.marks import mark, marks_of
from .._columns.masked import MaskedKind
from .._columns.ragged import RaggedKind
from .._columns.record import RecordKind
from .._columns.strings import StringsKind
from .masked import Masked
from .nested import Ragged, Record
from .strings import Strings, Unique


def publish(cls: type) -> None:
    """Has pickles name the class by its public path, which outlives any move of its source."""
    hints = get_type_hints(cls)  # while its own module can still resolve them
    cls.__annotations__ = {name: hints[name] for name in vars(cls).get("__annotations__", ())}
    cls.__module__ = "torch_ops"


def _flatten_record(record: Record) -> tuple[list[Any], Any]:
    """Unlike a plain dataclass, it keeps `role` out of the leaves, which are all tensors."""
    keyed, context = _flatten_record_with_keys(record)
    return [part for _, part in keyed], context


def _flatten_record_with_keys(record: Record) -> tuple[list[Any], Any]:
    names = ["columns"] if record.valid is None else ["columns", "valid"]
    return [(pytree.GetAttrKey(name), getattr(record, name)) for name in names], [
        names,
        record.role,
    ]


def _unflatten_record(parts: Any, context: Any) -> Record:
    names, role = context
    return Record(**dict(zip(names, parts, strict=True)), role=role)


def _reduce_for_process(column: Any) -> tuple[Any, ...]:
    """torch sends a tensor to another process, as from a DataLoader's worker, without its marks."""
    parts = vars(column)
    return _rebuild, (type(column), parts, [marks_of(part) for part in parts.values()])


def _rebuild(cls: type, parts: dict[str, Any], marks: list[int]) -> Any:
    return cls(*[mark(part, own) for part, own in zip(parts.values(), marks, strict=True)])


def _stop_being_a_sequence(cls: type) -> None:
    """Clears the C slot `sq_item`, which Python fills for any class with `__getitem__`.

    `tensor[key]` takes a short sequence of tensors for a tuple of indices, before it asks for
    `__torch_function__`. Subscripts use another slot, and Python has no way to fill only that one.
    The slot is found by its value, so nothing is assumed of the layout of a type.
    """
    sq_item = 44  # its number in the stable ABI
    get_slot = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)
    function = get_slot(("PyType_GetSlot", ctypes.pythonapi))(cls, sq_item)
    size = type.__basicsize__ // ctypes.sizeof(ctypes.c_void_p)
    words = (ctypes.c_void_p * size).from_address(id(cls))
    (place,) = (place for place, word in enumerate(words) if word == function)
    words[place] = None


def register() -> None:
    kinds: dict[Any, Any] = {
        Masked: MaskedKind,
        Strings: StringsKind,
        Ragged: RaggedKind,
        Record: RecordKind,
    }
    for cls, kind in kinds.items():
        kind._new = cls
        publish(cls)
        ForkingPickler.register(cls, _reduce_for_process)
    for cls in (Masked, Strings, Ragged):
        torch.export.register_dataclass(cls, serialized_type_name=f"torch_ops.{cls.__name__}")
    pytree.register_pytree_node(
        Record,
        _flatten_record,
        _unflatten_record,
        serialized_type_name="torch_ops.Record",
        flatten_with_keys_fn=_flatten_record_with_keys,
    )
    publish(Unique)
    pytree._register_namedtuple(Unique, serialized_type_name="torch_ops.Unique")
    torch.serialization.add_safe_globals([*kinds, Unique])
    _stop_being_a_sequence(Ragged)
    _stop_being_a_sequence(Masked)
