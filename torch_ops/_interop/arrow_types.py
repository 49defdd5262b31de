"""Arrow's types, by the kind of column that they become."""

from __future__ import annotations

import numpy as np

from .optional import ArrowType, optional_module
from .times import DURATION, INSTANT, NANOSECONDS, TIME_OF_DAY, Clock

_FAMILIES = {
    "numbers": ("boolean", "integer", "floating", "timestamp", "date", "time", "duration"),
    "strings": (
        "string", "large_string", "string_view",
        "binary", "large_binary", "binary_view", "fixed_size_binary",
    ),
    "lists": ("list", "large_list", "list_view", "large_list_view", "fixed_size_list", "map"),
    "records": ("struct",),
    "nothing": ("null",),
    "dictionary": ("dictionary",),
}  # fmt: skip
_ANSWERS: dict[tuple[int, tuple[str, ...]], bool] = {}


def is_any(kind: ArrowType, *names: str) -> bool:
    """`pyarrow.types.is_<name>`. That follows from the type's id, and is slow to ask."""
    question = kind.id, names
    if question not in _ANSWERS:
        types = optional_module("pyarrow").types
        _ANSWERS[question] = any(getattr(types, f"is_{name}")(kind) for name in names)
    return _ANSWERS[question]


def is_text(kind: ArrowType) -> bool:
    return is_any(kind, *_FAMILIES["strings"])


def in_column(path: str) -> str:
    return f" (column {path!r})" if path else ""


def subpath(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def family_of_type(kind: ArrowType, path: str) -> str:
    """A key of `_FAMILIES`, "tensors" or "extension"."""
    for family, names in _FAMILIES.items():
        if is_any(kind, *names):
            return family
    pa = optional_module("pyarrow")
    if isinstance(kind, pa.FixedShapeTensorType):
        if family_of_type(kind.value_type, path) == "numbers":
            return "tensors"
    elif isinstance(kind, pa.BaseExtensionType):
        return "extension"
    raise TypeError(f"the Arrow type {kind} is not supported{in_column(path)}")


def plain_type(kind: ArrowType) -> ArrowType:
    """Without the dictionaries and extensions around it, which leave no trace in a column."""
    pa = optional_module("pyarrow")
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    if isinstance(kind, pa.BaseExtensionType) and not isinstance(kind, pa.FixedShapeTensorType):
        return plain_type(kind.storage_type)
    return kind


def numpy_dtype(kind: ArrowType) -> np.dtype:
    """For a type of numbers. Times are their integers."""
    if is_any(kind, "boolean"):
        return np.dtype(bool)
    letter = "f" if is_any(kind, "floating") else "u" if is_any(kind, "unsigned_integer") else "i"
    return np.dtype(f"{letter}{kind.bit_width // 8}")


def clock_of(kind: ArrowType) -> Clock | None:
    """None unless the type is one of times."""
    if is_any(kind, "date"):
        tick = NANOSECONDS["D" if is_any(kind, "date32") else "ms"]
        return Clock(str(kind), INSTANT, tick, NANOSECONDS["D"])
    for name, sort in (("timestamp", INSTANT), ("time", TIME_OF_DAY), ("duration", DURATION)):
        if is_any(kind, name):
            return Clock(str(kind), sort, NANOSECONDS[kind.unit], NANOSECONDS[kind.unit])
    return None


def holds_times(kind: ArrowType) -> bool:
    children = (kind.field(number).type for number in range(kind.num_fields))
    return clock_of(kind) is not None or any(map(holds_times, children))
