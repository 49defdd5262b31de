"""Named columns with equally many rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn

import torch
from torch import Tensor

from .checks import check_mask
from .kind import AnyColumn, Entry, Kind, Move, check_depth
from .rows import (
    blank_rows,
    compacted,
    dimensions,
    emptied,
    entry_at,
    from_row_parts,
    join_rows,
    map_tensors,
    masked_by,
    narrowed,
    nesting,
    require_column,
    row_count,
    row_parts,
    slice_rows,
    to_python,
)
from .sizes import require_same_size
from .tensors import all_true
from .untyped import untyped

MAP_ENTRY = "map entry"
TUPLE = "tuple"


@dataclass(frozen=True, eq=False, repr=False)
class RecordKind(Kind):
    """A record with no fields always has a mask, which gives its row count."""

    columns: dict[str, AnyColumn]
    valid: Tensor | None = None
    role: str | None = None

    _new: ClassVar[type[RecordKind]]
    _family = "records"

    @property
    def rows(self) -> int:
        """The number of records. Unlike `len`, it stays symbolic when traced."""
        return row_count(self._first())

    @property
    def device(self) -> torch.device:
        """The device of all the fields."""
        return self._first().device

    @property
    def fields(self) -> list[str]:
        """The names of the fields, in order."""
        return list(self.columns)

    def _first(self) -> AnyColumn:
        for column in self.columns.values():
            return column
        assert self.valid is not None
        return self.valid

    def _map_columns(
        self, function: Callable[[AnyColumn], AnyColumn], valid: Tensor | None
    ) -> RecordKind:
        columns = {name: function(column) for name, column in self.columns.items()}
        return RecordKind._new(columns, valid, self.role)

    def _children(self) -> Iterable[AnyColumn]:
        return self.columns.values()

    def _dimensions(self) -> int:
        return min([dimensions(column) for column in self.columns.values()] or [1])

    def _check_parts(self) -> None:
        if len(self.columns) == 0 and self.valid is None:
            raise ValueError("a Record needs a field, or a mask, to know its row count")
        first = self.fields[:1]
        for name, column in self.columns.items():
            if not isinstance(name, str):
                raise TypeError(f"field names must be strings, but one is {name!r}")
            require_column(f"field {name!r}", column)
            pair = f"fields {first[0]!r} and {name!r}"
            require_same_size(row_count(column), self.rows, f"{pair} must have as many rows")
            if column.device != self.device:
                raise ValueError(
                    f"{pair} must be on one device, but are on {self.device} and {column.device}"
                )
        check_depth(nesting(self))
        check_mask("valid", self.valid, (self.rows,), self.device)

    def _numbers(self, operation: str) -> NoReturn:
        raise TypeError(
            f"{operation} needs numbers, but got records: choose one of the fields {self.fields}"
        )

    def _with_valid(self, valid: Tensor | None) -> RecordKind:
        if valid is None and len(self.columns) == 0:
            valid = all_true(self.rows, self.device)
        return RecordKind._new(self.columns, valid, self.role)

    def _emptied(self, keep: Tensor) -> RecordKind:
        return self._map_columns(lambda column: emptied(column, keep), self.valid)

    def _map_tensors(self, function: Callable[[Tensor], Tensor]) -> RecordKind:
        valid = None if self.valid is None else function(self.valid)
        return self._map_columns(lambda column: map_tensors(column, function), valid)

    def _row_parts(self) -> list[Tensor]:
        parts = [part for column in self.columns.values() for part in row_parts(column)]
        return parts if self.valid is None else [*parts, self.valid]

    def _from_row_parts(self, parts: Iterator[Tensor], move: Move) -> RecordKind:
        columns = {name: from_row_parts(x, parts, move) for name, x in self.columns.items()}
        return RecordKind._new(columns, None if self.valid is None else next(parts), self.role)

    def _slice(self, start: int, stop: int, valid: Tensor | None) -> RecordKind:
        return self._map_columns(lambda column: slice_rows(column, start, stop), valid)

    def _join(self, columns: Sequence[Any], valid: Tensor | None, packed: bool) -> RecordKind:
        # Data with no record present cannot show its fields, and so has none.
        first = ([x for x in columns if len(x.columns) > 0] or [self])[0]
        for other in columns:
            if len(other.columns) > 0 and sorted(other.fields) != sorted(first.fields):
                raise TypeError(
                    f"cannot concatenate records of the fields {first.fields} and {other.fields}"
                )
        joined = {
            name: join_rows(
                [x.columns[name] if x.columns else untyped(x.rows, x.device) for x in columns],
                packed=packed,
            )
            for name in first.columns
        }
        return RecordKind._new(joined, valid, first.role)

    def _blank(self, count: int) -> RecordKind:
        valid = None if len(self.columns) > 0 else all_true(count, self.device)
        return self._map_columns(lambda column: blank_rows(column, count), valid)

    def _narrowed(self, uses: int) -> RecordKind:
        return self._map_columns(lambda column: narrowed(column, uses), self.valid)

    def _compact(self) -> RecordKind:
        return self._map_columns(compacted, None if self.valid is None else self.valid.clone())

    def _entry(self, row: int) -> dict[str, Entry]:
        return {name: entry_at(column, row) for name, column in self.columns.items()}

    def _to_python(self, as_bytes: bool) -> list[dict[str, Any]]:
        fields = {name: to_python(column, as_bytes) for name, column in self.columns.items()}
        return [{name: items[row] for name, items in fields.items()} for row in range(self.rows)]


def field_of(record: RecordKind, name: str) -> AnyColumn:
    """One field's column, which is missing wherever the record is."""
    if name not in record.columns:
        raise KeyError(f"there is no field {name!r}; the fields are {record.fields}")
    column = record.columns[name]
    if torch.compiler.is_compiling():  # each field's size is a symbol of its own until told so
        require_same_size(row_count(column), record.rows, "fields must have as many rows")
    return masked_by(column, record.valid)
