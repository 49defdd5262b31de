"""Arrow's types, by the kind of column that they become."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from .host import optional_module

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


def is_any(kind: Any, *names: str) -> bool:
    types = optional_module("pyarrow").types
    return any(getattr(types, f"is_{name}")(kind) for name in names)


def is_text(kind: Any) -> bool:
    return is_any(kind, *_FAMILIES["strings"])


def in_column(path: str) -> str:
    return f" (column {path!r})" if path else ""


def family_of_type(kind: Any, path: str) -> str:
    """A key of `_FAMILIES`, "tensors" or "extension"."""
    pa = optional_module("pyarrow")
    if isinstance(kind, pa.BaseExtensionType):
        return "tensors" if isinstance(kind, pa.FixedShapeTensorType) else "extension"
    for family, names in _FAMILIES.items():
        if is_any(kind, *names):
            return family
    raise TypeError(f"the Arrow type {kind} is not supported{in_column(path)}")


def plain_type(kind: Any) -> Any:
    """Without the dictionaries and extensions around it, which leave no trace in a column."""
    pa = optional_module("pyarrow")
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    if isinstance(kind, pa.BaseExtensionType) and not isinstance(kind, pa.FixedShapeTensorType):
        return plain_type(kind.storage_type)
    return kind


def numpy_dtype(kind: Any) -> np.dtype:
    """For a type of numbers. Times are their integers."""
    if is_any(kind, "boolean"):
        return np.dtype(bool)
    letter = "f" if is_any(kind, "floating") else "u" if is_any(kind, "unsigned_integer") else "i"
    return np.dtype(f"{letter}{kind.bit_width // 8}")


def torch_dtype(kind: Any) -> torch.dtype:
    return torch.from_numpy(np.empty(0, numpy_dtype(kind))).dtype


def tensor_shape(kind: Any) -> list[int]:
    """The dimensions of a `fixed_shape_tensor`, in their logical order."""
    return [kind.shape[axis] for axis in kind.permutation or range(len(kind.shape))]


def item_field(kind: Any) -> Any:
    """The field of a list type's items."""
    pa = optional_module("pyarrow")
    if pa.types.is_map(kind):
        return pa.field("entries", pa.struct([kind.key_field, kind.item_field]), nullable=False)
    return kind.value_field


def subpath(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
