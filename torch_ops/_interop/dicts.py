"""Records as dicts of columns."""

from __future__ import annotations

from typing import Any

from .._algorithms.levels import leaf_of, with_leaf
from .._columns.record import RecordKind, field_of


def records_as_dicts(x: Any) -> Any:
    """Records as a dict of columns: whatever wraps a record wraps each of its fields."""
    record = leaf_of(x)
    if not isinstance(record, RecordKind):
        return x
    return {name: records_as_dicts(with_leaf(x, field_of(record, name))) for name in record.fields}
