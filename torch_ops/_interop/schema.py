"""An Arrow schema, read once into what the conversions ask of it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import torch

from .._columns.kind import check_depth
from .._columns.record import MAP_ENTRY
from .arrow_types import (
    clock_of,
    family_of_type,
    in_column,
    is_any,
    numpy_dtype,
    plain_type,
    subpath,
)
from .optional import ArrowType, optional_module
from .times import Clock


@dataclass(frozen=True)
class Field:
    """One level of a schema."""

    name: str
    path: str
    nullable: bool
    declared: ArrowType
    type: ArrowType
    """Without any dictionary or extension."""
    family: str
    children: tuple[Field, ...]
    """The fields of records, or the one that lists and tensors hold."""
    size: int | None
    """The length of each list or string, if that is fixed."""
    role: str | None
    """Of records."""

    @property
    def item(self) -> Field:
        return self.children[0]

    @cached_property
    def leaf(self) -> Field:
        """What lies under any lists and tensors."""
        return self.item.leaf if self.family in ("lists", "tensors") else self

    @cached_property
    def holds_floats(self) -> bool:
        return self.family == "numbers" and self.dtype.is_floating_point

    @property
    def where(self) -> str:
        """For the end of a message."""
        return in_column(self.path)

    @cached_property
    def numpy_dtype(self) -> np.dtype:
        return numpy_dtype(self.type)

    @cached_property
    def dtype(self) -> torch.dtype:
        return torch.from_numpy(np.empty(0, self.numpy_dtype)).dtype

    @cached_property
    def clock(self) -> Clock | None:
        return clock_of(self.type)

    @cached_property
    def shape(self) -> list[int]:
        """The dimensions of tensors, in their logical order."""
        stored = self.type.shape
        return [stored[axis] for axis in self.type.permutation or range(len(stored))]

    def null_error(self) -> ValueError:
        return ValueError(f"the schema allows no null here, but there is one{self.where}")

    def value_error(self, value: object) -> ValueError:
        return ValueError(f"the value {value} does not fit in {self.type}{self.where}")

    def size_error(self, size: int, length: int) -> ValueError:
        whole, parts = ("string", "bytes") if self.family == "strings" else ("list", "items")
        return ValueError(
            f"each {whole} must have {size} {parts} to fit {self.type}, but one has {length}"
            f"{self.where}"
        )


def _read(field: Any, path: str, level: int, role: str | None = None) -> Field:
    check_depth(level)
    pa = optional_module("pyarrow")
    kind = plain_type(field.type)
    family, size = family_of_type(kind, path), None
    children: tuple[Field, ...] = ()
    if family == "records":
        children = tuple(_read(child, subpath(path, child.name), level + 1) for child in kind)
        names = [child.name for child in children]
        if len(set(names)) < len(names):
            raise ValueError(f"the schema's names must be distinct, but are {names}")
    elif family == "tensors":
        children = (_read(pa.field("", kind.value_type, nullable=False), path, level),)
    elif is_any(kind, "map"):
        entries = pa.field("", pa.struct([kind.key_field, kind.item_field]), nullable=False)
        children = (_read(entries, path, level + 1, MAP_ENTRY),)
    elif family == "lists":
        children = (_read(kind.value_field, path, level + 1),)
        size = kind.list_size if is_any(kind, "fixed_size_list") else None
    elif is_any(kind, "fixed_size_binary"):
        size = kind.byte_width
    return Field(field.name, path, field.nullable, field.type, kind, family, children, size, role)


@dataclass(frozen=True, eq=False)
class _ByIdentity:
    """Arrow's schemas never change, and hashing one takes as long as a small batch."""

    schema: object

    def __hash__(self) -> int:
        return id(self.schema)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.schema is self.schema


@lru_cache(maxsize=32)
def _read_once(key: _ByIdentity) -> Field:
    pa = optional_module("pyarrow")
    field = key.schema
    if isinstance(field, pa.Schema):
        field = pa.field("", pa.struct(list(field)), nullable=False)
    return _read(field if isinstance(field, pa.Field) else pa.field("", field), "", 0)


def is_table_schema(schema: object) -> bool:
    """As opposed to the field or type of one column."""
    pa = optional_module("pyarrow")
    return not isinstance(schema, (pa.DataType, pa.Field))


def read_schema(schema: object) -> Field:
    """The field for a whole batch. A table's rows cannot be null, and a bare type's can."""
    pa = optional_module("pyarrow")
    if not isinstance(schema, (pa.Schema, pa.Field, pa.DataType)):
        if not hasattr(schema, "__arrow_c_schema__"):
            raise TypeError(
                f"schema must be an Arrow schema, field or type, but is {type(schema).__name__}"
            )
        schema = pa.schema(schema)
    return _read_once(_ByIdentity(schema))
