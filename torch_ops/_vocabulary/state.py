"""The stored format of a `Vocabulary`, which docs/strings.md describes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from .._columns.rows import with_valid
from .._columns.tensors import all_true, span
from .._methods.strings import Strings

FORMAT_VERSION = 1
KEYS = ("format", "data", "offsets", "valid", "codes")


def write_state(strings: Strings, unknown: int, null: int) -> dict[str, Tensor]:
    """Copies, so that nothing done to a state can put the index out of step."""
    device = strings.device
    return {
        "format": torch.tensor(FORMAT_VERSION, device=device),
        "data": strings.data.clone(),
        "offsets": strings.offsets.clone(),
        "valid": all_true(strings.rows, device) if strings.valid is None else strings.valid.clone(),
        "codes": torch.tensor([unknown, null], device=device),
    }


def _integers(state: Mapping[str, Any], key: str, shape: tuple[int, ...]) -> Any:
    value = state.get(key)
    if not isinstance(value, Tensor) or value.dtype != torch.int64 or value.shape != shape:
        raise ValueError(f"{key!r} must be an int64 tensor of shape {shape}, but is {value!r}")
    return value.tolist()


def checked_strings(data: Tensor, offsets: Tensor, valid: Tensor | None) -> Strings:
    strings = Strings.from_offsets(data, offsets, valid)
    if span(strings.offsets).tolist() != [0, len(data)]:
        raise ValueError(f"'offsets' must run from 0 to the size of 'data', {len(data)}")
    return strings


def read_state(state: Mapping[str, Any]) -> tuple[Strings, int, int]:
    """Validates all of a stored state, and copies it."""
    version = _integers(state, "format", ())
    if version != FORMAT_VERSION:
        raise ValueError(
            f"it has format {version}, but this torch_ops reads format {FORMAT_VERSION}; upgrade "
            "torch_ops if a later release wrote it"
        )
    for key in KEYS:
        if not isinstance(state.get(key), Tensor):
            raise ValueError(f"{key!r} must be a tensor, but is {type(state.get(key)).__name__}")
    unknown, null = _integers(state, "codes", (2,))
    strings = checked_strings(state["data"], state["offsets"], state["valid"])
    if state["valid"].all():
        strings = with_valid(strings, None)
    return strings.compact(), unknown, null
