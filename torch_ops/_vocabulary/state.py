"""The stored formats of a `Vocabulary`, which docs/strings.md describes.

All have the same keys and dtypes, since torch.distributed.checkpoint and its like load only
what the receiving module's own state names.
"""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._algorithms.keys import is_integers
from .._columns.checks import check_mask
from .._columns.rows import compacted, row_count, valid_of, values_of, with_valid
from .._columns.tensors import all_true, span
from .._methods.strings import Strings

KEYS = ("format", "data", "offsets", "valid", "codes")

# Stored by their place here, with None for strings.
_KEY_TYPES = (
    *(None, torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.uint8, torch.uint16, torch.uint32, torch.uint64, torch.bool),
)
_FORMAT = 3
_SETTINGS = 5  # the entries of `codes` before any counts


class State(NamedTuple):
    """All that makes a vocabulary. `entries` are compact."""

    entries: Any
    unknown: int
    null: int
    unknown_buckets: int = 0
    counts: Tensor | None = None
    late: int = 0
    """How many of the last entries have their codes after the buckets."""


def require_codes(unknown: Any, null: Any, unknown_buckets: Any) -> None:
    for name, code in (("unknown", unknown), ("null", null)):
        if not isinstance(code, Integral):
            raise TypeError(f"{name} must be an integer code, but is {code!r}")
    if not isinstance(unknown_buckets, Integral):
        raise TypeError(f"unknown_buckets must be an integer, but is {unknown_buckets!r}")
    if not 0 <= int(unknown_buckets) <= 2**62:
        raise ValueError(f"unknown_buckets must be from 0 to 2**62, but is {unknown_buckets}")
    if unknown_buckets != 0 and unknown != -1:
        raise ValueError(
            f"give either unknown or unknown_buckets, but they are {unknown} and {unknown_buckets}"
        )


def require_counts(counts: object, rows: int) -> None:
    if counts is None:
        return
    if not isinstance(counts, Tensor) or counts.dtype != torch.int64 or counts.shape != (rows,):
        raise ValueError(f"counts must be an int64 tensor of shape ({rows},), but is {counts!r}")
    if (counts < 0).any():
        raise ValueError(f"counts must not be negative, but one is {int(counts.min())}")


def require_late(late: object, rows: int) -> None:
    if not isinstance(late, int) or not 0 <= late <= rows:
        raise ValueError(f"from 0 to {rows} entries can follow the buckets, but {late!r} do")


def write_state(state: State) -> dict[str, Tensor]:
    """Copies, so that the index cannot fall out of step."""
    entries, counts = state.entries, state.counts
    device, valid = entries.device, valid_of(entries)
    if isinstance(entries, Strings):
        key_type, data, offsets = 0, entries.data.clone(), entries.offsets.clone()
    else:
        key_type = _KEY_TYPES.index(entries.dtype)
        data = _copy(values_of(entries, "a Vocabulary")).view(torch.uint8)
        offsets = torch.zeros(0, dtype=torch.int64, device=device)
    # In one number, so that a checkpoint in format 2 has the sizes of one in this format.
    extras = 2 * state.late + int(counts is not None)
    settings = [state.unknown, state.null, state.unknown_buckets, key_type, extras]
    codes = torch.tensor(settings, device=device)
    return {
        "format": torch.tensor(_FORMAT, device=device),
        "data": data,
        "offsets": offsets,
        "valid": all_true(row_count(entries), device) if valid is None else valid.clone(),
        "codes": codes if counts is None else torch.cat((codes, counts.to(device))),
    }


def _copy(tensor: Tensor) -> Tensor:
    """One that can be viewed as another dtype, even if it is empty."""
    return tensor.new_empty(tensor.shape).copy_(tensor)


def _integers(state: Mapping[str, Any], key: str, shape: tuple[int, ...]) -> Any:
    value = state.get(key)
    if not isinstance(value, Tensor) or value.dtype != torch.int64 or value.shape != shape:
        raise ValueError(f"{key!r} must be an int64 tensor of shape {shape}, but is {value!r}")
    return value.tolist()


def checked_entries(data: Tensor, offsets: Tensor | None, valid: Tensor | None) -> Any:
    """Strings, or without offsets the integers in `data`."""
    if offsets is None:
        if not is_integers(data) or data.dim() != 1:
            raise TypeError(f"integer keys must be a 1-D tensor of integers, but are {data!r}")
        check_mask("valid", valid, (len(data),), data.device)
        return with_valid(data, valid)
    strings = Strings.from_offsets(data, offsets, valid)
    if span(strings.offsets).tolist() != [0, len(data)]:
        raise ValueError(f"'offsets' must run from 0 to the size of 'data', {len(data)}")
    return strings


def _read_integers(state: Mapping[str, Any], dtype: torch.dtype) -> Any:
    data = state["data"]
    if data.dtype != torch.uint8 or data.dim() != 1 or len(data) % dtype.itemsize != 0:
        raise ValueError(
            f"'data' must be 1-D uint8 with {dtype.itemsize} bytes for each {dtype}, but is "
            f"{data.dtype} of shape {tuple(data.shape)}"
        )
    _integers(state, "offsets", (0,))
    values = data.bool() if dtype == torch.bool else _copy(data).view(dtype)
    return checked_entries(values, None, state["valid"])


def _migrated_codes(state: Mapping[str, Any], version: int) -> Tensor:
    """`codes` as the present format has them."""
    if version == 1:  # strings, with no buckets and no counts
        return torch.tensor([*_integers(state, "codes", (2,)), 0, 0, 0], device="cpu")
    codes = state["codes"]
    if codes.dtype != torch.int64 or codes.dim() != 1 or len(codes) < _SETTINGS:
        raise ValueError(
            f"it has format {version}, so 'codes' must be 1-D int64 with at least {_SETTINGS} "
            f"entries, but is {codes!r}"
        )
    if version == 2 and codes[_SETTINGS - 1] > 1:  # it has no entry after the buckets
        raise ValueError(
            f"it has format 2, so 'codes' must have 0 or 1 as its fifth entry: {codes}"
        )
    return codes


def read_state(state: Mapping[str, Any]) -> State:
    """Validates all of a stored state, and copies it."""
    version = _integers(state, "format", ())
    if not 1 <= version <= _FORMAT:
        raise ValueError(
            f"it has format {version}, but this torch_ops reads formats 1 to {_FORMAT}; upgrade "
            "torch_ops if a later release wrote it"
        )
    for key in KEYS:
        if not isinstance(state.get(key), Tensor):
            raise ValueError(f"{key!r} must be a tensor, but is {type(state.get(key)).__name__}")
    codes = _migrated_codes(state, version)
    unknown, null, buckets, key_type, extras = codes[:_SETTINGS].tolist()
    late, is_counted = divmod(extras, 2)
    require_codes(unknown, null, buckets)
    if not 0 <= key_type < len(_KEY_TYPES):
        raise ValueError(f"the key type must be from 0 to {len(_KEY_TYPES) - 1}, but is {key_type}")
    if not is_counted and len(codes) > _SETTINGS:
        raise ValueError(f"'codes' must have an odd number before counts, but is {codes!r}")
    counts, dtype = codes[_SETTINGS:].clone() if is_counted else None, _KEY_TYPES[key_type]
    if dtype is None:
        entries = checked_entries(state["data"], state["offsets"], state["valid"])
    else:
        entries = _read_integers(state, dtype)
    require_counts(counts, row_count(entries))
    require_late(late, row_count(entries))
    if state["valid"].all():
        entries = with_valid(entries, None)
    return State(compacted(entries), unknown, null, buckets, counts, late)
